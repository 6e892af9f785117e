"""Decides what each column of a table is, from its header and a sample of its cells."""

import re

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import sample_of
from multimodal_avm.ingest.conventions import Conventions
from multimodal_avm.ingest.coordinates import PAIR
from multimodal_avm.ingest.dates import read_dates
from multimodal_avm.ingest.extras import MAX_VECTOR, vector_length
from multimodal_avm.ingest.headers import candidates, key_of, unusable
from multimodal_avm.ingest.measures import floor_of
from multimodal_avm.ingest.numbers import parse_number
from multimodal_avm.ingest.prices import deal_of

_CONTACT = re.compile(r"[^@\s]{1,64}@[^@\s]{1,64}\.\w+|(?:\+|\(\d+\) ?)\d[\d ()-]{6,20}\d")
_UNNAMED = re.compile(r"(?:Unnamed: \d+)?")
# What a header names depends on its cells for these, so they choose first.
_CHOOSY = ("coordinates", "deal", "area_m2", "bedrooms")


def assign_columns(table: pd.DataFrame, config: ReadConfig, known: Conventions | None) -> Conventions:
    """Fill `columns`, `dropped` and `vectors`."""
    found = Conventions()
    headers = [header for header in table if header not in (schema.REJECTED, schema.DOUBTS)]
    ignored = {key_of(header) for header in config.ignore}
    found.dropped = {header: "`read.ignore` names it" for header in headers if key_of(header) in ignored}
    if known is None:
        _check_named(headers, config)

    def assign(names: dict[str, str]) -> None:
        by_key = {key_of(header): name for header, name in names.items()}
        for header in sorted(free(), key=lambda header: header not in names):
            name = names.get(header) or by_key.get(key_of(header))
            if name and name not in found.columns.values():
                found.columns[header] = name

    def free() -> list[str]:
        return [header for header in headers if header not in found.columns and header not in found.dropped]

    assign(config.columns)
    if known:
        assign({name: name for name in known.columns.values() if name not in known.columns})
        assign(known.columns)
        reasons = {key_of(header): why for header, why in known.dropped.items()}
        found.dropped |= {h: reasons[key_of(h)] for h in free() if key_of(h) in reasons and not candidates(h)}
    lengths = _vector_lengths(table, found, known or Conventions())
    for header in (header for header, length in lengths.items() if length > MAX_VECTOR):
        found.columns.pop(header, None)
        found.dropped[header] = f"its vectors have more than {MAX_VECTOR:,} numbers"
    offers = [
        (rank, name, header) for header in free() if header not in lengths for name, rank in candidates(header).items()
    ]
    for rank, name, header in sorted(offers, key=lambda o: (o[0] > 0, o[1] not in _CHOOSY, o[0], o[2])):
        if header not in found.columns and name not in found.columns.values():
            if name in schema.GRADED and _is_a_scale(name, _sample(table[header])):
                assign({header: f"{name}_score"})
            elif (rank == 0 and name != "coordinates") or _fits(name, _sample(table[header])):
                found.columns[header] = name
    for header in free():
        if why := _why_unusable(header, table[header].iloc[:0] if header in lengths else table[header], found):
            found.dropped[header] = why
        else:
            taken = header in schema.COLUMNS or header in found.columns.values()
            found.columns[header] = f"{header}_other" if taken else header
    found.columns = {header: found.columns[header] for header in headers if header in found.columns}
    found.vectors = {name: lengths[header] for header, name in found.columns.items() if header in lengths}
    return found


def _vector_lengths(table: pd.DataFrame, found: Conventions, known: Conventions) -> dict[str, int]:
    """By header. A column of the schema, or one that training read another way, holds no vectors."""
    lengths = {header: known.vectors[name] for header, name in found.columns.items() if name in known.vectors}
    settled = {*schema.COLUMNS, schema.REJECTED, schema.DOUBTS, "coordinates", *known.columns.values()}
    for header in table:
        if header not in found.dropped and found.columns.get(header, header) not in settled:
            length, names = vector_length(table[header]), candidates(header)
            if length and 0 not in names.values() and not (length == 2 and "coordinates" in names):
                lengths[header] = length
    return lengths


def _check_named(headers: list[str], config: ReadConfig) -> None:
    keys = {key_of(header) for header in headers}
    for header, name in config.columns.items():
        # A file to be valued has no price.
        if key_of(header) not in keys and name != "price" and name not in headers:
            raise InputError(f"`read.columns` names the header {header!r}, which is not there")


def _why_unusable(header: str, column: pd.Series, found: Conventions) -> str | None:
    if _UNNAMED.fullmatch(header):
        return "it has no header"
    why = unusable(header)
    if why == "gives the price away" and "price" not in found.columns.values():
        return "it looks like a price, but not the one to learn; if it is, name it in `read.columns`"
    if why is None and _most([bool(_CONTACT.fullmatch(cell)) for cell in sample_of(column)]):
        return "a contact"
    return why


def _sample(column: pd.Series) -> pd.Series:
    return pd.Series(sample_of(column), dtype="str")


def _most(hits: pd.Series | np.ndarray | list[bool]) -> bool:
    return len(hits) > 0 and bool(np.mean(hits) > 0.5)


def _is_a_scale(name: str, cells: pd.Series) -> bool:
    yes_or_no = name in ("renovation", "heating") and cells.isin(["0", "1"]).all()
    return _most(cells.str.fullmatch(r"\d+(?:[.,]\d+)?")) and not yes_or_no


def _fits(name: str, cells: pd.Series) -> bool:
    """Whether the cells bear out a header that is not the column's own name."""
    if name == "coordinates":
        return _most(cells.str.fullmatch(PAIR))
    if name == "deal":
        return _most([deal_of(cell) is not None for cell in cells])
    if cells.empty:
        return True
    if name == "date":
        return _most(~read_dates(cells, True).unreadable)
    if name == "floor":
        return _most([not np.isnan(floor_of(*parse_number(cell)[:2])) for cell in cells])
    if name == "year_built":
        return _most([parse_number(cell).number >= schema.POSSIBLE[name][0] for cell in cells])
    if name == "price":
        return bool(cells.str.contains(r"\d").any())
    if name in schema.NUMBERS:
        return _most(cells.str.match(r"\D{0,4}\d"))
    if name == "photos":
        return _most(cells.str.contains(r"/|\.[A-Za-z]"))
    return name not in schema.PROSE or not _most(cells.str.fullmatch(r"[\d.,]+"))
