"""The store's tables, and its transactions.

It holds no contact and no photo large enough to show a face. Its only prose is masked, in the prediction log.
"""

import io
import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.link.pictures import Photos
from multimodal_avm.link.records import Records
from multimodal_avm.link.weights import Weights

_FORMAT_1 = (
    """CREATE TABLE ad (number INTEGER PRIMARY KEY, listing_id TEXT NOT NULL, source TEXT, date TEXT,
       listing REAL NOT NULL, version INTEGER NOT NULL, home INTEGER NOT NULL, probability REAL NOT NULL,
       digests TEXT NOT NULL)""",
    "CREATE INDEX ad_listing_id ON ad (listing_id)",
    "CREATE INDEX ad_home ON ad (home)",
    # What is compared, by column, as a night's run reads all of it. A batch holds the ads numbered `first` to `last`.
    "CREATE TABLE batch (first INTEGER PRIMARY KEY, last INTEGER NOT NULL, fields BLOB NOT NULL, arrays BLOB NOT NULL)",
    "CREATE TABLE weights (ads INTEGER NOT NULL, learned TEXT NOT NULL)",
    """CREATE TABLE decision (number INTEGER PRIMARY KEY AUTOINCREMENT, one REAL, other REAL, same INTEGER,
       UNIQUE (one, other))""",
    "CREATE TABLE erased (id_digest TEXT PRIMARY KEY)",
)
_FORMAT_2 = (
    # One version of an ad that an appraiser has spoken of: see review/identity.py.
    """CREATE TABLE reviewed (number INTEGER PRIMARY KEY AUTOINCREMENT, listing_id TEXT NOT NULL, source TEXT NOT NULL,
       marks TEXT NOT NULL, id_is TEXT NOT NULL, travels INTEGER NOT NULL, UNIQUE (listing_id, source, marks))""",
    # See review/journal.py. `value` and `was` are JSON; `ad` and `other` are numbers in `reviewed`.
    """CREATE TABLE correction (number INTEGER PRIMARY KEY AUTOINCREMENT, step INTEGER NOT NULL, ad INTEGER NOT NULL,
       action TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL, was TEXT NOT NULL, origin TEXT NOT NULL,
       stated TEXT, other INTEGER, other_id TEXT, undoes INTEGER, who TEXT NOT NULL, at TEXT NOT NULL,
       why TEXT NOT NULL)""",
    "CREATE INDEX correction_pairs ON correction (other) WHERE other IS NOT NULL",
    """CREATE TRIGGER correction_stands BEFORE UPDATE ON correction
       BEGIN SELECT RAISE(ABORT, 'a correction is never changed; undo it'); END""",
    # The joins and splits among the corrections that have become decisions.
    "CREATE TABLE followed (correction INTEGER PRIMARY KEY, decision INTEGER)",
    """CREATE TABLE scoring (number INTEGER PRIMARY KEY, model_version TEXT NOT NULL, feature_version TEXT NOT NULL,
       snapshot_id TEXT NOT NULL, code_version TEXT NOT NULL, settings TEXT NOT NULL,
       UNIQUE (model_version, code_version, settings))""",
    """CREATE TABLE prediction (number INTEGER PRIMARY KEY, listing_id TEXT NOT NULL, key INTEGER NOT NULL,
       scoring INTEGER NOT NULL, first_valued_at TEXT NOT NULL, last_valued_at TEXT NOT NULL, property_id TEXT,
       status TEXT NOT NULL, reason TEXT, value REAL, low REAL, high REAL, fsd REAL, as_of TEXT, basis TEXT,
       inputs TEXT, embeddings BLOB, UNIQUE (listing_id, key))""",
)
STEPS = (_FORMAT_1, _FORMAT_2)
FORMAT_VERSION = len(STEPS)
APPLICATION_ID = int.from_bytes(b"mavm")
WAIT_SECONDS = 60
BATCH_ADS = 20_000


