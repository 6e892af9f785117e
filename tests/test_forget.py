import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from multimodal_avm.avm import AVM
from multimodal_avm.cli import app
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.forget import forget
from multimodal_avm.ingest import read_listings
from multimodal_avm.text import masked_texts


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code
    return result.stdout


@pytest.fixture(autouse=True)
def cached(cache_folder, tmp_path, monkeypatch):
    """A cache of this test's own, and a count of its entries."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "encoders").symlink_to(cache_folder / "encoders")
    monkeypatch.setenv("MAVM_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "cache" / "listings" / "encoded.sqlite"
    return lambda: sqlite3.connect(path).execute("SELECT count(*) FROM entry").fetchone()[0] if path.exists() else 0


@pytest.fixture
def ads(tmp_path):
    for seed, name in enumerate(("gone", "stays")):
        pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((200, 200)).save(tmp_path / f"{name}.jpg")
    (tmp_path / "ads.csv").write_text(
        "id,area_m2,address,description,photos\n"
        "id-to-erase,50,Quince Lane 4,A quiet loft for 90.000 €,gone.jpg\nother,90,Elm Road 9,A large house,stays.jpg"
    )
    listings, encoders = read_listings(tmp_path / "ads.csv"), Encoders(Config(threads=1))
    list(encoders.text.encode(masked_texts(listings)))
    list(encoders.photo.encode([paths[0] for paths in listings["photos"]]))
    return tmp_path / "ads.csv"


def test_the_store_and_the_cache_lose_one_listing_and_keep_the_other(ads, cached, tmp_path):
    store = tmp_path / "store.sqlite"
    run("dedup", ads, "--store", store, "--out", tmp_path / "homes.csv", "--threads", 1)
    before = cached()
    run("forget", "id-to-erase", "--store", store)
    assert cached() == before - 2
    assert b"id-to-erase" not in store.read_bytes()
    assert sqlite3.connect(store).execute("SELECT listing_id FROM ad").fetchall() == [("other",)]


def test_a_file_of_ads_finds_the_cache_s_entries_and_is_not_changed(ads, cached):
    before, content = cached(), ads.read_bytes()
    with pytest.raises(InputError, match="no listing 'unknown'"):
        forget("unknown", Config(), ads=ads)
    assert cached() == before
    forget("id-to-erase", Config(), ads=ads)
    assert (cached(), ads.read_bytes()) == (before - 2, content)


def test_an_ad_erased_from_a_scrape_is_not_collected_again(tmp_path):
    (tmp_path / "pages").mkdir()
    for name in ("quince", "elm"):
        home = {"@type": "House", "sku": name, "description": f"By the {name} tree"}
        (tmp_path / "pages" / f"{name}.html").write_text(
            f'<script type="application/ld+json">{json.dumps(home)}</script>'
        )
    scrape = ("scrape", "--from-folder", tmp_path / "pages", "--out", tmp_path / "out")
    run(*scrape)
    forget("quince", Config(), scraped=tmp_path / "out")
    run(*scrape)
    assert pd.read_csv(tmp_path / "out" / "listings.csv")["listing_id"].tolist() == ["elm"]
    assert not any(b"quince" in file.read_bytes() for file in (tmp_path / "out").iterdir())


def test_a_model_is_replaced_by_a_version_without_it(ads, cached, tmp_path):
    random = np.random.default_rng(0)
    area = random.uniform(40, 150, 80).round(1)
    town = pd.DataFrame({"id": [f"home-{n}" for n in range(79)] + ["id-to-erase"], "area_m2": area})
    town = town.assign(lat=random.normal(40.6, 0.02, 80), lon=random.normal(22.9, 0.02, 80))
    town["price"] = (area * 2500 * random.lognormal(0, 0.1, 80)).round()
    model = AVM({"threads": 1}).fit(town)
    model.save(tmp_path / "model")
    assert "id-to-erase" in model.comparables(town).to_csv(columns=["listing_id"])

    run("forget", "id-to-erase", "--model", tmp_path / "model")
    after = AVM.load(tmp_path / "model", {"threads": 1})
    assert "id-to-erase" not in after.comparables(town).to_csv(columns=["listing_id"])
    assert after.pipeline.version != model.pipeline.version
    assert after.value(town)["value"].notna().all()
    for file in (tmp_path / "model").iterdir():
        content = pd.read_parquet(file).to_csv().encode() if file.suffix == ".parquet" else file.read_bytes()
        assert b"id-to-erase" not in content
    assert cached() == 0
    with pytest.raises(InputError, match="no listing"):
        run("forget", "id-to-erase", "--model", tmp_path / "model")
