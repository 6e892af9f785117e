import numpy as np
import pytest

from multimodal_avm.photos.heads import OUTPUTS, SCENES, PhotoHeads, probabilities, verdicts
from multimodal_avm.photos.summary import copy_shares, photo_evidence, summarise


def photo(scene, **cues):
    logits = dict.fromkeys(OUTPUTS, 0.0) | {scene: 20, "render": -9, "window": 9, "damage": -9} | cues
    return list(logits.values())


def summary_of(*photos, embeddings=None):
    rows = np.zeros(len(photos), int)
    shares = copy_shares(rows, np.eye(len(photos)) if embeddings is None else embeddings)
    return summarise(rows, shares, probabilities(np.array(photos)), 1)


def claims_of(*photos, **refined):
    table = verdicts(np.array(photos)).assign(row=0, path=[f"{number}.jpg" for number in range(len(photos))])
    evidence = photo_evidence(summary_of(*photos), table, PhotoHeads(np.zeros(0), refined))
    return {claim.field: (claim.value, claim.photo) for claim in evidence.itertuples()}


@pytest.mark.parametrize(
    "seen", [photo(scene) for scene in ("floor_plan", "map", "logo", "street")] + [photo("kitchen", render=3)]
)
def test_only_real_interiors_have_a_condition(seen):
    assert verdicts(np.array([seen]))[["renovation_score", "damage_score", "windows"]].isna().all(axis=None)
    assert summary_of(photo("living", renovation=2), seen)["photo_renovation"][0] == pytest.approx(0.8808)


def test_a_window_verdict_needs_a_window_and_some_confidence():
    seen = [photo("living", modern_frames=-2), photo("living", modern_frames=-2, window=0), photo("living")]
    assert verdicts(np.array(seen))["windows"].fillna("").tolist() == ["wood", "", ""]


def test_many_photos_of_one_room_do_not_outvote_the_rest():
    bedrooms = [photo("bedroom", renovation=9)] * 4
    assert (
        summary_of(*bedrooms, photo("kitchen", renovation=-9), photo("bathroom", renovation=-9))["photo_renovation"][0]
        < 0.5
    )


def test_a_photo_saved_again_counts_once():
    new, worn = photo("living", renovation=3), photo("living", renovation=-1)
    np.testing.assert_allclose(summary_of(new, new, worn, embeddings=np.eye(2)[[0, 0, 1]]), summary_of(new, worn))


def test_claims_need_confidence_and_name_their_clearest_photo():
    assert claims_of(photo("living", renovation=2), photo("kitchen", renovation=4))["condition"] == ("good", "1.jpg")
    assert claims_of(photo("living", renovation=-4, damage=3))["condition"] == ("needs_work", "0.jpg")
    assert claims_of(photo("living", modern_frames=-1.5)) == {}
    assert claims_of(photo("living", modern_frames=-4)) == {"windows": ("wood", "0.jpg")}


def test_glazing_is_claimed_only_once_labels_back_it():
    assert claims_of(photo("living", double_glazing=4)) == {}
    assert claims_of(photo("living", double_glazing=4), double_glazing=99) == {"glazing": ("double", "0.jpg")}


def test_an_untaught_scene_head_blocks_no_other():
    logits = np.array([photo("living", renovation=2)])
    logits[:, : len(SCENES)] = np.nan
    assert verdicts(logits)["room"].isna().all()
    assert summary_of(*logits)["photo_renovation"][0] == pytest.approx(0.8808)
