"""`dedup` with a store, from the library and from the command line."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from multimodal_avm.config import Config
from multimodal_avm.dedup import dedup_into
from multimodal_avm.encoders.text import text_digest
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.store.database import Store
from multimodal_avm.store.decisions import Decision
from multimodal_avm.text import masked_texts


@pytest.fixture
def path(tmp_path):
    return tmp_path / "homes.sqlite"


@pytest.fixture
def night(path):
    def run(ads, *decisions, want=0):
        with Store(path, create=True) as store:
            listings = parse_listings(ads.reset_index(drop=True))
            table = dedup_into(store, listings, [Decision(*said) for said in decisions], Config())[want]()
        return table if want else table.set_index("listing_id")["property_id"]

    return run


def test_a_first_night_gives_what_no_store_gives(night, link, town, repost):
    ads = pd.concat([town(200), repost(town(200)[:50], "b", 0.1, 0.01, 20), repost(town(200)[:9], "c")])
    assert night(ads).tolist() == link(ads).table["property_id"].tolist()


def test_ids_hold_from_night_to_night(night, town, repost):
    ads = town(300)
    first = night(ads)
    second = night(pd.concat([repost(ads[:50], "b", 0.05, 0, 2), town(400, seed=1)]))
    assert second[:50].tolist() == first[:50].tolist()
    assert not second[50:].isin(first).any()
    assert night(ads[::-1]).equals(first[::-1])


def test_running_a_file_twice_changes_nothing(night, path, town, repost):
    ads = pd.concat([town(100), repost(town(100), "b", 0.1, 0.01, 20), town(100)[:1]])
    said = [("t0-1", "t0-2", True), ("t0-3", "t0-3b", False)]
    first, saved = night(ads, *said), path.read_bytes()
    assert night(ads, *said).equals(first)
    with closing(sqlite3.connect(":memory:")) as before, closing(sqlite3.connect(path)) as after:
        before.deserialize(saved)
        assert list(before.iterdump()) == list(after.iterdump())


def test_an_edited_ad_keeps_its_id_and_a_reused_id_does_not(night, town):
    ads = town(50)
    first = night(ads)
    edited = ads[:1].assign(floor=ads["floor"][0] + 1, price=ads["price"][0] * 0.7)
    second = night(pd.concat([edited, town(1, seed=3).assign(listing_id="t0-1")]))
    assert second["t0-0"] == first["t0-0"]
    assert second["t0-1"] not in first.tolist()


def test_a_new_ad_does_not_merge_two_known_homes(night, town):
    ad = town(1)
    first = night(pd.concat([ad, ad.assign(listing_id="up", floor=9)]))
    assert night(ad.assign(listing_id="any", floor=None))["any"] in first.tolist()
    assert night(pd.concat([ad, ad.assign(listing_id="up", floor=9)])).equals(first)


def test_the_price_history_spans_nights(night, town):
    ad = town(1).assign(price=200_000, date="2025-01-15")
    night(ad)
    home = night(ad.assign(listing_id="later", price=190_000, date="2025-02-15"), want=2).loc[0]
    assert (home["price"], home["price_history"]) == (190_000, "2025-01-15=200000|2025-02-15=190000")


def test_decisions_are_obeyed_on_later_nights_and_can_be_reversed(night, town, repost):
    ads = pd.concat([town(20), repost(town(20)[:1], "b"), repost(town(20)[:1], "c", metres=1)])
    before = night(ads)
    ids = night(ads, ("t0-0", "t0-0b", False), ("t0-1", "t0-2", True))
    assert ids["t0-0"] != ids["t0-0b"]
    assert ids["t0-0c"] in (ids["t0-0"], ids["t0-0b"])
    assert ids["t0-1"] == ids["t0-2"]
    assert before["t0-0"] in ids.tolist()
    assert night(ads.assign(price=ads["price"] - 1000, date="2025-01-15")).equals(ids)
    ids = night(ads, ("t0-0b", "t0-0", True), ("t0-2", "t0-1", False))
    assert ids["t0-0"] == ids["t0-0b"]
    assert ids["t0-1"] != ids["t0-2"]


def test_a_contradiction_or_an_unknown_id_is_refused_and_nothing_is_kept(night, town):
    ads = town(5)
    before = night(ads)
    with pytest.raises(InputError, match="other decisions make them the same"):
        night(ads, ("t0-0", "t0-1", True), ("t0-1", "t0-2", True), ("t0-0", "t0-2", False))
    with pytest.raises(InputError, match="holds no listing 'nobody'"):
        night(ads, ("t0-0", "nobody", True))
    assert night(ads).equals(before)


def test_an_id_that_two_sources_use_must_be_named_with_its_source(night, town):
    ads = town(3).assign(listing_id=["1", "1", "2"], source=["red", "blue", "red"])
    with pytest.raises(InputError, match="several sources"):
        night(ads, ("1", "2", True))
    first, second, third = night(ads, ("blue:1", "2", True))
    assert first != second == third


def test_erasing_leaves_only_a_marker(night, path, town):
    ads = town(3).assign(listing_id=["secret-id", "b", "c"], address=["9 Hidden Lane", "Mill Lane", "High Street"])
    ads = ads.assign(description=["A bright flat. Call 6912345678 or ann@example.org", "", ""])
    before = night(ads, ("secret-id", "b", False))
    assert not any(words in path.read_bytes() for words in (b"6912345678", b"example.org", b"bright"))
    with Store(path) as store:
        assert store.erase("secret-id") == [text_digest(masked_texts(ads)[0])]
    after = night(ads)
    assert after.isna().tolist() == [True, False, False]
    assert after[1:].equals(before[1:])
    assert not any(words in path.read_bytes() for words in (b"secret-id", b"hidden"))
    assert night(ads[:1]).isna().all()


def test_other_files_are_not_taken_for_a_store(night, path, town):
    path.write_text("price,area\n" * 100)
    with pytest.raises(InputError, match="can't use it as a store"):
        night(town(1))
    path.unlink()
    night(town(1))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        night(town(1))


def test_the_command_takes_decisions_from_its_own_pairs(mavm, town, repost, tmp_path):
    pd.concat([town(10), repost(town(10)[:1], "b")]).to_csv(tmp_path / "ads.csv", index=False)
    run = ("dedup", "ads.csv", "--out", "out.csv", "--store", "s.db")
    assert "11 ads are 10 homes" in mavm(*run, "--pairs", "pairs.csv", "--homes", "homes.csv", cwd=tmp_path).stderr
    assert len(pd.read_csv(tmp_path / "homes.csv")) == 10
    pd.read_csv(tmp_path / "pairs.csv").assign(decision="Different").to_csv(tmp_path / "pairs.csv", index=False)
    mavm("dedup", "--store", "s.db", "--decisions", "pairs.csv", cwd=tmp_path)
    assert "11 ads are 11 homes" in mavm(*run, cwd=tmp_path).stderr
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["listing_id", "property_id", "match_probability"]
    assert "--store" in mavm("dedup", "--same", "a", "b", code=2).stderr
    assert "different files" in mavm("dedup", "ads.csv", "--out", "ads.csv", code=2, cwd=tmp_path).stderr
