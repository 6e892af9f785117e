"""JSON, JSON Lines and Kyero's XML feeds, as a table. Nested objects become columns such as `location.lat`."""

import json
from collections.abc import Iterator
from itertools import chain, count
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, ParseError

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import is_number_list, text_of
from multimodal_avm.ingest.delimited import in_whole_rows
from multimodal_avm.ingest.headers import candidates, key_of
from multimodal_avm.ingest.layout import MAX_COLUMNS, NOTE
from multimodal_avm.reasons import because, packed

MAX_DEPTH = 20

# The agency's contact details are never read.
_KYERO_FIELDS = {
    "listing_id": "id",
    "date": "date",
    "currency": "currency",
    "deal": "price_freq",
    "area_m2": "surface_area/built",
    "lot_m2": "surface_area/plot",
    "bedrooms": "beds",
    "bathrooms": "baths",
    "lat": "location/latitude",
    "lon": "location/longitude",
    "postcode": "postcode",
    "district": "town",
    "partial_ownership": "part_ownership",
    "province": "province",
    "location_detail": "location_detail",
    "pool": "pool",
    "leasehold": "leasehold",
    "new_build": "new_build",
}
# A feed gives each text in many languages, most of them translated; we take one that we read well.
_LANGUAGES = ("en", "es", "fr", "pt", "el")
_NO_RATING = "X"


def read_json(blocks: Iterator[bytes]) -> Iterator[pd.DataFrame]:
    content = b"".join(blocks)
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and content.lstrip().startswith(b"{"):
            return read_json_lines(iter([content]))
        raise InputError(f"not JSON: {error}") from error
    except (RecursionError, ValueError) as error:
        raise InputError("the JSON is nested too deeply, or has a number of thousands of digits") from error
    return iter([table_of([row_of(item, "item", number) for number, item in enumerate(_ads_in(document), 1)])])


def read_json_lines(blocks: Iterator[bytes]) -> Iterator[pd.DataFrame]:
    """A later piece has the columns of the earlier ones, and then any new."""
    first, numbers = next(blocks), count(1)
    if first.lstrip().startswith(b"["):
        return read_json(chain([first], blocks))
    spellings: dict[str, str] = {}

    def read(content: bytes, _: bool) -> tuple[pd.DataFrame, int]:
        rows = []
        for line, number in zip(map(bytes.decode, content.splitlines()), numbers, strict=False):
            try:
                rows += [] if NOTE.match(line) else [row_of(json.loads(line), "line", number)]
            except (ValueError, RecursionError):
                rows.append({schema.REJECTED: packed(because("not_json", number=number))})
        return table_of(rows, spellings), len(content)

    return in_whole_rows(chain([first], blocks), read)


def table_of(rows: list[dict[str, Any]], spellings: dict[str, str] | None = None) -> pd.DataFrame:
    """Keys that differ only in spelling share a column. `spellings` carries the columns from call to call."""
    spellings = {} if spellings is None else spellings
    names = {key: spellings.setdefault(key_of(key), key) for key in {key: None for row in rows for key in row}}
    if len(spellings) > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} different keys")
    if any(key != name for key, name in names.items()):
        rows = [{names[key]: value for key, value in row.items()} for row in rows]
    return pd.DataFrame(rows, columns=list(spellings.values()), dtype=object)


def _ads_in(document: Any, depth: int = 0) -> list[Any]:
    """The list of ads in a document such as `{"data": {"results": [...]}}`, or the one ad that it is."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError("the JSON holds no list of ads")
    if document.get("type") == "FeatureCollection" and isinstance(document.get("features"), list):
        return [_feature(feature) for feature in document["features"]]
    if rows := _from_columns(document) or _from_ids(document):
        return rows
    inner = [
        _ads_in(value, depth + 1)
        for key, value in document.items()
        if isinstance(value, list | dict) and depth < MAX_DEPTH and "photos" not in candidates(key)
    ]
    lists = [ads for ads in inner if ads and isinstance(ads[0], dict)]
    is_an_ad = any(name in schema.NUMBERS or name == "description" for key in document for name in candidates(key))
    if lists and not (is_an_ad and _known(document) >= _known(max(lists, key=len)[0])):
        return max(lists, key=len)
    return [] if depth else [document]


def _from_columns(document: dict[str, Any]) -> list[dict[str, Any]]:
    """`{"price": [...], ...}`, or `{"price": {"0": ...}, ...}` as pandas writes by default."""
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in document.values()]
    if _known(document) < 2 or not all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        return []
    return [{key: cells[row] for key, cells in zip(document, columns, strict=True)} for row in columns[0]]


def _from_ids(document: dict[str, Any]) -> list[dict[str, Any]]:
    """`{"a1": {"price": ...}, "a2": ...}`."""
    if (
        len(document) < 2
        or not all(isinstance(ad, dict) and _known(ad) for ad in document.values())
        or _known(document)
    ):
        return []
    return [{"listing_id": key} | ad for key, ad in document.items()]


def _known(ad: dict[str, Any]) -> int:
    return sum(bool(candidates(key)) for key in ad)


def _feature(feature: Any) -> Any:
    match feature:
        case {"properties": dict(ad), "geometry": {"type": "Point", "coordinates": [lon, lat, *_]}}:
            return ad | {"lat": lat, "lon": lon}
        case {"properties": ad}:
            return ad
    return feature


def row_of(item: Any, record: str, number: int) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {schema.REJECTED: packed(because("not_an_object", record=record, number=number))}
    try:
        return dict(_flatten(item, "", 0))
    except RecursionError:
        return {schema.REJECTED: packed(because("too_deep", record=record, number=number, limit=MAX_DEPTH))}


def _flatten(item: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise RecursionError
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, text_of(value) if isinstance(value, list) and not is_number_list(value) else value


def read_kyero(file: BinaryIO) -> pd.DataFrame:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    rows = []
    try:
        for _, element in iterparse(file):
            if element.tag == "property":
                rows.append(_kyero_row(element))
                element.clear()
    except (ParseError, LookupError, ValueError) as error:
        cause = "it declares entities" if isinstance(error, DefusedXmlException) else error
        raise InputError(f"not XML that can be read: {cause}") from error
    if not rows:
        raise InputError("no <property> in it; the XML that we read is a Kyero feed")
    return pd.DataFrame(rows, dtype="str").dropna(axis=1, how="all")


def _kyero_row(ad: Element) -> dict[str, Any]:
    row = {name: _text(ad.find(place)) for name, place in _KYERO_FIELDS.items()}
    price, period = _text(ad.find("price")), (row["deal"] or "").lower()
    features = ", ".join(filter(None, map(_text, ad.findall("features/feature"))))
    rating = _text(ad.find("energy_rating/consumption"))
    return row | {
        "price": f"{price} / {period}" if price and period in ("week", "month") else price,
        "property_type": _in_one_language(ad.find("type")),
        "url": _in_one_language(ad.find("url")),
        "energy_class": None if rating == _NO_RATING else rating,
        "description": "\n".join(filter(None, (_in_one_language(ad.find("desc")), features))),
        "photos": "|".join(filter(None, map(_text, ad.findall("images/image/url")))),
    }


def _text(element: Element | None) -> str | None:
    return None if element is None else (element.text or "").strip() or None


def _in_one_language(element: Element | None) -> str | None:
    if element is None:
        return None
    return next(filter(None, map(_text, (*map(element.find, _LANGUAGES), *element, element))), None)
