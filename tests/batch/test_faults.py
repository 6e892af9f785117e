"""Kills, a full disk and two runs at once, each in real processes. scripts/kill_runs.py kills at random moments."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from multimodal_avm import read_listings
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import MavmError
from multimodal_avm.ingest.write import table_writer, write_table

# The command, in windows of 25 rows, which kills itself within the store's transaction for a given window.
DYING = """
import os, sys
from multimodal_avm import avm, cli
from multimodal_avm.batch import run
avm.ROWS_AT_A_TIME, last, real = 25, int(sys.argv.pop()), run.log_predictions
def dying(*arguments, calls=[]):
    real(*arguments)
    calls.append(1)
    if len(calls) == last:
        os.kill(os.getpid(), 9)
run.log_predictions = dying
cli.main()
"""


def start(plain, ads, tmp_path, dying_at=0):
    options = "--out", tmp_path / "values.parquet", "--store", tmp_path / "store.sqlite", "--threads", 1, dying_at
    return subprocess.Popen(
        map(str, [sys.executable, "-c", DYING, "score", plain, ads, *options]), stdout=subprocess.PIPE
    )


@contextmanager
def no_room_past(size):
    """No file can grow past this, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def counts(store):
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("ad", "prediction")]


def assert_undisturbed(score, plain, ads, tmp_path, monkeypatch):
    monkeypatch.setenv("MAVM_CACHE_GB", "0")
    expected = score(plain, ads, store=tmp_path / "out" / "calm.sqlite")[1]
    assert_frame_equal(pd.read_parquet(tmp_path / "values.parquet").drop(columns="valued_at"), expected)
    assert counts(tmp_path / "store.sqlite") == [60, 60]
    assert {path.name for path in tmp_path.iterdir()} == {"ads.csv", "values.parquet", "store.sqlite", "out"}


@pytest.mark.usefixtures("small_windows")
def test_a_run_killed_within_a_transaction_goes_on_from_there(score, plain, ads, tmp_path, monkeypatch):
    (tmp_path / "values.parquet").write_text("last night's")
    with start(plain, ads, tmp_path, dying_at=2) as killed:
        assert killed.wait() == -signal.SIGKILL
    assert (tmp_path / "values.parquet").read_text() == "last night's"
    assert counts(tmp_path / "store.sqlite") == [25, 25]
    assert json.loads(start(plain, ads, tmp_path).communicate()[0])["from_cache"] == 50
    assert_undisturbed(score, plain, ads, tmp_path, monkeypatch)


@pytest.mark.usefixtures("small_windows")
def test_two_runs_at_once_share_an_output_a_store_and_a_cache(score, plain, ads, tmp_path, monkeypatch):
    with start(plain, ads, tmp_path) as one, start(plain, ads, tmp_path) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    assert_undisturbed(score, plain, ads, tmp_path, monkeypatch)


def test_a_full_disk_is_named_and_spoils_nothing(score, plain, homes, ads, tmp_path, caplog):
    store = tmp_path / "store.sqlite"
    homes[:5].to_csv(few := tmp_path / "few.csv", index=False)
    summary, first = score(plain, few, store=store)
    with no_room_past(3000), pytest.raises(MavmError, match=r"values\.parquet: can't be written"):
        score(plain, ads)
    assert "working without the cache" in caplog.text
    with no_room_past(store.stat().st_size), pytest.raises(MavmError, match=r"store\.sqlite: can't"):
        score(plain, ads, store=store)
    assert counts(store) == [5, 5]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["values.parquet"]
    assert pd.read_parquet(summary.out)["value"].equals(first["value"])
    assert score(plain, ads, store=store)[1]["value"][:5].equals(first["value"])


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_every_format_is_written_in_parts_or_not_at_all(tmp_path, suffix):
    path, table = tmp_path / f"values{suffix}", generate_homes(3000).filter(["listing_id", "district", "lat"])
    with table_writer(path) as write:
        for part in (table[:0], table[:2], table[2:5], table[:0]):
            write(part)
    with no_room_past(2000), pytest.raises(MavmError, match=f"values{suffix}: can't be written"):
        write_table(table, path)
    assert read_listings(path)["listing_id"].tolist() == table["listing_id"][:5].tolist()
    assert list(tmp_path.iterdir()) == [path]
