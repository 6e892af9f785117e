import numpy as np
import pandas as pd
import pytest

from multimodal_avm.datasets import generate_homes
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.ingest import parse_listings

TABLE = parse_listings(generate_homes(300))[["area_m2", "bedrooms", "lat", "lon", "district"]]


def describe(table, learned_from=TABLE):
    return Featurizer.fit(Inputs(learned_from, [], {})).transform(Inputs(table, [], {}))


def test_a_missing_area_is_guessed_from_the_rest():
    guessed = describe(TABLE.drop(columns="area_m2"))
    assert np.corrcoef(guessed.log_area, np.log(TABLE["area_m2"]))[0, 1] > 0.8
    assert guessed.gaps[:, 0].all()


def test_a_level_is_the_same_in_any_case_and_without_accents():
    zones = describe(pd.DataFrame({"district": ["Λιμάνι", " ΛΙΜΑΝΙ ", "Αγορά", "Atlantis", None]})).zone
    assert zones[0] == zones[1] != zones[2]
    assert zones[3:].tolist() == [-1, -1]


def test_a_home_without_coordinates_stands_at_its_districts_centre():
    vague, exact = describe(TABLE.drop(columns=["lat", "lon"])), describe(TABLE)
    assert np.hypot(*(vague.place - exact.place).T).mean() == pytest.approx(vague.vagueness.mean(), rel=0.05)
    assert not exact.vagueness.any()


def test_a_market_across_the_antimeridian_is_one_place():
    fiji = TABLE.assign(lat=TABLE["lat"] - 57.4, lon=(TABLE["lon"] - 22.94 + 360) % 360 - 180)
    assert np.abs(describe(fiji, fiji).place).max() < 10
