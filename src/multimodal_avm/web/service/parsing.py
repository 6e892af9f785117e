"""From a request's body, which is JSON or a form with the same JSON and photos, to ads and the listing table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from multimodal_avm import schema
from multimodal_avm.avm import AVM
from multimodal_avm.frames import table_from, text_array
from multimodal_avm.ingest.cells import quoted
from multimodal_avm.ingest.conventions import ListingTable, Origin, concat_listings, conventions_of
from multimodal_avm.ingest.headers import candidates, key_of
from multimodal_avm.ingest.layout import MAX_COLUMNS
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.records import row_of, table_of
from multimodal_avm.ingest.rows import AmbiguousCellError
from multimodal_avm.reasons import because, packed, unpacked

MAX_JSON = 16 * 2**20  # parsed, it can take twenty times as much
MAX_PARTS = 5000
MAX_KEY = 200

Uploads = dict[str, str]  # where each of an ad's photos is saved -> the name that its caller gave it


@dataclass
class Ad:
    fields: dict[str, Any]
    photos: list[tuple[str, bytes]] = field(default_factory=list)  # each one's file name, and its content


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def read_ads(request: Request, max_batch: int) -> tuple[list[Ad], bool]:
    """The ads, and whether they came as a list."""
    if not is_form(request):
        content = bytearray()
        async for chunk in request.stream():
            content += chunk
            _check_size(len(content))
        return _ads_in(content, max_batch)
    try:
        form = await request.form(max_files=MAX_PARTS, max_fields=MAX_PARTS, max_part_size=MAX_JSON)
    except HTTPException as error:
        too_large = error.status_code == 413 or "maximum size" in error.detail
        raise HTTPException(413 if too_large else 422, error.detail) from error
    except ValueError as error:
        raise HTTPException(422, "the form can't be read") from error
    try:
        return await _ads_in_form(form, max_batch)
    finally:
        await form.close()


async def _ads_in_form(form: FormData, max_batch: int) -> tuple[list[Ad], bool]:
    parts = [(name, part) for name, part in form.multi_items() if name in ("ad", "ads")]
    if len(parts) != 1:
        raise HTTPException(422, "a form needs one part of JSON: `ad`, or `ads` for a list")
    [(kind, part)] = parts
    content = part if isinstance(part, str) else await part.read()
    _check_size(len(content))
    ads, is_list = _ads_in(content, max_batch)
    if is_list != (kind == "ads"):
        raise HTTPException(422, "the part `ad` holds one ad, and `ads` a list")
    expected = f"`photos.0` to `photos.{len(ads) - 1}`, by the ad's place in the list" if is_list else "`photos`"
    for name, part in form.multi_items():
        named = re.fullmatch(r"photos\.(\d{1,6})" if is_list else "photos", name)
        if name == kind or (isinstance(part, str) and not name.startswith("photos")):
            continue
        if not named or (position := int(named[1]) if is_list else 0) >= len(ads):
            raise HTTPException(422, f"the part {quoted(name)} is no ad's photo; name photos' parts {expected}")
        if not isinstance(part, UploadFile):
            raise HTTPException(422, f"the part `{name}` must be a file: the service opens no path or URL")
        photos = ads[position].photos
        photos.append((part.filename or f"photo {len(photos) + 1}", await part.read()))
    return ads, is_list


def _ads_in(content: str | bytes | bytearray, max_batch: int) -> tuple[list[Ad], bool]:
    try:
        document = json.loads(content)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise HTTPException(422, f"not JSON: {error}") from error
    except (RecursionError, ValueError) as error:
        raise HTTPException(422, "the JSON is nested too deeply, or has a number of thousands of digits") from error
    items = document if (is_list := isinstance(document, list)) else [document]
    if len(items) > max_batch:
        raise HTTPException(422, f"{len(items):,} ads are more than the {max_batch:,} that a request may hold")
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            place = f"item {number}" if is_list else "the JSON"
            raise HTTPException(422, f"{place} is not an object, as an ad must be")
    return [Ad(item) for item in items], is_list


def _check_size(size: int) -> None:
    if size > MAX_JSON:
        raise HTTPException(413, f"the JSON is larger than {MAX_JSON:,} bytes")


class RequestParser:
    """Reads each ad as if it had come alone.

    A file's cells settle one another's decimal marks, date orders and headers. Here a neighbour may be anybody's, so
    an ad that leaves something to settle is a source of its own. The others are parsed together, many times quicker.
    """

    def __init__(self, model: AVM) -> None:
        self._known = known = model.pipeline.conventions
        self._new_parser = partial(ListingParser, model.settings, known)
        own = {name: name for name in (*schema.COLUMNS, *known.columns.values(), *known.numeric)}
        names = own | known.parts | known.columns | model.settings.read.columns
        # The column that each key surely means.
        self._names = {key: name for key, name in names.items() if name != schema.CORRECTED}
        self._spellings = set(map(key_of, self._names))
        self._columns = {*self._names.values(), schema.REJECTED, schema.DOUBTS}

    def read(self, ads: list[Ad], uploads: list[Uploads] | None) -> tuple[pd.DataFrame, list[list[str]]]:
        """The listings, and each ad's keys that the model has no use for. Without `uploads`, photos are not wanted."""
        rows, ignored = map(list, zip(*(self._row(ad.fields) for ad in ads), strict=True))
        parts, places = [], []
        for positions, table in self._sources(rows):
            part, unused = self._parse(table, uploads is not None)
            parts.append(part)
            places += positions
            for position in positions:
                ignored[position] += [key for key in unused if key in rows[position]]
        listings = concat_listings(parts).take(np.argsort(places)).reset_index(drop=True) if parts[1:] else parts[0]
        if uploads is not None and ("photos" in listings or any(uploads)):
            _put_photos(listings, uploads)
        return listings, ignored

    def as_parsed(self, listings: pd.DataFrame) -> pd.DataFrame:
        """Marked so that the AVM's own methods take it as it is."""
        return ListingTable.of(listings, Origin(replace(self._known, from_price=[])))

    def has_price(self, ad: Ad) -> bool:
        return any(cell is not None and self._may_be(key, "price") for key, cell in ad.fields.items())

    def _may_be(self, key: str, name: str) -> bool:
        return self._names.get(key) == name or (len(key) <= MAX_KEY and name in candidates(key))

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

    def _sources(self, rows: list[dict[str, Any]]) -> Iterator[tuple[list[int], pd.DataFrame]]:
        """The positions and the table of each set of ads that one fitting serves."""
        by_keys = defaultdict(list)
        for position, row in enumerate(rows):
            # Training's own headers mean the same whichever of them an ad leaves out.
            others = frozenset(row.keys() - self._known.columns.keys())
            by_keys[others if self._has_sure_keys(row) else position].append(position)
        for positions in by_keys.values():
            table = self._table(rows, positions)
            if len(positions) == 1 or not (is_alone := self._new_parser().ambiguous_rows(table)).any():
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
        numeric = {*schema.NUMBERS, *self._known.numeric}
        columns = dict(zip(table.columns.tolist(), table.to_numpy(object).T, strict=True))
        for key, cells in columns.items():
            is_exact = (type(cell) in (int, float) and abs(cell) < 1e15 for cell in cells)
            if self._names.get(key) in numeric and all(is_exact):
                columns[key] = cells.astype(float)
        return table_from(columns, len(table))

    def _parse(self, table: pd.DataFrame, wants_photos: bool) -> tuple[pd.DataFrame, list[str]]:
        try:
            listings = self._new_parser().fit_transform(table)
        except AmbiguousCellError as error:
            ids = table[[key for key in table if self._may_be(key, "listing_id")]]
            listings = self._new_parser().fit_transform(ids.assign(**{schema.REJECTED: packed(error.reason)}))
        found = conventions_of(listings)
        wanted = self._columns if wants_photos else self._columns - {"photos"}
        unwanted = [name for name in listings.columns.tolist() if name not in wanted]
        unused = [*found.dropped, *(key for key, name in found.columns.items() if name in unwanted)]
        return listings.drop(columns=unwanted) if unwanted else listings, unused


def _put_photos(listings: pd.DataFrame, uploads: list[Uploads]) -> None:
    """Whatever header led to `photos`, what a caller wrote there is replaced before anything could open it."""
    named = list(map(bool, listings.get("photos", [None] * len(uploads))))
    listings["photos"] = pd.Series(map(list, uploads), dtype=object)
    doubts = [
        packed(*unpacked(doubt), because("not_uploaded", "photos")) if names_some and not paths else doubt
        for doubt, names_some, paths in zip(listings[schema.DOUBTS].tolist(), named, uploads, strict=True)
    ]
    listings[schema.DOUBTS] = text_array(doubts)
