"""The cache of encoded texts and photos, by content, and of ads' values. It is safe to delete at any time."""

import hashlib
import json
import logging
import math
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from pydantic_core import to_json
from safetensors.numpy import load, save

from multimodal_avm.errors import InputError

Entry = dict[str, np.ndarray]
Valued = tuple[bytes, bytes | None]  # JSON, and arrays

DEFAULT_GB = 20

_ENCODED, _VALUED = "encoded.sqlite", "valued.sqlite"
_COLUMNS = {
    _ENCODED: "digest TEXT, maker TEXT, arrays BLOB, UNIQUE (digest, maker)",
    _VALUED: "key INTEGER UNIQUE, said BLOB, arrays BLOB",
}
_AMONG = "IN (SELECT value FROM json_each(?))"

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("MAVM_CACHE") or user_cache_path("multimodal-avm"))


def cap_in_bytes() -> int:
    """At 0, the cache is neither read nor written."""
    given = os.environ.get("MAVM_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return int(float(given) * 2**30)
    raise InputError(f"MAVM_CACHE_GB must be a number of gigabytes, such as 20 or 0.5, not {given!r}")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Cache:
    """The entries made by one encoder; `maker` names all that decides them besides the content."""

    def __init__(self, maker: str) -> None:
        self.maker = maker

    def get(self, digests: Iterable[str]) -> dict[str, Entry]:
        query = f"SELECT digest, arrays FROM entry WHERE digest {_AMONG} AND maker = ?"
        found = _select(_ENCODED, query, json.dumps(list(digests)), self.maker)
        return {digest: load(arrays) for digest, arrays in found}

    def put(self, entries: Mapping[str, Entry]) -> None:
        _insert(_ENCODED, [(digest, self.maker, save(entry)) for digest, entry in entries.items()])


def get_values(keys: list[int]) -> dict[int, Valued]:
    found = _select(_VALUED, f"SELECT * FROM entry WHERE key {_AMONG}", json.dumps(keys))
    return {key: (said, arrays) for key, said, arrays in found}


def put_values(entries: Iterable[tuple[int, Valued]]) -> None:
    # In the index's order, each of its pages is visited once.
    _insert(_VALUED, sorted(((key, *entry) for key, entry in entries), key=lambda row: row[0]))


def erase(digests: Iterable[str]) -> int:
    """Remove every encoder's entries for this content, and count them."""
    return _delete(_ENCODED, f"digest {_AMONG}", json.dumps(list(digests)))


def erase_values(listing_id: str) -> int:
    """Remove this listing's values, and those that have it among their comparables, and count them."""
    return _delete(_VALUED, "instr(said, ?)", to_json(listing_id))


def _select(name: str, query: str, *values: object) -> list:
    with _if_usable(name):
        if cap_in_bytes() and _path(name).exists():
            with _transaction(name) as database:
                return database.execute(query, values).fetchall()
    return []


def _insert(name: str, rows: list) -> None:
    if rows and (cap := cap_in_bytes()):
        with _if_usable(name):
            with _transaction(name) as database:
                database.executemany("INSERT OR REPLACE INTO entry VALUES (?, ?, ?)", rows)
            _trim(cap)


def _delete(name: str, where: str, value: str | bytes) -> int:
    if not _path(name).exists():
        return 0
    try:
        with _transaction(name) as database:
            return database.execute(f"DELETE FROM entry WHERE {where}", (value,)).rowcount
    except sqlite3.Error:
        _discard(name)  # The entries must go, even from a file that can't be searched.
        return 0


def _trim(cap: int) -> None:
    """The oldest entries go. Each kind may have half of the cap, and whatever the other leaves."""
    sizes = {name: _path(name).stat().st_size for name in _COLUMNS if _path(name).exists()}
    pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    used = f"SELECT (page_count - freelist_count) * page_size FROM {pages}"
    oldest = "DELETE FROM entry WHERE rowid IN (SELECT rowid FROM entry ORDER BY rowid LIMIT ?)"
    for name, size in sizes.items():
        if size > (allowed := max(cap // 2, cap - sum(sizes.values()) + size)):
            with _transaction(name) as database:
                (entries,) = database.execute("SELECT count(*) FROM entry").fetchone()
                # A hundredth at a time, so that the next few additions need no trimming.
                while database.execute(used).fetchone()[0] > 0.99 * allowed:
                    if not database.execute(oldest, (entries // 100 + 1,)).rowcount:
                        break


def _path(name: str) -> Path:
    return cache_folder() / "listings" / name


@contextmanager
def _transaction(name: str) -> Iterator[sqlite3.Connection]:
    path = _path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    is_new = not path.exists()
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        if is_new:
            database.execute("PRAGMA auto_vacuum = FULL")
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA cache_size = -16384")
        database.execute(f"CREATE TABLE IF NOT EXISTS entry ({_COLUMNS[name]})")
        yield database


@contextmanager
def _if_usable(name: str) -> Iterator[None]:
    """A cache that is full, damaged or read-only costs time, never the job."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        _warn_once(cache_folder(), str(error))
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            with suppress(OSError):
                _discard(name)


def _discard(name: str) -> None:
    for ending in ("", "-journal"):
        _path(name + ending).unlink(missing_ok=True)


@cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning("working without the cache in %s: %s", folder, cause)