class Store:
    """A `with` block is one transaction: all of it is kept, or none. One that is only `reading` waits for no run."""

    def __init__(self, path: str | Path, create: bool = False, reading: bool = False) -> None:
        self.path, self._create, self._reading = Path(path), create, reading

    def __enter__(self) -> Self:
        if self._create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise InputError(f"{self.path}: no such store")
        try:
            self.database = sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
        except sqlite3.Error as error:
            raise self._explained(error) from error
        try:
            self.database.execute("PRAGMA secure_delete = ON")
            is_current = self.database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
            self.database.execute("BEGIN" if self._reading and is_current else "BEGIN IMMEDIATE")
            self._check_format()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            if error is None:
                self.database.commit()
        except sqlite3.Error as failure:
            error = failure
        finally:
            self.database.close()
        if isinstance(error, sqlite3.Error):
            raise self._explained(error) from error

    def ads(self, columns: str, where: str = "1", *values: object) -> pd.DataFrame:
        """`columns` and `where` are our own SQL; users' text goes in `values`."""
        found = self.database.execute(f"SELECT {columns} FROM ad WHERE {where} ORDER BY number", values)
        return pd.DataFrame(found.fetchall(), columns=columns.split(", "))

    def ads_in(self, columns: str, homes: Iterable[int]) -> pd.DataFrame:
        return self.ads(columns, "home IN (SELECT value FROM json_each(?))", json.dumps([int(h) for h in homes]))

    def decided_ads(self, columns: str) -> pd.DataFrame:
        return self.ads(columns, "listing IN (SELECT one FROM decision UNION SELECT other FROM decision)")

    def records(self, numbers: np.ndarray) -> list[Records]:
        """Of the ads with these sorted numbers, in parts."""
        parts = []
        for first, last in self.database.execute("SELECT first, last FROM batch ORDER BY first").fetchall():
            if len(wanted := numbers[np.searchsorted(numbers, first) : np.searchsorted(numbers, last, "right")]):
                held, records = self._batch(first)
                parts.append(records if len(wanted) == len(held) else records.take(np.searchsorted(held, wanted)))
        return parts

    def add(self, ads: pd.DataFrame, records: Records) -> None:
        """`ads` has the columns of the table `ad`, but for `number`."""
        (first,) = self.database.execute("SELECT coalesce(max(last) + 1, 0) FROM batch").fetchone()
        ads = ads.assign(number=first + np.arange(len(ads)))
        insert = f"INSERT INTO ad ({', '.join(ads)}) VALUES ({', '.join('?' * ads.shape[1])})"
        self.database.executemany(insert, zip(*(column.tolist() for _, column in ads.items()), strict=True))
        for start in range(0, len(ads), BATCH_ADS):
            rows = np.arange(start, min(start + BATCH_ADS, len(ads)))
            self._put_batch(first + start, first + int(rows[-1]), first + rows, records.take(rows))

    def set_column(self, column: str, numbers: np.ndarray, values: np.ndarray) -> None:
        changes = zip(values.tolist(), numbers.tolist(), strict=True)
        self.database.executemany(f"UPDATE ad SET {column} = ? WHERE number = ?", changes)

    def weights(self) -> tuple[int, Weights | None]:
        """The weights, after the number of ads that they were learned from."""
        if not (found := self.database.execute("SELECT ads, learned FROM weights").fetchone()):
            return 0, None
        learned = json.loads(found[1])
        return found[0], Weights(learned.pop("names"), **{name: np.array(array) for name, array in learned.items()})

    def set_weights(self, ads: int, weights: Weights) -> None:
        self.database.execute("DELETE FROM weights")
        learned = json.dumps(asdict(weights), default=np.ndarray.tolist)
        self.database.execute("INSERT INTO weights VALUES (?, ?)", (ads, learned))

    def is_erased(self, listing_ids: pd.Series) -> np.ndarray:
        markers = {marker for (marker,) in self.database.execute("SELECT id_digest FROM erased")}
        if not markers:
            return np.zeros(len(listing_ids), bool)
        return np.array([digest_of(name.encode()) in markers for name in listing_ids.tolist()], bool)

    def erase(self, listing_id: str) -> list[str] | None:
        """Leave only a marker of every ad with this id, and give the digests of their texts and photos.

        None if the store held only reviews of it, and so does not know its content.
        """
        ads = self.ads("number, listing, digests", "listing_id = ?", listing_id)
        was_reviewed = self._erase_reviews(listing_id)
        if not was_reviewed and ads.empty and not self.is_erased(pd.Series([listing_id]))[0]:
            raise InputError(f"{self.path}: it holds no listing {listing_id!r}")
        for number, listing, _ in ads.itertuples(index=False):
            query = "SELECT first, last FROM batch WHERE ? BETWEEN first AND last"
            first, last = self.database.execute(query, (number,)).fetchone()
            held, records = self._batch(first)
            self._put_batch(first, last, held[held != number], records.take(np.flatnonzero(held != number)))
            self.database.execute("DELETE FROM decision WHERE ? IN (one, other)", (listing,))
        for table in ("ad", "prediction"):
            self.database.execute(f"DELETE FROM {table} WHERE listing_id = ?", (listing_id,))
        self.database.execute("INSERT OR IGNORE INTO erased VALUES (?)", (digest_of(listing_id.encode()),))
        found = sorted({digest for digests in ads["digests"] for digest in digests.split()})
        return None if ads.empty and was_reviewed else found

    def _erase_reviews(self, listing_id: str) -> bool:
        """Its trail, under any id that it has had, and what other homes' trails say of it. True if there was any."""
        own = """SELECT number FROM reviewed
                 WHERE listing_id = :id OR marks IN (SELECT marks FROM reviewed WHERE listing_id = :id AND travels)"""
        statements = (
            # Another home's logged inputs quote the comparables that were struck or added.
            """UPDATE prediction SET inputs = NULL WHERE instr(inputs, :id) AND listing_id IN
               (SELECT listing_id FROM reviewed JOIN correction ON ad = reviewed.number WHERE other_id = :id)""",
            f"DELETE FROM correction WHERE other_id = :id OR ad IN ({own}) OR other IN ({own})",
            f"DELETE FROM reviewed WHERE number IN ({own})",
        )
        return sum(self.database.execute(statement, {"id": listing_id}).rowcount for statement in statements) > 0

    def _batch(self, first: int) -> tuple[np.ndarray, Records]:
        query = "SELECT fields, arrays FROM batch WHERE first = ?"
        packed_fields, packed_arrays = self.database.execute(query, (first,)).fetchone()
        try:
            table, arrays = pd.read_parquet(io.BytesIO(packed_fields)), load(packed_arrays)
        except Exception as error:
            raise InputError(f"{self.path}: the store is damaged: {error}") from error
        photos = Photos(*(arrays[field.name] for field in fields(Photos)))
        return arrays["numbers"], Records(table.drop(columns="words"), table[["words"]], arrays["phrases"], photos)

    def _put_batch(self, first: int, last: int, numbers: np.ndarray, records: Records) -> None:
        table = records.fields.dropna(axis=1, how="all").join(records.addresses)
        arrays = vars(records.photos) | {"numbers": numbers, "phrases": records.phrases}
        packed = table.to_parquet(), save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        self.database.execute("INSERT OR REPLACE INTO batch VALUES (?, ?, ?, ?)", (first, last, *packed))

    def _check_format(self) -> None:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = self.database.execute(query).fetchone()
        if (application, tables) == (0, 0):
            version = 0
        elif application != APPLICATION_ID:
            raise InputError(f"{self.path}: a database, but not a store of ads")
        elif not 1 <= version <= FORMAT_VERSION:
            raise InputError(f"{self.path}: a store of format {version}; this release reads up to {FORMAT_VERSION}")
        if version < FORMAT_VERSION:
            for statement in (statement for step in STEPS[version:] for statement in step):
                self.database.execute(statement)
            self.database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            self.database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _explained(self, error: sqlite3.Error) -> MavmError:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            return MavmError(f"{self.path}: another run has been using the store for {WAIT_SECONDS} s")
        return InputError(f"{self.path}: can't use it as a store: {error}")
