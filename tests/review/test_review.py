"""All that needs a trained model is in this one file, so that it is trained once."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm import AVM
from multimodal_avm.cli import app
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.dedup import dedup_into
from multimodal_avm.errors import InputError
from multimodal_avm.forget import forget
from multimodal_avm.photos.labels import read_label_file
from multimodal_avm.registry import changes
from multimodal_avm.registry.ledger import Signature, resolve
from multimodal_avm.review.accuracy import accuracy
from multimodal_avm.review.corrections import corrected, signed_value
from multimodal_avm.review.forms import Refusal
from multimodal_avm.review.home import HomePage
from multimodal_avm.review.labels import export_labels
from multimodal_avm.review.queue import Queue, Turns, View
from multimodal_avm.review.sheet import check_sheet_target, export_sheet
from multimodal_avm.review.sheet_import import import_sheet
from multimodal_avm.store.database import Store
from multimodal_avm.store.decisions import Decision
from multimodal_avm.text.ner.examples import read_annotations


def scored(session):
    return session.model.value(corrected(session.listings, session.store_path))


def trail(store):
    with closing(sqlite3.connect(store)) as database:
        return pd.read_sql("SELECT * FROM correction", database)


def refusal_of(session, *step, **typed):
    with pytest.raises(Refusal) as refused:
        session.do(*step, **typed)
    return refused.value.key


class TestFacts:
    def test_a_corrected_ad_is_valued_like_one_that_said_so_here_and_in_scoring(self, session, ads):
        session.do(3, "correct", field="area_m2", value="150,5")
        session.do(3, "correct", field="lift", value="όχι" if ads["lift"][3] else "ναι")
        session.do(3, "correct", field="sea", value=1)
        said_so = session.model.value(ads[3:4].assign(area_m2=150.5, lift=not ads["lift"][3], sea=True))["value"][3]
        assert session.worth(3) == pytest.approx(said_so) == scored(session)["value"][3]
        assert scored(session)["value"].drop(3).equals(session.model.value(ads)["value"].drop(3))

    def test_accepting_changes_no_value_and_rejecting_empties(self, session, ads):
        before = session.worth(4)
        session.do(4, "finish")
        assert session.worth(4) == before
        session.do(4, "reject", field="year_built")
        assert session.worth(4) == pytest.approx(session.model.value(ads[4:5].assign(year_built=np.nan))["value"][4])

    def test_an_undo_restores_the_earlier_correction_and_erases_nothing(self, session, store):
        values = [session.worth(2)]
        for area in (40, 200):
            session.do(2, "correct", field="area_m2", value=area)
            values.append(session.worth(2))
        for expected in values[-2::-1]:
            session.undo(2)
            assert session.worth(2) == expected
        assert trail(store)["action"].tolist() == ["correct", "correct", "undo", "undo"]
        assert trail(store).loc[0, ["who", "why"]].tolist() == ["appraiser-1", "inspected"]
        with pytest.raises(InputError, match="never changed"), Store(store) as opened:
            opened.database.execute("UPDATE correction SET who = 'appraiser-2'")

    def test_a_corrected_training_home_still_does_not_see_its_price(self, open_session):
        session = open_session(generate_homes(500)[:3])
        for field, typed in (("area_m2", 199), ("floor", 9), ("lat", 40.6), ("year_built", 1901)):
            session.do(1, "correct", field=field, value=typed)
        assert scored(session)["seen_in_training"].all()

    def test_what_is_impossible_or_unexplained_is_not_recorded(self, session, store):
        assert refusal_of(session, 1, "correct", field="area_m2", value=-5) == "range"
        assert refusal_of(session, 1, "correct", field="bedrooms", value=2.5) == "whole"
        assert refusal_of(session, 1, "correct", field="renovation_year", value=1900) == "years"
        assert refusal_of(session, 1, "correct", field="price", value=5) == "field"
        assert refusal_of(session, 1, "correct", field="view", value="moon") == "choice"
        assert refusal_of(session, 1, "correct", field="floor", value=2, why=" ") == "why"
        assert refusal_of(session, 1, "accept", field="floor", who="") == "who"
        assert refusal_of(session, 1, "accept", field="view") == "unread"
        assert refusal_of(session, 1, "sign", value=12) == "range"
        assert refusal_of(session, 1, "undo", step=7) == "no_step"
        assert trail(store).empty

    def test_two_processes_do_not_overwrite_each_other_unseen(self, session, open_session, ads):
        other = open_session(ads)
        session.do(1, "correct", field="floor", value=9)
        assert refusal_of(other, 1, "correct", field="floor", value=8, who="appraiser-2", seen=0) == "stale"
        assert refusal_of(other, 1, "finish", seen=0) == refusal_of(other, 1, "sign", value=2e5, seen=0) == "stale"
        other.do(1, "correct", field="bedrooms", value=6, seen=0)
        other.do(1, "correct", field="floor", value=8)
        session.catch_up()
        assert session.journal.corrections(1) == {"floor": 8, "bedrooms": 6}

    def test_a_signed_value_is_kept_without_contacts_and_moves_no_model_value(self, session, store):
        before = session.worth(1)
        session.do(1, "sign", value="€ 150.000", why="damp; ask owner@example.com")
        signed = signed_value(session.listings[1:2], store)
        assert (signed.value, signed.reason, signed.who) == (150_000, "damp; ask [removed]", "appraiser-1")
        assert session.worth(1) == before


class TestComparables:
    def test_striking_a_comparable_removes_it_and_moves_the_value_away_from_it(self, session):
        home = HomePage(session, 6, {}).explanation
        dearest = max(home.comparables[:3], key=lambda other: other.adjusted_price)
        session.do(6, "strike", property_id=dearest.property_id)
        assert scored(session)["value"][6] == pytest.approx(session.worth(6))
        assert 0.01 < (home.value - session.worth(6)) / (dearest.adjusted_price - home.value) < 1
        listings = corrected(session.listings, session.store_path)[6:7]
        assert dearest.listing_id not in session.model.comparables(listings)["listing_id"].tolist()
        explained = session.model.explain(listings).iloc[0]
        assert explained.filter(regex="^effect_|^base_").sum() == pytest.approx(explained["value"])

    @pytest.mark.parametrize("times", [0.7, 1.4])
    def test_an_added_comparable_pulls_the_value_part_of_the_way(self, session, times):
        before = session.worth(6)
        session.do(6, "add", listing_id="deed 41", price=round(times * before))
        assert 0.02 < (session.worth(6) / before - 1) / (times - 1) < 1
        assert scored(session)["value"][6] == pytest.approx(session.worth(6))
        assert [other.listing_id for other in HomePage(session, 6, {}).explanation.comparables if other.added] == [
            "deed 41"
        ]

    def test_an_ad_of_the_file_brings_its_own_facts_but_a_repost_may_not_serve(self, session, ads):
        session.do(0, "add", listing_id="home-5-9")
        added = HomePage(session, 0, {}).explanation.comparables[-1]
        assert (added.price, added.area_m2) == (ads["price"][9], ads["area_m2"][9])
        assert refusal_of(session, 0, "add", listing_id="home-5-9") == "comparable_already"
        assert refusal_of(session, 0, "add", listing_id="again") == "same_ad"


class TestReposts:
    def test_splits_and_joins_reach_scoring_and_can_be_undone(self, session):
        assert [ad["same"] for ad in HomePage(session, 0, {}).reposts[1:]] == [True, True]
        session.do(0, "split", listing_id="again")
        session.do(7, "join", listing_id="home-5-8")
        for homes in (session.reposts.homes, scored(session)["property_id"]):
            assert homes[0] != homes[30]
            assert homes[7] == homes[8]
        session.undo(30)
        assert scored(session)["property_id"][[0, 30, 31]].nunique() == 1

    def test_an_ad_that_is_joined_to_a_training_home_is_valued_without_its_price(self, open_session, ads):
        session = open_session(pd.concat([ads[:1], generate_homes(500)[:1]]), surveyed=True)
        assert scored(session)["seen_in_training"].tolist() == [False, True]
        session.do(0, "join", listing_id="home-0-0")
        assert session.model.value(corrected(session.listings[:1], session.store_path))["seen_in_training"][0]

    def test_a_contradiction_is_refused(self, session):
        session.do(0, "join", listing_id="again")
        session.do(30, "join", listing_id="thrice")
        assert refusal_of(session, 0, "split", listing_id="thrice") == "contradiction"

    def test_the_nightly_store_follows_reviews_and_reviews_follow_it(self, session, store):
        def night(*decisions):
            with Store(store) as opened:
                return dedup_into(opened, session.listings, list(decisions), Config())[0]()["property_id"]

        session.do(7, "join", listing_id="home-5-8")
        homes = night(Decision("home-5-0", "again", False))
        session.catch_up()
        assert homes[7] == homes[8]
        assert session.reposts.homes[0] != session.reposts.homes[30]
        session.undo(7)
        assert night()[[7, 8]].nunique() == 2

    def test_training_obeys_facts_and_joins_and_leaves_out_the_erased(self, open_session, store, tmp_path):
        homes = generate_homes(45, seed=6)
        ads = pd.concat(
            [homes, homes[:1].assign(listing_id="later", date=pd.Timestamp("2026-01-01"))], ignore_index=True
        )
        session = open_session(ads, surveyed=True)
        session.do(0, "correct", field="area_m2", value=201)
        session.do(1, "join", listing_id="home-6-2")
        session.do(3, "finish")
        with Store(store) as opened:
            opened.erase("home-6-3")
        ads.to_csv(tmp_path / "ads.csv", index=False)
        command = ("train", tmp_path / "ads.csv", "--store", store, "--out", tmp_path / "model", "--threads", 1)
        assert CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).exit_code == 0
        taught = AVM.load(tmp_path / "model").pipeline.homes
        assert len(taught) == 43
        assert taught.set_index("listing_id")["area_m2"]["later"] == 201


class TestQueue:
    def test_a_conflict_comes_first_at_what_it_would_move_and_leaves_once_settled(self, open_session, ads):
        ads = ads.drop(columns="price").assign(description=None)
        ads.loc[9, "description"] = "Διαμέρισμα 240 τ.μ. κοντά στο Ωδείο."
        session = open_session(ads, surveyed=True)
        queue, before = Queue.of(session, View()), session.worth(9)
        assert queue.rows[0] == 9
        assert queue.lines(session, 0)[0]["doubts"][0]["rival"] == 240
        assert Queue.of(session, View(search="ωδειο ΔΙΑΜΕΡΙΣΜΑ")).rows.tolist() == [9]
        assert Queue.of(session, View(kind="conflict", field="area_m2")).rows.tolist() == [9]
        session.do(9, "correct", field="area_m2", value=240)
        assert queue.stakes[9] == pytest.approx(session.worth(9) - before, rel=0.02)
        session.refresh()
        assert not len(Queue.of(session, View(kind="conflict")).rows)
        assert Queue.of(session, View(state="started")).rows.tolist() == [9]
        session.do(9, "finish")
        assert 9 not in Queue.of(session, View()).rows
        assert session.progress()["done"] == 1

    def test_accuracy_counts_only_the_unbroken_start_of_the_sample(self, session, open_session, ads):
        order = Queue.of(session, View(order="sample", search="ignored")).rows.tolist()
        session.do(order[0], "correct", field="floor", value=20)
        session.do(order[1], "correct", field="view", value="sea")
        session.do(order[9], "correct", field="floor", value=20)
        for row in (*order[:4], order[9]):
            session.do(row, "finish")
        for found in (accuracy(session), accuracy(open_session(ads[::-1]))):
            fields = {one.field: one for one in found.fields}
            assert (found.homes, found.waiting, fields["view"].missed) == (4, 1, 1)
            assert fields["floor"].read.share == 0.75
            assert fields["floor"].read.interval == pytest.approx((0.3006, 0.9544), abs=1e-4)

    def test_two_people_are_sent_to_two_homes(self):
        turns, rows = Turns(), np.array([5, 3, 8])
        turns.enter("appraiser-1", 5)
        assert turns.next("appraiser-2", rows, None) == 3
        assert turns.next("appraiser-2", rows, 3) == 8
        assert turns.enter("appraiser-2", 5) == ["appraiser-1"]


class TestSheet:
    @pytest.fixture
    def sheet(self, session, tmp_path):
        session.do(5, "sign", value=200_000)
        session.do(5, "finish")
        export_sheet(session, tmp_path / "queue.xlsx")
        return tmp_path / "queue.xlsx"

    def edit(self, path, edits):
        book = openpyxl.load_workbook(path)
        rows = list(book["homes"].rows)
        columns = [cell.value for cell in rows[0]]
        for (listing_id, column), typed in edits.items():
            next(row for row in rows if row[0].value == listing_id)[columns.index(column)].value = typed
        book.save(path)

    def test_an_untouched_sheet_records_nothing_however_it_is_saved(self, session, sheet, store):
        before, table = len(trail(store)), pd.read_excel(sheet, engine="openpyxl")
        session.do(1, "correct", field="floor", value=9)
        table[::-1].drop(columns="floor").to_csv(sheet.with_suffix(".csv"), sep=";", decimal=",", index=False)
        for path in (sheet, sheet.with_suffix(".csv")):
            done = import_sheet(session, path, "appraiser-2")
            assert (done.recorded, done.refused) == (0, [])
        assert len(trail(store)) == before + 1

    def test_a_code_that_a_spreadsheet_took_for_a_number_is_no_edit(self, open_session, ads, tmp_path):
        session = open_session(ads[:2].assign(district=["03163", "54622"]), surveyed=True)
        export_sheet(session, path := tmp_path / "codes.xlsx")
        self.edit(path, {("home-5-0", "district"): 3163, ("home-5-1", "district"): "54,622"})
        assert import_sheet(session, path, "appraiser-2").recorded == 0

    def test_edits_are_recorded_once_and_bad_ones_are_named(self, session, sheet):
        one = {"area_m2": 99.125, "floor": None, "view": "Θάλασσα", "_why": "measured", "_reviewed": "yes"}
        two = {"area_m2": "huge", "bedrooms": 6, "_reviewed": "yes"}
        self.edit(sheet, {("home-5-1", k): v for k, v in one.items()} | {("home-5-2", k): v for k, v in two.items()})
        self.edit(sheet, {("home-5-5", "_signed_value"): None})
        done = import_sheet(session, sheet, "appraiser-2")
        assert session.journal.corrections(1).items() >= {"area_m2": 99.125, "floor": None, "view": "sea"}.items()
        assert (session.journal.live(1)[0].who, session.journal.live(1)[0].why) == ("appraiser-2", "measured")
        assert session.journal.corrections(2) == {"bedrooms": 6}
        assert (session.is_done[1], session.is_done[2], session.journal.latest(5, "sign")) == (True, False, None)
        assert "(home-5-2), `area_m2` 'huge': Enter a number" in done.refused[0]
        again = import_sheet(session, sheet, "appraiser-2")
        assert (again.recorded, again.refused) == (0, done.refused)

    def test_a_stale_sheet_does_not_overwrite_a_newer_correction_or_an_undo(self, session, sheet):
        self.edit(sheet, {("home-5-1", "floor"): 8, ("home-5-1", "bedrooms"): 6})
        session.do(1, "correct", field="floor", value=9)
        done = import_sheet(session, sheet, "appraiser-2")
        assert session.journal.corrections(1) == {"floor": 9, "bedrooms": 6}
        assert "appraiser-1 changed this" in done.refused[0]
        session.undo(1)
        assert import_sheet(session, sheet, "appraiser-2").recorded == 0

    def test_a_row_that_lost_its_seal_or_its_ad_is_refused(self, session, sheet, open_session, ads):
        table = pd.read_excel(sheet, engine="openpyxl")
        table.assign(_seal=np.roll(table["_seal"], 1)).to_excel(shifted := sheet.with_stem("shifted"), index=False)
        done = import_sheet(session, shifted, "appraiser-2")
        assert done.recorded == 0
        assert "sorted without that column" in done.refused[0]
        self.edit(sheet, {("home-5-1", "floor"): 8})
        assert "not among these ads" in import_sheet(open_session(ads.drop(1)), sheet, "appraiser-2").refused[0]
        table.drop(columns="_seal").to_excel(shifted, index=False)
        with pytest.raises(InputError, match="lacks the hidden column"):
            import_sheet(session, shifted, "appraiser-2")

    def test_text_is_no_formula_and_has_no_contact_and_no_sheet_is_replaced(self, open_session, ads, tmp_path):
        session = open_session(ads[:1].assign(listing_id="=1+1", description="=cmd() a@example.com"), surveyed=True)
        export_sheet(session, path := tmp_path / "one.xlsx")
        cells = {cell.value: cell.data_type for cell in openpyxl.load_workbook(path)["homes"][2]}
        assert cells["=1+1"] == cells["=cmd() [removed]"] == "s"
        with pytest.raises(InputError, match="not imported"):
            check_sheet_target(path)


def test_labels_are_what_finetune_reads(open_session, ads, tmp_path):
    text = "Call +30 2310 123456. Flat of 85 m2, or 92 with the loft. It has a lift. Looks onto the blue. 2 bedrooms."
    session = open_session(ads[:1].drop(columns=["lift", "area_m2"]).assign(description=text, photos="kitchen.jpg"))
    session.do(0, "correct", field="area_m2", value=92)
    session.do(0, "reject", field="lift")
    session.do(0, "correct", field="view", value="sea", why="“onto the blue”")
    session.do(0, "correct", field="condition", value="needs work")
    export_labels(session, path := tmp_path / "labels.jsonl")
    record = json.loads(path.read_text())
    spans = {span["label"]: record["text"][span["start"] : span["end"]] for span in record["spans"]}
    assert spans.items() >= {"area_m2=92": "92", "view=sea": "onto the blue", "bedrooms=2": "2 bedrooms"}.items()
    assert not {"area_m2=85", "lift=true"} & set(spans)
    assert "123456" not in record["text"]
    assert {(one.field, one.value) for one in read_annotations(path)[0].mentions} >= {("area_m2", 92), ("view", "sea")}
    export_labels(session, path := tmp_path / "labels.csv")
    assert read_label_file(path, Config()).loc["home-5-0"].to_dict() == {"renovation": 0, "damage": 0.6}


def test_forget_erases_a_listings_trail_and_what_others_say_of_it(session, store):
    session.do(9, "correct", field="floor", value=9, why="private-reason")
    session.do(9, "sign", value=123_456)
    session.do(1, "add", listing_id="home-5-9")
    session.undo(1)
    session.do(2, "join", listing_id="home-5-9")
    session.do(2, "correct", field="floor", value=9)
    forget("home-5-9", Config(), store=store)
    assert trail(store)["action"].tolist() == ["correct"]
    assert not any(secret in store.read_bytes() for secret in (b"home-5-9", b"private-reason", b"123456"))
    session.catch_up()
    assert 9 not in Queue.of(session, View(state="all")).rows
    assert refusal_of(session, 9, "finish") == "moved"


def test_forget_reaches_a_registrys_models(plain_model, tmp_path):
    plain_model.save(tmp_path / "model")
    changes.add(registry := tmp_path / "registry", tmp_path / "model", Signature("appraiser-1", "a test"))
    forget("home-0-7", Config(), registry=registry)
    assert "home-0-7" not in set(AVM.load(resolve(tmp_path / "registry@1")).pipeline.ads["listing_id"])
