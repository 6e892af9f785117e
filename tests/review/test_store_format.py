import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from multimodal_avm.errors import InputError
from multimodal_avm.store import database as store_module
from multimodal_avm.store.database import Store

RELEASED = Path(__file__).parents[1] / "released" / "format-1" / "store.sqlite"


def contents(path, tables=("ad", "batch", "weights", "decision", "erased")):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_master ORDER BY name").fetchall()
        rows = [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
        return database.execute("PRAGMA user_version").fetchone()[0], names, rows


def test_a_released_store_becomes_like_a_new_one_and_loses_nothing(store, tmp_path):
    version, _, rows = contents(shutil.copy(RELEASED, store))
    with Store(store, reading=True), Store(tmp_path / "new.sqlite", create=True):
        pass
    assert (version, len(rows[0]) > 0) == (1, True)
    assert contents(store) == (2, contents(tmp_path / "new.sqlite")[1], rows)


def test_a_migration_that_fails_leaves_the_store_as_it_was(store, monkeypatch):
    before = contents(shutil.copy(RELEASED, store))
    first, second = store_module.STEPS
    monkeypatch.setattr(store_module, "STEPS", (first, (*second, "no statement")))
    with pytest.raises(InputError), Store(store):
        pass
    assert contents(store) == before
