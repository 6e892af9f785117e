"""Reads callers' ads into the listing table, each as if it had come alone.

A file's cells settle one another's decimal marks, date orders and headers. Here a neighbour may be anybody's, so an
ad that leaves something to settle is a source of its own. The others are parsed together, which is many times quicker.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.avm import AVM
from multimodal_avm.errors import InputError
from multimodal_avm.frames import table_from, text_array
from multimodal_avm.ingest.conventions import ListingTable, Origin, conventions_of
from multimodal_avm.ingest.headers import candidates, key_of
from multimodal_avm.ingest.layout import MAX_COLUMNS
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.records import row_of, table_of
from multimodal_avm.reasons import because, packed, unpacked
from multimodal_avm.web.service.bodies import Ad

MAX_KEY = 200


@dataclass
class ParsedAds:
    listings: pd.DataFrame
    ignored: list[list[str]]  # of each ad, the keys that the model has no use for


@dataclass
class RequestParser:
    model: AVM

    def read(self, ads: list[Ad], uploads: list[list[str]] | None) -> ParsedAds:
        """`uploads` are the paths of each ad's saved photos, or None if photos are not wanted."""
        rows, ignored = map(list, zip(*(self._row(ad.fields) for ad in ads), strict=True))
        parts, places = [], []
        for positions, table in self._sources(rows):
            part, unused = self._parse(table, uploads is not None)
            parts.append(part)
            places += positions
            for position in positions:
                ignored[position] += [key for key in unused if key in rows[position]]
        listings = parts[0]
        if len(parts) > 1:
            listings = pd.concat(parts, ignore_index=True).take(np.argsort(places)).reset_index(drop=True)
            for name in filter(listings.__contains__, self.model.pipeline.conventions.vectors):
                listings[name] = listings[name].where(listings[name].notna(), None)
        if uploads is not None and ("photos" in listings or any(uploads)):
            _put_photos(listings, uploads)
        return ParsedAds(listings, ignored)

    def as_parsed(self, listings: pd.DataFrame) -> pd.DataFrame:
        """Marked so that the AVM's own methods take it as it is."""
        return ListingTable.of(listings, Origin(replace(self.model.pipeline.conventions, from_price=[])))

    def has_price(self, ad: Ad) -> bool:
        return any(cell is not None and self._may_be(key, "price") for key, cell in ad.fields.items())

    def _may_be(self, key: str, name: str) -> bool:
        return self._names.get(key) == name or (len(key) <= MAX_KEY and name in candidates(key))

    @cached_property
    def _names(self) -> dict[str, str]:
        """The column that each key surely means."""
        known = self.model.pipeline.conventions
        own = {name: name for name in (*schema.COLUMNS, *known.columns.values(), *known.numeric)}
        names = own | known.columns | self.model.settings.read.columns
        return {key: name for key, name in names.items() if name != schema.CORRECTED}

    @cached_property
    def _spellings(self) -> set[str]:
        return {key_of(key) for key in self._names}

    @cached_property
    def _columns(self) -> set[str]:
        return {*self._names.values(), schema.REJECTED, schema.DOUBTS}

    def _row(self, fields: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The cells that could mean something to the model, and the other keys."""
        row = row_of(fields, "item", 1)
        if schema.REJECTED in row and schema.REJECTED not in fields:
            return row, []
        if len(row) > MAX_COLUMNS:
            return {schema.REJECTED: packed(because("too_many_keys", limit=MAX_COLUMNS))}, []
        kept = {key: cell for key, cell in row.items() if key in self._names or self._may_mean_something(key)}
        return kept, [key[:MAX_KEY] for key in row if key not in kept]

    def _may_mean_something(self, key: str) -> bool:
        if len(key) > MAX_KEY or key in (schema.REJECTED, schema.DOUBTS) or not key.isprintable():
            return False
        return key_of(key) in self._spellings or bool(candidates(key))

    def _parser(self) -> ListingParser:
        return ListingParser(self.model.settings, self.model.pipeline.conventions)

    def _sources(self, rows: list[dict[str, Any]]) -> Iterator[tuple[list[int], pd.DataFrame]]:
        """The positions and the table of each set of ads that one fitting serves."""
        by_keys = defaultdict(list)
        for position, row in enumerate(rows):
            # Training's own headers mean the same whichever of them an ad leaves out.
            others = frozenset(row.keys() - self.model.pipeline.conventions.columns.keys())
            by_keys[others if self._has_sure_keys(row) else position].append(position)
        for positions in by_keys.values():
            table = self._table(rows, positions)
            if len(positions) == 1 or not (is_alone := self._parser().ambiguous_rows(table)).any():
                yield positions, table
                continue
            together = np.compress(~is_alone, positions).tolist()
            for some in filter(None, [together, *np.compress(is_alone, positions)[:, None].tolist()]):
                yield some, self._table(rows, some)

    def _has_sure_keys(self, row: dict[str, Any]) -> bool:
        """Whether each means one column of its own, whatever its cell holds."""
        names = {self._names.get(key) for key in row}
        return len(names) == len(row) and not names & {None, "coordinates"}

    def _table(self, rows: list[dict[str, Any]], positions: list[int]) -> pd.DataFrame:
        """JSON's numbers are kept as numbers: spelling them out and reading them again is slow."""
        table = table_of([rows[position] for position in positions])
        numeric = {*schema.NUMBERS, *self.model.pipeline.conventions.numeric}
        columns = dict(zip(table.columns.tolist(), table.to_numpy(object).T, strict=True))
        for key, cells in columns.items():
            if self._names.get(key) in numeric and all(
                type(cell) in (int, float) and abs(cell) < 1e15 for cell in cells
            ):
                columns[key] = cells.astype(float)
        return table_from(columns, len(table))

    def _parse(self, table: pd.DataFrame, wants_photos: bool) -> tuple[pd.DataFrame, list[str]]:
        try:
            listings = self._parser().fit_transform(table)
        except InputError as error:
            ids = table[[key for key in table if self._may_be(key, "listing_id")]]
            cause = str(error).removeprefix("the listings: ").replace(", row 1:", ":")
            listings = self._parser().fit_transform(ids.assign(**{schema.REJECTED: cause}))
        found = conventions_of(listings)
        unwanted = [
            name
            for name in listings.columns.tolist()
            if name not in self._columns or (name == "photos" and not wants_photos)
        ]
        unused = [*found.dropped, *(key for key, name in found.columns.items() if name in unwanted)]
        return listings.drop(columns=unwanted) if unwanted else listings, unused


def _put_photos(listings: pd.DataFrame, uploads: list[list[str]]) -> None:
    """Whatever header led to `photos`, what a caller wrote there is replaced before anything could open it."""
    named = [isinstance(cell, list) and bool(cell) for cell in listings.get("photos", [None] * len(uploads))]
    listings["photos"] = pd.Series(uploads, dtype=object)
    doubts = [
        packed(*unpacked(doubt), because("not_uploaded", "photos")) if names_some and not paths else doubt
        for doubt, names_some, paths in zip(listings[schema.DOUBTS].tolist(), named, uploads, strict=True)
    ]
    listings[schema.DOUBTS] = text_array(doubts)


def save_uploads(ads: list[Ad], folder: Path) -> list[list[str]]:
    """Under names of our own."""
    uploads = [[folder / f"{row}-{n:04}" for n in range(len(ad.photos))] for row, ad in enumerate(ads)]
    for ad, paths in zip(ads, uploads, strict=True):
        for (_, content), path in zip(ad.photos, paths, strict=True):
            path.write_bytes(content)
    return [list(map(str, paths)) for paths in uploads]
