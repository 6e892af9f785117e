import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import SPLITS, Unsupported, own, read_folds
from multimodal_avm.config import load_config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import parse_listings

CONFIG = load_config(backtest={"folds": 3, "buffer_km": 0.15})


def sample_of(ads):
    return Sample.of(parse_listings(ads), Encoders(CONFIG))


@pytest.fixture(scope="module")
def ads():
    homes = generate_homes(300)
    homes["building_id"] = [f"b{number // 2}" if number < 100 else None for number in range(300)]
    again = homes[::4].assign(listing_id=homes["listing_id"] + "-again", date=homes["date"] + pd.Timedelta(days=40))
    return pd.concat([homes, again], ignore_index=True)


@pytest.fixture(scope="module")
def sample(ads):
    return sample_of(ads)


def homes_in(sample, rows):
    return sample.ads["listing_id"].iloc[rows].str.removesuffix("-again")


@pytest.mark.parametrize("name", SPLITS)
def test_a_home_is_tested_once_and_no_repost_of_it_trains(sample, name):
    folds = SPLITS[name](sample, CONFIG).folds
    tested = pd.concat(homes_in(sample, fold.test) for fold in folds)
    assert len(folds) == 3
    assert tested.is_unique
    assert len(tested) == pytest.approx(90 if name == "time" else 300, abs=3)
    assert not any(homes_in(sample, fold.train).isin(homes_in(sample, fold.test)).any() for fold in folds)


def test_the_time_split_trains_on_the_past_alone(sample):
    assert all(sample.days[f.train].max() < sample.days[f.test].min() for f in SPLITS["time"](sample, CONFIG).folds)


def test_the_area_split_keeps_its_buffer_and_its_blocks_whole(sample):
    split = SPLITS["area"](sample, CONFIG)
    for fold in split.folds:
        assert cdist(sample.points[fold.train], sample.points[fold.test]).min() >= 0.15
        assert not np.isin(split.blocks[fold.train], split.blocks[fold.test]).any()


def test_the_grouped_split_keeps_buildings_whole(sample):
    buildings = sample.ads["building_id"]
    for fold in SPLITS["grouped"](sample, CONFIG).folds:
        assert not buildings.iloc[fold.test].dropna().isin(buildings.iloc[fold.train]).any()


def test_the_order_of_the_rows_changes_nothing(ads, sample):
    assert sample_of(ads.sample(frac=1, random_state=0)).digest == sample.digest


@pytest.mark.parametrize(
    ("name", "change", "why"),
    [
        ("time", lambda ads: ads.drop(columns="date"), "have no dates"),
        ("time", lambda ads: ads.assign(date="2024-05-01"), "one date"),
        ("time", lambda ads: ads.assign(date=ads["date"][:100]), "only 100 of 300 homes have dates"),
        ("area", lambda ads: ads.drop(columns=["lat", "lon"]), "have no coordinates"),
        ("area", lambda ads: ads.assign(lat=40.63, lon=22.94), "1 blocks"),
        ("grouped", lambda ads: ads[:50], "too few homes"),
    ],
)
def test_a_split_that_the_ads_cannot_support_says_why(name, change, why):
    with pytest.raises(Unsupported, match=why):
        SPLITS[name](sample_of(change(generate_homes(300))), CONFIG)


def test_own_folds_as_a_spreadsheet_saves_them_lose_the_reposts_of_test_homes(ads, sample, tmp_path):
    lines = [
        f"{name};{'Train' if name.endswith('again') else 1 + row % 3}" for row, name in enumerate(ads["listing_id"])
    ]
    (tmp_path / "folds.csv").write_text("\r\n".join(["Our folds", "", "Listing ID;FOLD", *lines, ";"]), "utf-8-sig")
    folds = own(read_folds(tmp_path / "folds.csv", ads["listing_id"], CONFIG), sample, CONFIG).folds
    assert [(fold.name, len(fold.test)) for fold in folds] == [("1", 100), ("2", 100), ("3", 100)]
    assert all(fold.purged >= 25 for fold in folds)
    assert not any(homes_in(sample, fold.train).isin(homes_in(sample, fold.test)).any() for fold in folds)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"listing_id": ["a"], "part": [1]}, "no column `fold`"),
        ({"listing_id": ["a", "c"], "fold": [1, 2]}, "row 2: listing_id: 'c' is not among the ads"),
        ({"listing_id": ["a", "b"], "fold": [1, None]}, "row 2: fold: '' names no fold"),
        ({"listing_id": [" a ", "b"], "fold": [1, "#N/A"]}, "row 2: fold: '#n/a' names no fold"),
        ({"listing_id": ["a", "a"], "fold": [1, 2]}, "row 1: listing_id: 'a' is in two folds"),
        ({"listing_id": ["a", "b"], "fold": "train"}, "0 folds to test"),
        ({"listing_id": ["a", "b"], "fold": 1, "role": ["train", "valid"]}, "row 2: role: 'valid' is neither"),
        ({"listing_id": ["a", "a"], "fold": 1, "role": ["train", "test"]}, "has both roles"),
    ],
)
def test_wrong_folds_are_refused_by_row(table, message):
    with pytest.raises(InputError, match=message):
        read_folds(pd.DataFrame(table), pd.Series(["a", "b"]), CONFIG)
