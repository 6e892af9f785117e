"""A scrape's folder: what each page gave and when, kept as it arrives so that a run can stop and resume."""

import datetime as dt
import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.tables import LISTINGS, PAGES
from multimodal_avm.ingest.write import write_table

FORMAT = 1
PROVENANCE = "provenance.csv"

_TABLES = f"""
PRAGMA secure_delete = ON; PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS page (url_hash TEXT PRIMARY KEY, listing_id TEXT, cells TEXT, parser_version TEXT,
    first_seen TEXT, fetched_at TEXT, etag TEXT, modified TEXT, lastmod TEXT, done INTEGER);
CREATE TABLE IF NOT EXISTS erased (digest TEXT PRIMARY KEY);
"""
# These hold no prose, and would be harmed by taking a long number or an address for a contact.
_VERBATIM = ("listing_id", "url", "photos", "date", "postcode", "lat", "lon")


class Validators(NamedTuple):
    """What tells whether a page has changed: HTTP's two cache validators, and the sitemap's date."""

    etag: str | None = None
    modified: str | None = None
    lastmod: str | None = None


class PageStore:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self.database = folder, database

    def is_settled(self, url: str, parser_version: str) -> bool:
        """Whether the page was erased, or was already read by a run that has not finished."""
        done = "SELECT 1 FROM page WHERE url_hash = ? AND parser_version = ? AND done"
        return self._is_erased(_hash(url)) or bool(self.database.execute(done, (_hash(url), parser_version)).fetchone())

    def validators(self, url: str, parser_version: str) -> Validators:
        query = "SELECT etag, modified, lastmod FROM page WHERE url_hash = ? AND parser_version = ?"
        return Validators(*self.database.execute(query, (_hash(url), parser_version)).fetchone() or ())

    def keep(
        self, url: str, cells: dict[str, str], parser_version: str, validators: Validators, redact: Callable[[str], str]
    ) -> None:
        listing_id = cells.get("listing_id") or _hash(url)[:16]
        if self._is_erased(_hash(url)) or self._is_erased(_hash(listing_id)):
            return
        safe = {name: cell if _is_verbatim(name, cell) else redact(cell) for name, cell in cells.items()}
        now = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
        with self.database:
            self.database.execute(
                "INSERT OR REPLACE INTO page VALUES "
                "(?1, ?2, ?3, ?4, coalesce((SELECT first_seen FROM page WHERE url_hash = ?1), ?5), ?5, ?6, ?7, ?8, 1)",
                (_hash(url), listing_id, json.dumps(safe), parser_version, now, *validators),
            )

    def confirm(self, url: str, lastmod: str | None) -> None:
        with self.database:
            self.database.execute("UPDATE page SET done = 1, lastmod = ? WHERE url_hash = ?", (lastmod, _hash(url)))

    def finish_run(self) -> None:
        with self.database:
            self.database.execute("UPDATE page SET done = 0")

    def erase(self, listing_id: str) -> int:
        """Leave only digests, by which it is never collected again."""
        with self.database:
            query = "DELETE FROM page WHERE listing_id = ? RETURNING url_hash"
            pages = self.database.execute(query, (listing_id,)).fetchall()
            marks = [*pages, (_hash(listing_id),)] if pages else []
            self.database.executemany("INSERT OR IGNORE INTO erased VALUES (?)", marks)
        return len(pages)

    def export(self, config: Config) -> int:
        """Write every ad collected so far, and count them."""
        pages = pd.read_sql("SELECT * FROM page ORDER BY listing_id, url_hash", self.database)
        rows = [
            {"date": seen} | json.loads(cells) | {"listing_id": listing_id}
            for listing_id, seen, cells in pages[["listing_id", "first_seen", "cells"]].itertuples(index=False)
        ]
        table = pd.DataFrame(rows, columns=None if rows else ["listing_id"], dtype="str")
        listings = ListingParser(config, path=str(self.folder / PAGES)).fit_transform(table)
        silent = [kind for kind in (schema.REJECTED, schema.DOUBTS) if (listings[kind] == "").all()]
        write_table(listings.drop(columns=silent), self.folder / LISTINGS)
        write_table(
            pages[["listing_id", "url_hash", "first_seen", "fetched_at", "parser_version"]], self.folder / PROVENANCE
        )
        return len(listings)

    def _is_erased(self, digest: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM erased WHERE digest = ?", (digest,)).fetchone())


@contextmanager
def open_page_store(folder: Path) -> Iterator[PageStore]:
    if folder.is_file() or ((folder / LISTINGS).exists() and not (folder / PAGES).exists()):
        raise InputError(f"{folder}: it is not a scrape's folder, and a file there would be lost")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0), closing(sqlite3.connect(folder / PAGES)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{folder / PAGES}: written by a newer version")
            database.executescript(_TABLES)
            yield PageStore(folder, database)
    except Timeout as error:
        raise InputError(f"{folder}: another scrape is writing there") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{folder / PAGES}: {error}") from error


def _is_verbatim(name: str, cell: str) -> bool:
    return name in _VERBATIM or (name in schema.NUMBERS and bool(re.fullmatch(r"\D{0,4}[\d\s.,]+\D{0,4}", cell)))


def _hash(text: str) -> str:
    return digest_of(text.encode(errors="replace"))
