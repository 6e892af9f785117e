"""The evidence table, which holds every claim about a listing, and the column that carries an appraiser's claims."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.frames import TEXT, table_from

Origin = Literal["field", "rule", "ner", "photo", "proxy", "appraiser"]


class Claim(NamedTuple):
    """One row of the evidence table."""

    row: int  # the listing's position in its table, as ids can repeat
    field: str
    value: float | bool | str
    confidence: float
    origin: Origin
    column: str | None = None  # the cell that `start` and `end` point into
    start: int | None = None
    end: int | None = None
    words: str | None = None
    photo: str | None = None


_DTYPES = {
    "row": "int64",
    "field": TEXT,
    "value": "object",
    "confidence": "float64",
    "origin": TEXT,
    "column": TEXT,
    "start": pd.Int64Dtype(),
    "end": pd.Int64Dtype(),
    "words": TEXT,
    "photo": TEXT,
}


def evidence_table(claims: Iterable[Claim] = ()) -> pd.DataFrame:
    columns = list(zip(*claims, strict=True))
    return _table(dict(zip(Claim._fields, columns, strict=True))) if columns else _EMPTY.copy(deep=False)


def evidence_of(**columns: Any) -> pd.DataFrame:
    """The same from whole columns. Those that are left out are empty."""
    nowhere = np.full(len(columns["row"]), -1)
    return _table(
        {name: columns[name] if name in columns else _BLANKS[name].take(nowhere, allow_fill=True) for name in _DTYPES}
    )


def _table(columns: dict[str, Any]) -> pd.DataFrame:
    typed = {name: pd.array(columns[name], dtype=kind, copy=False) for name, kind in _DTYPES.items()}
    return table_from(
        typed | {name: np.asarray(typed[name]) for name in ("row", "value", "confidence")}, len(typed["row"])
    )


_EMPTY = _table(dict.fromkeys(_DTYPES, ()))
_BLANKS = {name: column.array for name, column in _EMPTY.items()}


def carried(listings: pd.DataFrame) -> dict[int, dict[str, Any]]:
    """What is said of each row that anything is said of."""
    if schema.CORRECTED not in listings:
        return {}
    cells = listings[schema.CORRECTED]
    rows = np.flatnonzero(cells.notna())
    return {row: _said(row, cell) for row, cell in zip(rows.tolist(), cells.iloc[rows].tolist(), strict=True)}


def _said(row: int, cell: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(said := json.loads(cell), dict):
            return said
    raise InputError(f"row {row + 1}: the column `{schema.CORRECTED}` is reserved for corrections; rename yours")
