"""What the library promises of any ad's value."""

import json

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM, extract
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError, MavmError

NUMBERS = ["value", "low", "high"]


@pytest.fixture(params=["plain_model", "large_model", "town_model"])
def model_and_ads(request, town):
    ads = town[1] if request.param == "town_model" else generate_homes(40, seed=1)
    return request.getfixturevalue(request.param), ads


def test_an_ad_is_valued_the_same_alone_and_in_any_batch(model_and_ads):
    model, ads = model_and_ads
    together = model.value(ads)[NUMBERS].to_numpy()
    alone = pd.concat([model.value(ads.iloc[[row]]) for row in range(4)])[NUMBERS]
    backwards = model.value(ads.iloc[::-1, ::-1])[NUMBERS]
    assert np.isfinite(together).all()
    np.testing.assert_allclose(alone, together[:4], rtol=1e-6)
    np.testing.assert_allclose(backwards[::-1], together, rtol=1e-6)


def test_saving_and_loading_changes_nothing(model_and_ads, tmp_path):
    model, ads = model_and_ads
    model.save(tmp_path / "model")
    loaded = AVM.load(tmp_path / "model")
    pd.testing.assert_frame_equal(*(one.explain(ads).drop(columns="valued_at") for one in (model, loaded)))
    suffixes = {path.suffix for path in (tmp_path / "model").iterdir()}
    assert suffixes == {".json", ".txt", ".safetensors", ".parquet", ".md"}


def test_the_price_cell_changes_nothing(model_and_ads):
    model, ads = model_and_ads
    outputs = [model.value(changed) for changed in (ads, ads.assign(price="1 €"), ads.drop(columns="price"))]
    for other in outputs[1:]:
        pd.testing.assert_frame_equal(outputs[0].drop(columns="valued_at"), other.drop(columns="valued_at"))


def test_the_price_in_the_text_changes_nothing(town_model, town):
    def values(amount):
        return town_model.value(town[1].assign(description=town[1]["description"] + f" Τιμή {amount} €."))["value"]

    np.testing.assert_array_equal(values("95.000"), values("1.250.000"))


def test_one_seed_gives_one_model_on_any_number_of_threads(plain_model):
    again, ads = AVM({"threads": 1}).fit(generate_homes(500)), generate_homes(50, seed=1)
    np.testing.assert_array_equal(again.value(ads)[NUMBERS], plain_model.value(ads)[NUMBERS])
    assert again.pipeline.version == plain_model.pipeline.version


def test_ads_that_lack_a_modality_get_a_fair_value(town_model, town):
    whole = town_model.value(town[1])
    bare = town_model.value(town[1].drop(columns=["photos", "description"]))
    assert abs(np.log(bare["value"] / whole["value"]).mean()) < 0.15
    assert np.log(bare["high"] / bare["low"]).mean() > np.log(whole["high"] / whole["low"]).mean()


def test_a_broken_photo_is_skipped_and_named(town_model, town, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    ad = town[1].iloc[:1]
    found = town_model.value(ad.assign(photos=ad["photos"] + f"|{tmp_path / 'broken.jpg'}")).iloc[0]
    assert found["value"] == town_model.value(ad)["value"][0]
    assert found["status"] == "review"
    assert "broken.jpg: not an image" in found["reason"]


def test_a_model_that_never_saw_photos_does_not_open_them(plain_model):
    found = plain_model.value(generate_homes(1, seed=1).assign(photos="nowhere.jpg"))
    assert "photo" not in found["reason"][0]


def test_no_ads_give_no_rows(plain_model):
    found = plain_model.explain(generate_homes(5).iloc[:0])
    assert found.empty
    assert {"listing_id", "value", "base_value"} <= set(found)


def test_a_forgotten_home_leaves_no_record(plain_model, tmp_path):
    ads = generate_homes(30, seed=1)
    gone = plain_model.comparables(ads)["listing_id"].mode()[0]
    plain_model.without([gone]).save(tmp_path / "model")
    model = AVM.load(tmp_path / "model")
    assert gone not in {*model.comparables(ads)["listing_id"], *model.pipeline.homes["listing_id"]}
    assert model.explain(ads)["value"].notna().all()
    assert model.pipeline.version != plain_model.pipeline.version


def test_a_damaged_or_newer_model_is_refused_by_name(plain_model, tmp_path):
    plain_model.save(tmp_path)
    (tmp_path / "arrays.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"arrays\.safetensors is missing or has changed"):
        AVM.load(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 99, "sha256": {}}))
    with pytest.raises(InputError, match="format 99"):
        AVM.load(tmp_path)


def test_saving_never_replaces_a_users_files(plain_model, tmp_path):
    plain_model.save(tmp_path)
    plain_model.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        plain_model.save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_an_untrained_model_says_so():
    with pytest.raises(MavmError, match="not trained"):
        AVM().value(generate_homes(1))


def test_extract_needs_no_model():
    facts = extract(pd.DataFrame({"area_m2": ["70"], "description": ["Flat of 95 sq.m. with 2 bedrooms, no lift."]}))
    assert facts.loc[0, ["area_m2", "bedrooms", "lift", "conflicts"]].tolist() == [70, 2, False, "area_m2"]
