"""The cache of encoded texts and photos, by content. It is safe to delete at any time."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors.numpy import load, save

Entry = dict[str, np.ndarray]

MAX_BYTES = 20 * 2**30

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("MAVM_CACHE") or user_cache_path("multimodal-avm"))


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Cache:
    """The entries made by one encoder; `maker` names all that decides them besides the content."""

    def __init__(self, maker: str) -> None:
        self.maker = maker

    def get(self, digests: Iterable[str]) -> dict[str, Entry]:
        found = {}
        with _database() as database:
            for digest in digests if database else ():
                query = "SELECT arrays FROM entry WHERE digest = ? AND maker = ?"
                if database and (row := database.execute(query, (digest, self.maker)).fetchone()):
                    found[digest] = load(row[0])
        return found

    def put(self, entries: Mapping[str, Entry]) -> None:
        rows = [(digest, self.maker, save(entry)) for digest, entry in entries.items()]
        with _database() as database:
            if database and rows:
                database.executemany("INSERT OR REPLACE INTO entry VALUES (?, ?, ?)", rows)
                _drop_oldest(database)


def erase(digests: Iterable[str]) -> int:
    """Remove every encoder's entries for this content, and count them."""
    with closing(_connect()) as database, database:
        database.execute("PRAGMA secure_delete = ON")
        return database.executemany("DELETE FROM entry WHERE digest = ?", [(digest,) for digest in digests]).rowcount


def _connect() -> sqlite3.Connection:
    folder = cache_folder() / "listings"
    folder.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(folder / "encoded.sqlite", timeout=60)
    database.execute("CREATE TABLE IF NOT EXISTS entry (digest TEXT, maker TEXT, arrays BLOB, UNIQUE (digest, maker))")
    return database


@contextmanager
def _database() -> Iterator[sqlite3.Connection | None]:
    """A transaction. A cache that is full, damaged or read-only costs time, never the job."""
    try:
        database = _connect()
    except (sqlite3.Error, OSError) as error:
        log.warning("working without the cache in %s: %s", cache_folder(), error)
        yield None
        return
    try:
        with closing(database), database:
            yield database
    except sqlite3.Error as error:
        log.warning("working without the cache in %s: %s", cache_folder(), error)


def _drop_oldest(database: sqlite3.Connection) -> None:
    tables = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    used = f"SELECT (page_count - freelist_count) * page_size FROM {tables}"
    while database.execute(used).fetchone()[0] > MAX_BYTES:
        if not database.execute("DELETE FROM entry WHERE rowid IN (SELECT rowid FROM entry LIMIT 64)").rowcount:
            break
