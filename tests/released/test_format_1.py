"""What the first release stored must open whole. `scripts/write_release_fixtures.py` made it; never make it again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from multimodal_avm import AVM, read_listings
from multimodal_avm.config import load_config
from multimodal_avm.dedup import dedup_into
from multimodal_avm.store.database import Store

FOLDER = Path(__file__).parent / "format-1"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(FOLDER / "model.tar.xz", folder, filter="data")
    return AVM.load(folder, {"device": "cpu"})


def test_the_model_gives_the_values_it_gave(model):
    given = pd.read_csv(FOLDER / "values.csv")
    values = model.explain(read_listings(FOLDER / "new_ads.csv", known=model.pipeline.conventions))
    for name in ("listing_id", "status", "model_version", "snapshot_id", "as_of", "basis", "seen_in_training"):
        assert values[name].tolist() == given[name].tolist()
    assert values["property_id"][:3].tolist() == given["property_id"][:3].tolist()
    assert set(given) <= set(values)
    # Integer encoders round differently from one processor to another.
    for name, tolerance in (("value", 0.02), ("low", 0.05), ("high", 0.05)):
        assert values[name].to_numpy() == pytest.approx(given[name].to_numpy(), rel=tolerance)


def test_without_encoders_its_values_are_exactly_those_of_the_last_release(model):
    given = pd.read_csv(FOLDER / "fields_only.csv")
    values = model.explain(pd.read_csv(FOLDER / "new_ads.csv").drop(columns=["description", "photos"]))
    pd.testing.assert_frame_equal(values[list(given)], given, rtol=1e-4, atol=1)


def test_the_model_survives_saving_by_this_release(model, tmp_path):
    ads = read_listings(FOLDER / "new_ads.csv")
    model.save(tmp_path / "again")
    assert AVM.load(tmp_path / "again", {"device": "cpu"}).value(ads)["value"].equals(model.value(ads)["value"])


def test_the_store_keeps_its_homes_its_decision_and_its_erasure(tmp_path):
    config = load_config(FOLDER / "mavm.toml")
    with Store(shutil.copy(FOLDER / "store.sqlite", tmp_path)) as store:
        linked = dedup_into(store, read_listings(FOLDER / "ads.csv"), [], config)[0]().set_index("listing_id")
        assert len(store.ads("number")) == 32
    homes = linked["property_id"]
    assert homes.fillna("").tolist() == pd.read_csv(FOLDER / "linked.csv")["property_id"].fillna("").tolist()
    assert homes["home-7-1"] == homes["home-7-2"]
    assert pd.isna(homes["home-7-3"])
