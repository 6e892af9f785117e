import numpy as np
import pandas as pd
import pytest

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.facts.extractor import FactExtractor
from multimodal_avm.ingest import parse_listings, read_listings, write_table


def say(listings, *corrections):
    return with_corrections(listings, pd.DataFrame(corrections, columns=["row", "field", "value"], dtype=object))


def read(listings):
    return FactExtractor().transform(listings, Encoders(Config()))


@pytest.fixture
def ads():
    cells = {"area_m2": ["85", "60", "vast"], "lift": ["Ναι", "Όχι", None], "year_built": [1960, 1960, 1990]}
    return parse_listings(pd.DataFrame({"listing_id": list("abc"), **cells, "grade": [7, 8, 9]}))


def test_an_appraiser_wins_and_none_rejects(ads):
    facts = read(say(ads, (0, "area_m2", 58), (0, "lift", None), (1, "view", "sea"))).facts
    assert facts.table["area_m2"].tolist()[:2] == [58, 60]
    assert facts.table["lift"].tolist() == [pd.NA, False, pd.NA]
    assert facts.table["view"][1] == "sea"
    assert facts.conflicts.empty


def test_the_ads_own_cells_stay_and_the_corrected_ones_follow(ads):
    reading = read(say(ads, (0, "lift", True), (1, "lift", True), (2, "grade", 5), (2, "district", "Kalamaria")))
    assert reading.listings[list(ads)[:-2]].equals(ads[list(ads)[:-2]])
    assert reading.cells["lift"].tolist()[:2] == ["Ναι", "true"]
    assert reading.cells["grade"].tolist() == [7, 8, 5]
    assert reading.cells["district"].tolist() == [np.nan, np.nan, "Kalamaria"]


def test_the_energy_estimate_follows(ads):
    chances = read(say(ads, (1, "year_built", 2022))).energy["energy_efficient_p"]
    assert chances[1] > chances[0] + 0.3


def test_a_corrected_cell_no_longer_rejects_its_row(ads):
    assert "area_m2" in say(ads, (2, "lift", True))[schema.REJECTED][2]
    assert say(ads, (2, "area_m2", 300))[schema.REJECTED][2] == ""


def test_corrections_add_up_and_survive_slicing_parsing_and_a_file(ads, tmp_path):
    twice = say(say(ads, (1, "area_m2", 61), (1, "view", "sea")), (1, "area_m2", 62))
    write_table(twice[1:], tmp_path / "ads.csv")
    for listings in (parse_listings(twice[1:]), read_listings(tmp_path / "ads.csv")):
        assert read(listings).facts.table.loc[0, ["area_m2", "view"]].tolist() == [62, "sea"]


@pytest.mark.parametrize(
    ("row", "field", "value", "message"),
    [
        (0, "area_m2", -3, "from 4 to 20000"),
        (0, "area_m2", "85", "a number"),
        (0, "lift", "perhaps", "true or false"),
        (0, "view", "moon", "one of sea"),
        (0, "price", 1.0, "no fact"),
        (3, "lift", True, "row 4"),
    ],
)
def test_impossible_corrections_are_refused(ads, row, field, value, message):
    with pytest.raises(InputError, match=message):
        say(ads, (row, field, value))
