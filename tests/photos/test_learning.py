import numpy as np
import pandas as pd
import pytest

from multimodal_avm.photos import PhotoHeads, learn_photos, read_photos
from multimodal_avm.photos.heads import OUTPUTS, head_inputs
from multimodal_avm.photos.learning import refine, weak_labels
from multimodal_avm.stored import dump, restore

RENOVATION = OUTPUTS.index("renovation")


@pytest.fixture(scope="module")
def ads(tinted):
    return pd.DataFrame({"photos": [[path] for path in tinted]})


def test_weak_labels_come_from_facts():
    facts = pd.DataFrame(
        {"condition": ["needs_work", None, None], "windows": [None, "pvc", None], "year_built": [1960, 2021, 1985]}
    )
    labels = weak_labels(facts)
    np.testing.assert_array_equal(labels["renovation"], [0, 0.9, np.nan])
    np.testing.assert_array_equal(labels["modern_frames"], [np.nan, 1, np.nan])


def test_without_prompts_or_teacher_heads_learn_from_ads_alone(ads, backbone, tmp_path):
    encoders = backbone()
    photo_results = read_photos(ads, encoders)
    assert photo_results.photos["renovation_score"].isna().all()
    dump(
        learn_photos(photo_results, pd.DataFrame({"renovation": ["none"] * 20 + ["full"] * 20}), encoders, 0), tmp_path
    )
    heads = restore(PhotoHeads, tmp_path)
    photos = read_photos(ads, encoders, heads).photos
    assert heads.refined["renovation"] == 40
    assert photos["renovation_score"][:10].max() < 0.5 < photos["renovation_score"][30:].min()
    assert photos[["room", "windows"]].isna().all(axis=None)


def test_the_prompted_model_teaches_a_backbone(ads, backbone, siglip):
    encoders = backbone(teacher=True)
    encoders.config = encoders.config.model_copy(update={"precision": "auto"})
    encoders.runtime = backbone().runtime  # the teacher in int8, the backbone with no export
    photo_results = read_photos(ads, encoders)
    assert photo_results.embeddings.shape == (40, 512)
    np.testing.assert_array_equal(photo_results.logits, read_photos(ads, siglip).logits)
    copied = read_photos(ads, encoders, learn_photos(photo_results, ads[[]], encoders, 0)).logits
    assert ((copied - photo_results.logits) ** 2).mean() < 0.7 * photo_results.logits.var(axis=0).mean()


def test_labels_reorder_a_head_but_keep_its_scale_and_noise_leaves_it_alone(ads, backbone):
    photo_results, random = read_photos(ads, backbone()), np.random.default_rng(0)
    start = PhotoHeads.untaught(512)
    start.weights[RENOVATION] = 3 * random.normal(size=start.weights.shape[1])
    inputs = head_inputs(photo_results.embeddings, photo_results.thumbnails)
    truth = np.linspace(0, 1, 40)
    better = refine(start, photo_results, pd.DataFrame({"renovation": truth}), 0)
    before, after = (heads.logits(inputs)[:, RENOVATION] for heads in (start, better))
    assert np.corrcoef(after, truth)[0, 1] > 0.9
    np.testing.assert_allclose([after.mean(), after.std()], [before.mean(), before.std()], atol=1e-4)
    assert refine(start, photo_results, pd.DataFrame({"renovation": random.permutation(truth)}), 0).refined == {}
