"""What release 0.2.0 stored must open whole. `scripts/write_release_fixtures.py` made it; never make it again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM, read_listings

FOLDER = Path(__file__).parent / "format-2"
CONFIG = "--config", FOLDER / "mavm.toml"
LABELS = ["listing_id", "status", "reason", "property_id", "model_version", "as_of", "basis", "seen_in_training"]
# Integer encoders round differently from one processor to another.
WITH_ENCODERS, WITHOUT_ENCODERS = 0.05, 1e-4


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(FOLDER / "stored.tar.xz", tmp_path, filter="data")
    return tmp_path


def assert_same_values(found, name, tolerance):
    found, given = pd.read_csv(found), pd.read_csv(FOLDER / name)
    pd.testing.assert_frame_equal(found[LABELS], given[LABELS])
    money = ["value", "low", "high", *given.filter(regex="^(effect_|base_value)")]
    assert np.nanmax((found[money] - given[money]).abs().div(given["value"], axis=0)) < tolerance


def test_the_model_gives_the_values_and_effects_it_gave(stored, mavm):
    mavm("score", stored / "model", FOLDER / "new_ads.csv", "--out", stored / "values.csv", "--explain", *CONFIG)
    assert_same_values(stored / "values.csv", "values.csv", WITH_ENCODERS)


def test_without_encoders_its_values_are_exactly_as_they_were(stored):
    given, model = pd.read_csv(FOLDER / "fields_only.csv"), AVM.load(stored / "model")
    values = model.explain(pd.read_csv(FOLDER / "new_ads.csv").drop(columns=["description", "photos"]))
    pd.testing.assert_frame_equal(values[list(given)], given, rtol=WITHOUT_ENCODERS, atol=1)


def test_the_model_survives_saving_by_this_release(stored):
    ads, model = read_listings(FOLDER / "new_ads.csv"), AVM.load(stored / "model", {"device": "cpu"})
    model.save(stored / "again")
    assert AVM.load(stored / "again", {"device": "cpu"}).value(ads)["value"].equals(model.value(ads)["value"])
    for page in ("model_card.md", "data_sheet.md"):
        assert (stored / "again" / page).read_text() == (stored / "model" / page).read_text()


def test_the_store_keeps_its_corrections(stored, mavm):
    options = "--out", stored / "values.csv", "--store", stored / "store.sqlite", *CONFIG
    mavm("score", stored / "model", FOLDER / "new_ads.csv", *options)
    assert_same_values(stored / "values.csv", "corrected.csv", WITH_ENCODERS)
    changes = pd.read_csv(stored / "values.csv")["value"] / pd.read_csv(FOLDER / "values.csv")["value"]
    assert changes[3] < 0.9  # its area was corrected


def test_the_store_keeps_its_homes_and_its_erasure(stored, mavm):
    mavm("dedup", FOLDER / "ads.csv", "--out", stored / "linked.csv", "--store", stored / "store.sqlite", *CONFIG)
    homes = pd.read_csv(stored / "linked.csv", index_col="listing_id")["property_id"]
    assert homes.equals(pd.read_csv(FOLDER / "linked.csv", index_col="listing_id")["property_id"])
    assert homes["home-7-1"] == homes["home-7-2"]
    assert pd.isna(homes["home-7-3"])


def test_the_stores_predictions_can_be_made_again(stored, mavm):
    mavm("predictions", stored / "store.sqlite", "--model", stored / "model", "--out", stored / "logged.csv")
    logged = pd.read_csv(stored / "logged.csv")
    assert logged["value"].to_numpy() == pytest.approx(pd.read_csv(FOLDER / "corrected.csv")["value"].to_numpy())
    assert logged["reproduced_value"].to_numpy() == pytest.approx(logged["value"].to_numpy())


def test_the_registry_keeps_its_history_its_canary_and_its_evidence(stored, mavm):
    registry = stored / "models.reg"
    history = json.loads(mavm("registry", "list", registry, "--json").stdout)
    assert [event["why"] for event in history["events"]][-2:] == ["the first model", "a trial"]
    (stored / "gates.toml").write_text("[gates]\nerror = 9\ncod = 9\nprb = 9\ncoverage = 9\nsubgroup = 9\n")
    gates = "--config", stored / "gates.toml"
    assert json.loads(mavm("registry", "compare", registry, "canary", "--json", *gates).stdout)["ads"] == 160

    options = "--out", stored / "values.csv", "--explain", *gates
    mavm("score", f"{registry}@production", FOLDER / "new_homes.csv", *options)
    assert_same_values(stored / "values.csv", "routed.csv", WITHOUT_ENCODERS)
    assert pd.read_csv(stored / "values.csv")["model_version"].nunique() == 2


def test_the_city_still_describes_homes(stored, mavm):
    mavm("space", "features", stored / "city", FOLDER / "homes.csv", "--out", stored / "features.csv")
    assert pd.read_csv(stored / "features.csv").filter(like="space_").notna().any(axis=1).all()
