"""`score`, in this process: its values, its cache, its inputs, its alarms and its store."""

import json
import shutil
import sqlite3
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from multimodal_avm import AVM, read_listings
from multimodal_avm.batch import summary
from multimodal_avm.batch.summary import Tolerance
from multimodal_avm.cli import app
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.dedup import dedup_into
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.forget import forget
from multimodal_avm.model.missingness import MissingnessVariance
from multimodal_avm.registry import changes, promotion
from multimodal_avm.registry.ledger import Ledger, Signature, editing
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.review.steps import take_step
from multimodal_avm.store.database import Store

AMOUNTS = ["value", "low", "high", "fsd"]


def command(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def logged(store, *options):
    command("predictions", store, "--out", out := store.with_suffix(".parquet"), *options)
    return pd.read_parquet(out)


@pytest.mark.usefixtures("small_windows")
def test_windows_tasks_and_the_cache_give_what_the_library_gives(score, plain, plain_model, ads, tmp_path):
    listings = read_listings(ads)
    expected, alike = plain_model.explain(listings).drop(columns="valued_at"), plain_model.comparables(listings)
    assert expected["property_id"].nunique() == len(listings) - 2
    for from_cache in (0, len(listings)):
        summary, values = score(plain, ads, explain=True, comparables=tmp_path / "alike.parquet")
        assert (summary.from_cache, summary.statuses["rejected"], summary.alarms) == (from_cache, 1, [])
        assert_frame_equal(values, expected, rtol=1e-12)
        assert_frame_equal(pd.read_parquet(tmp_path / "alike.parquet"), alike.reset_index(drop=True), rtol=1e-12)


def test_prose_and_photos_link_from_the_cache_as_they_do_afresh(score, pictured, pictured_ads):
    expected = AVM.load(pictured, {"device": "cpu"}).value(read_listings(pictured_ads)).drop(columns="valued_at")
    assert expected["property_id"].duplicated().any()
    pd.read_csv(pictured_ads)[::2].to_csv(half := pictured_ads.with_name("half.csv"), index=False)
    score(pictured, half)
    summary, values = score(pictured, pictured_ads)
    assert summary.from_cache == 5
    assert_frame_equal(values, expected, rtol=1e-6)


def test_only_what_a_value_depends_on_makes_it_be_computed_again(score, plain, homes, ads, monkeypatch):
    first = score(plain, ads)[1]
    homes.assign(price=1, scraped_at="tonight")[::-1].to_csv(ads, index=False)
    summary, values = score(plain, ads)
    assert summary.from_cache == len(homes)
    assert values["value"][::-1].reset_index(drop=True).equals(first["value"])

    homes.loc[20, "area_m2"] = 200
    homes.loc[21, "date"] += pd.Timedelta(days=1)
    homes.loc[22, "district"] = "Elsewhere"
    homes.to_csv(ads, index=False)
    summary, values = score(plain, ads)
    assert summary.from_cache == len(homes) - 3
    assert values["value"][20] > first["value"][20]

    assert score(plain, ads, settings={"score": {"level": 0.8}})[0].from_cache == 0
    monkeypatch.setattr("multimodal_avm.batch.cache.code_version", lambda: "another")
    assert score(plain, ads)[0].from_cache == 0


def test_a_photo_counts_by_its_content(score, pictured, pictured_ads, tmp_path):
    first = score(pictured, pictured_ads)[1].set_index("listing_id")["value"]
    shutil.copy(tmp_path / "photos" / "34-kitchen.jpg", tmp_path / "photos" / "35-kitchen.jpg")
    summary, values = score(pictured, pictured_ads)
    assert summary.from_cache == len(first) - 1
    assert values["listing_id"][values["value"] != first.to_numpy()].tolist() == ["home-7-35"]


def test_folders_patterns_and_standard_input(score, plain, homes, ads, tmp_path):
    whole, night = score(plain, ads)[1], tmp_path / "night"
    (night / "older").mkdir(parents=True)
    homes[:11].to_csv(night / "a.csv", index=False, sep=";")
    homes[11:].to_json(night / "b.jsonl", orient="records", lines=True, date_format="iso")
    for name in ("README.txt", ".hidden.csv", "~$a.xlsx", "older/c.csv"):
        (night / name).write_text("id,area\nother,50\n")
    (night / "c.csv").write_text("id,area\n")
    for given in ([night], [night / "[abc].*"], [night / "a.csv", night / "*.jsonl", night]):
        summary, values = score(plain, *given)
        assert (summary.alarms, summary.empty_files) == ([], [f"{night / 'c.csv'}: it holds no ads"])
        assert values.pop("file").tolist() == [str(night / "a.csv")] * 11 + [str(night / "b.jsonl")] * 49
        assert_frame_equal(values, whole)
    assert score(plain, night / "**" / "c.csv")[1]["listing_id"].tolist() == ["other"]

    done = command("score", plain, "-", "--out", tmp_path / "piped.json", input=(night / "b.jsonl").read_bytes())
    assert json.loads(done.stdout)["ads"] == 49
    assert pd.read_json(tmp_path / "piped.json")["value"].to_numpy() == pytest.approx(whole["value"][11:].to_numpy())


def test_compressed_files_in_a_folder_are_scored_but_not_a_zip_of_photos(score, plain, homes, ads, tmp_path):
    (night := tmp_path / "night").mkdir()
    homes[:11].to_csv(night / "a.csv.gz", index=False)
    homes[11:].to_csv(night / "b.csv.zip", index=False)
    homes.to_csv(night / "photos.zip", compression={"method": "zip", "archive_name": "1.jpg"})
    homes.to_csv(night / "notes.txt.gz")
    summary, values = score(plain, night)
    assert (summary.alarms, summary.files) == ([], 2)
    assert_frame_equal(values.drop(columns="file"), score(plain, ads)[1])


def test_an_unreadable_file_among_others_is_an_alarm_and_alone_an_error(score, plain, ads, tmp_path):
    (broken := tmp_path / "broken.parquet").write_text("not Parquet")
    summary, values = score(plain, broken, ads)
    assert len(values) == 60
    assert "broken.parquet: not a Parquet file" in summary.alarms[0]
    with pytest.raises(InputError, match="not a Parquet file"):
        score(plain, broken)
    assert len(pd.read_parquet(summary.out)) == 60


@pytest.mark.parametrize("given", ["out", "out/*.parquet", "**/*.parquet", "*/*"])
def test_an_output_is_never_among_the_ads(score, plain, tmp_path, given):
    (tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="would be among the ads"):
        score(plain, tmp_path / given)


@pytest.mark.parametrize("given", ["empty.csv", "headers.csv", "nothing", "no*.csv", "-"])
def test_no_ads_exit_3_with_a_table_of_no_rows(plain, tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nothing").mkdir()
    (tmp_path / "empty.csv").touch()
    (tmp_path / "headers.csv").write_text("id,area\n")
    done = command("score", plain, given, "--out", "values.csv", input="")
    assert (done.exit_code, len(json.loads(done.stdout)["alarms"])) == (3, 1)
    assert (tmp_path / "values.csv").read_text().startswith("listing_id,status,reason,value,")


def test_a_vanished_column_is_an_alarm_but_a_few_sparse_ads_are_none(score, plain, homes, ads):
    homes.assign(area_m2=homes["area_m2"].where(homes.index < 3)).to_csv(ads, index=False)
    for _ in ("afresh", "from the cache"):
        assert score(plain, ads)[0].alarms == ["area_m2: 3 of 60 ads have it; in training nearly all did"]
    assert score(plain, ads, tolerance=Tolerance(missing=("area_m2",)))[0].alarms == []
    homes.drop(columns=["lat", "lon"]).to_csv(ads, index=False)
    assert [alarm.partition(":")[0] for alarm in score(plain, ads)[0].alarms] == ["coordinates"]
    homes.assign(area_m2=homes["area_m2"].where(homes.index < 30)).to_csv(ads, index=False)
    assert score(plain, ads)[0].alarms == []
    homes.drop(columns="area_m2")[:10].to_csv(ads, index=False)
    assert score(plain, ads)[0].alarms == []


def test_a_column_whose_cost_was_never_measured_is_missed_only_if_the_trees_lean_on_it(plain_model):
    pipeline = replace(plain_model.pipeline, missingness=MissingnessVariance({}))
    assert {"year_built", "bedrooms"} <= summary.watched(pipeline).keys()
    assert list(summary.vanished(Counter(year_built=60, bedrooms=60), 60, pipeline)) == ["year_built"]


def test_a_moved_photo_folder_does_not_pass_as_ads_without_photos(score, pictured, pictured_ads, tmp_path):
    first = score(pictured, pictured_ads)[1]
    (tmp_path / "photos").rename(tmp_path / "moved")
    summary, values = score(pictured, pictured_ads)
    assert summary.alarms[0].startswith("photos: none can be read for 10 of the 10 ads")
    assert (summary.from_cache, set(values["status"])) == (0, {"review"})
    (tmp_path / "moved").rename(tmp_path / "photos")
    assert_frame_equal(score(pictured, pictured_ads)[1], first)

    bare = pd.read_csv(pictured_ads).drop(columns="photos")
    for copies, expected in ((1, []), (2, ["photos: 0 of 20 ads have it; in training nearly all did"])):
        pd.concat([bare] * copies).to_csv(pictured_ads, index=False)
        assert score(pictured, pictured_ads)[0].alarms == expected


@pytest.mark.usefixtures("small_windows")
def test_a_store_links_across_windows_and_nights_and_logs_each_prediction_once(score, plain, homes, ads, tmp_path):
    store = tmp_path / "store.sqlite"
    first = score(plain, ads, store=store)[1]
    assert_frame_equal(score(plain, ads, store=store)[1], first)
    assert logged(store)["value"].equals(first["value"])
    with Store(store) as opened:
        assert dedup_into(opened, read_listings(ads), [], Config())[0]()["property_id"].equals(first["property_id"])
        assert len(opened.ads("number")) == len(homes)

    homes[50:51].assign(listing_id="relisted", price=homes["price"][50] - 2000).to_csv(ads, index=False)
    assert score(plain, ads, store=store)[1]["property_id"][0] == first["property_id"][50]
    assert len(logged(store)) == len(homes) + 1


def test_past_values_are_reproduced_without_the_ads_or_their_photos(score, pictured, pictured_ads, plain, tmp_path):
    store, ads = tmp_path / "store.sqlite", pd.read_csv(pictured_ads)
    ads.loc[3, "description"] += " Call 6971234567 or write to owner@example.com."
    ads.loc[4, "photos"], ads.loc[5, "description"] = None, None
    ads.assign(notes="the key is with a neighbour").to_csv(pictured_ads, index=False)
    score(pictured, pictured_ads, store=store)
    score(pictured, pictured_ads, store=store, settings={"score": {"level": 0.8, "as_of": "2025-01-01"}})
    shutil.rmtree(tmp_path / "photos")
    past = logged(store, "--model", pictured)
    assert past["value"].count() == 20
    assert past.filter(like="reproduced_").to_numpy() == pytest.approx(past[AMOUNTS].to_numpy(), rel=1e-9)
    assert len(logged(store, "--id", "home-7-31")) == 2
    assert not any(word in store.read_bytes() for word in (b"6971234567", b"owner@", b"neighbour"))

    with pytest.raises(InputError, match="no prediction by the model"):
        logged(store, "--model", plain)
    with sqlite3.connect(store) as database:
        database.execute("UPDATE prediction SET value = value + 1000 WHERE number = 1")
    with pytest.raises(MavmError, match="1 values came out otherwise"):
        logged(store, "--model", pictured)


def test_corrections_and_struck_comparables_are_obeyed_and_reproduced(score, plain, plain_model, ads, tmp_path):
    options = {"store": (store := tmp_path / "store.sqlite"), "comparables": tmp_path / "alike.parquet"}
    first = score(plain, ads, **options)[1]
    nearest = pd.read_parquet(options["comparables"]).query("subject_id == 'home-1-3'")["property_id"].iloc[0]
    session = ReviewSession(plain_model, read_listings(ads), store)
    take_step(session, 2, "correct", {"field": "area_m2", "value": "240", "why": "measured"}, "appraiser-1", 0)
    take_step(session, 3, "strike", {"property_id": nearest, "why": "a forced sale"}, "appraiser-1", 0)
    summary, values = score(plain, ads, **options)
    assert summary.from_cache == len(first) - 2
    assert values.index[(values["value"] - first["value"]).abs() > 0].tolist() == [2, 3]
    assert nearest not in set(pd.read_parquet(options["comparables"]).query("subject_id == 'home-1-3'")["property_id"])
    past = logged(store, "--model", plain).dropna(subset="value")
    assert past["reproduced_value"].to_numpy() == pytest.approx(past["value"].to_numpy(), rel=1e-9)


def test_a_forgotten_ad_leaves_the_log_and_the_cache_and_is_not_read_again(score, plain, ads, tmp_path, own_cache):
    store = tmp_path / "store.sqlite"
    first, held = score(plain, ads, store=store)[1], [store, own_cache / "valued.sqlite"]
    assert all(b"home-1-33" in path.read_bytes() for path in held)
    forget("home-1-33", Config(), store=store)
    summary, values = score(plain, ads, store=store)
    assert not any(b"home-1-33" in path.read_bytes() for path in held)
    erased = values["listing_id"] == "home-1-33"
    assert values[erased][["status", "reason"]].iloc[0].tolist() == ["refused", "erased from the store, and not read"]
    assert summary.from_cache == len(first) - 1
    assert_frame_equal(values[~erased], first[~erased])

    pd.read_csv(ads)[erased].to_csv(ads, index=False)
    assert score(plain, ads, store=store)[1]["status"].tolist() == ["refused"]


def test_a_canary_answers_its_share_and_is_rolled_back_when_it_errs(score, plain, plain_model, ads, tmp_path):
    dear = generate_homes(60, seed=3)
    plain_model.recalibrate(dear.assign(price=2 * dear["price"], date=None)).save(tmp_path / "dear")
    registry, signature = tmp_path / "registry", Signature("appraiser-1", "a test")
    for folder in (plain, tmp_path / "dear"):
        changes.add(registry, folder, signature)
    promotion.promote(registry, "1", None, None, signature, Config())
    promotion.promote(registry, "2", None, 0, signature, Config())
    reference, own = registry.with_name("registry@production"), score(plain, ads, explain=True)[1]
    assert_frame_equal(score(reference, ads, explain=True)[1], own)

    with editing(registry) as ledger:
        ledger.trial.share = 0.5
    theirs = AVM.load(tmp_path / "dear").explain(read_listings(ads)).drop(columns="valued_at")
    options = {"explain": True, "store": tmp_path / "store.sqlite", "settings": {"gates": {"min_homes": 20}}}
    summary, values = score(reference, ads, **options)
    is_tried = values["model_version"] == theirs["model_version"]
    assert 0.3 < is_tried.mean() < 0.7
    expected = pd.concat([own[~is_tried], theirs[is_tried]]).sort_index()
    assert_frame_equal(values.drop(columns="property_id"), expected.drop(columns="property_id"), rtol=1e-12)
    assert sorted(logged(options["store"])["model_version"]) == sorted(values["model_version"])
    assert summary.alarms == [summary.rollback]
    assert Ledger.read(registry).trial is None
