import shutil
from pathlib import Path

import pandas as pd
import pytest

from multimodal_avm import avm
from multimodal_avm.batch import workers
from multimodal_avm.batch.run import Order, score_ads
from multimodal_avm.config import load_config
from multimodal_avm.datasets import generate_homes

RELEASED = Path(__file__).parents[1] / "released" / "format-1"


@pytest.fixture(autouse=True)
def own_cache(cache_folder):
    """The session's encodings, and no values."""
    (cache_folder / "listings" / "valued.sqlite").unlink(missing_ok=True)
    return cache_folder / "listings"


@pytest.fixture(scope="session")
def plain(plain_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain") / "model"
    plain_model.save(folder)
    return folder


@pytest.fixture(scope="session")
def pictured(tmp_path_factory):
    """A model of prose and photos that needs no training."""
    folder = tmp_path_factory.mktemp("pictured")
    shutil.unpack_archive(RELEASED / "model.tar.xz", folder, filter="data")
    return folder


@pytest.fixture
def pictured_ads(tmp_path):
    shutil.copytree(RELEASED / "photos", tmp_path / "photos")
    return Path(shutil.copy(RELEASED / "new_ads.csv", tmp_path))


@pytest.fixture
def homes():
    """New homes, with two reposts, a home that training saw and a row that can't be read."""
    new = generate_homes(56, seed=1)
    again = new[:2].assign(listing_id=["again-0", "again-1"])
    ads = pd.concat([new[:10], again, generate_homes(500)[:2], new[10:]], ignore_index=True).astype({"area_m2": object})
    ads.loc[5, "area_m2"] = "ask us"
    return ads


@pytest.fixture
def ads(homes, tmp_path):
    homes.to_csv(tmp_path / "ads.csv", index=False)
    return tmp_path / "ads.csv"


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(avm, "ROWS_AT_A_TIME", 25)
    monkeypatch.setattr(workers, "MOST_WORK", 15)


@pytest.fixture
def score(tmp_path):
    """Scores in this process, and gives the summary and the values."""

    def run(model, *ads, settings=None, **options):
        order = Order(model, [Path(path) for path in ads], tmp_path / "out" / "values.parquet", **options)
        summary = score_ads(order, load_config(**{"threads": 1, "device": "cpu"} | (settings or {})))
        return summary, pd.read_parquet(order.out).drop(columns="valued_at")

    return run
