"""Finds the table among a sheet's rows: past titles and notes above it, without empty, repeated or total rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import as_text, fold, text_of
from multimodal_avm.ingest.headers import candidates, key_of
from multimodal_avm.ingest.units import AREA_UNIT, CURRENCY

MAX_COLUMNS = 2000
HEAD_ROWS = 50

_BLANK = r"[\s\x1a]*|[-=_*]{3,}"
_TOTAL = re.compile(r"(?:(?:grand |sub)?totale?s?|sum|average|συνολο|συνολα|итого|всего)\W*")
_NUMBER = re.compile(r"\W*\d[\d\W]*")


def find_header(rows: Sequence[Sequence[Any]]) -> tuple[int, int]:
    """The header's position among a table's first rows, and how many of its names we recognise."""
    texts = [[text for cell in row[: MAX_COLUMNS + 1] if (text := (text_of(cell) or "").strip())] for row in rows]
    widths = sorted(len(row) for row in texts if row)
    if not widths:
        return 0, 0
    wide = [position for position, row in enumerate(texts) if 2 * len(row) > widths[len(widths) // 2]]
    best, most = wide[0], _recognised(texts[wide[0]])
    for position, row in enumerate(texts):
        if most >= 3 and position > best + 1:
            break
        count = 0 if any(_NUMBER.fullmatch(cell) for cell in row[:3]) else _recognised(row)
        if count > most and (count > 1 or len(row) > len(texts[best]) or position < best or widths[-1] == 1):
            best, most = position, count
    return best, most


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """The table with one distinct name a column, and only the rows that are ads."""
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} columns")
    headers = [" ".join((text_of(header) or "").replace("\ufeff", "").split()) for header in table.columns]
    table = table.set_axis(range(len(headers)), axis=1).reset_index(drop=True)
    kept = ~_rows_that(table, lambda _, cells: cells.str.fullmatch(_BLANK) | cells.isna())
    kept &= ~_rows_that(table, lambda n, cells: cells.fillna("").str.strip() == _repeated(headers[n])) | (
        len(headers) < 2
    )
    positions = np.flatnonzero(kept)
    if len(positions) > 1 and _is_units(first := _texts(table, positions[0], headers)):
        headers = [f"{header} ({first[n].strip('()[]')})" if first[n] else header for n, header in enumerate(headers)]
        kept[positions[0]] = False
    if len(positions) > 1 and _TOTAL.fullmatch(fold(next(filter(None, _texts(table, positions[-1], headers)), ""))):
        kept[positions[-1]] = False
    return _named(table if kept.all() else table[kept].reset_index(drop=True), headers)


def _recognised(row: list[str]) -> int:
    return len({next(iter(found)) for cell in row if (found := candidates(cell))})


def _repeated(header: str) -> str:
    return "" if header == schema.REJECTED else header


def _rows_that(table: pd.DataFrame, test: Any) -> np.ndarray:
    """Rows whose every cell passes. The first column rules out nearly all, so the rest cost little."""
    rows = np.arange(len(table))
    for position in sorted(table.columns, key=lambda n: table[n].dtype != "str"):
        column = table[position] if len(rows) == len(table) else table[position].iloc[rows]
        rows = rows[test(position, as_text(column)).to_numpy(bool)]
        if not len(rows):
            break
    return np.isin(np.arange(len(table)), rows)


def _texts(table: pd.DataFrame, row: int, headers: list[str]) -> list[str]:
    cells = zip(table.iloc[row], headers, strict=True)
    return ["" if header == schema.REJECTED else (text_of(cell) or "").strip() for cell, header in cells]


def _is_units(row: list[str]) -> bool:
    said = [fold(cell) for cell in row if cell]
    units = [
        cell for cell in said if AREA_UNIT.fullmatch(cell.strip("()[].")) or CURRENCY.fullmatch(cell.strip("()[]"))
    ]
    others = [cell for cell in said if cell not in units]
    if said and all(re.fullmatch(r"[(\[]\D*[)\]]", cell) for cell in others):
        return True
    return bool(units) and not any(re.search(r"\d", cell) or len(cell) > 10 for cell in others)


def _named(table: pd.DataFrame, headers: list[str]) -> pd.DataFrame:
    names: dict[int, str] = {}
    firsts: dict[str, int] = {}
    seen: Counter[str] = Counter()
    for position, header in enumerate(headers):
        first = firsts.setdefault(key_of(header) if 0 in candidates(header).values() else header, position)
        if header and first != position and as_text(table[position]).equals(as_text(table[first])):
            continue
        if first != position and 0 in candidates(header).values():
            raise InputError(f"columns {first + 1} and {position + 1} are both {header!r}, and differ; rename one")
        seen[header] += 1
        names[position] = f"Unnamed: {position}" if not header else header + f" ({seen[header]})" * (seen[header] > 1)
    return table[list(names)].set_axis(list(names.values()), axis=1)
