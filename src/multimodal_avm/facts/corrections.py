"""An appraiser's word on some ads. It travels in one column, and the ads' own cells stay as they are.

Were a cell overwritten, a model would no longer know the ad for one of its training homes, and would show it its price.
"""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.evidence import Claim, carried, evidence_table
from multimodal_avm.facts.resolve import resolve
from multimodal_avm.reasons import packed, unpacked

Value = float | bool | str | None
LISTS = (schema.STRUCK, schema.ADDED, schema.SAME, schema.APART)
RANGES = schema.POSSIBLE | {"lat": (-90, 90), "lon": (-180, 180)}
CHOICES = schema.CHOICE_FACTS | {"energy_class": (*schema.LATIN_ENERGY_SCALE, *schema.GREEK_ENERGY_SCALE)}

_FIXED = {*schema.COLUMNS, schema.REJECTED, schema.DOUBTS} - {*schema.FACTS, *schema.PLACE}


def with_corrections(listings: pd.DataFrame, corrections: pd.DataFrame) -> pd.DataFrame:
    """A copy that carries `corrections` (row, field, value) on top of those it has. A value of None rejects the fact.

    A field is a fact, a column of the place, or one of the file's own columns.
    """
    if corrections.empty:
        return listings
    said = carried(listings)
    for row, field, value in corrections[["row", "field", "value"]].itertuples(index=False):
        if not 0 <= row < len(listings):
            raise InputError(f"a correction names row {row + 1}, and there are {len(listings)}")
        said.setdefault(row, {})[field] = value if field in LISTS else checked(field, value)
    cells = np.full(len(listings), None, object)
    cells[list(said)] = [json.dumps(word, sort_keys=True) for word in said.values()]
    notes = {kind: _unsettled(listings[kind], said) for kind in (schema.REJECTED, schema.DOUBTS) if kind in listings}
    return listings.assign(**notes, **{schema.CORRECTED: pd.array(cells, "str")})


def is_correctable(field: str) -> bool:
    return field not in _FIXED and field not in LISTS


def checked(field: str, value: Any) -> Value:
    """The value as the fact's column holds it, if it is one that the fact can have."""
    value = value.item() if isinstance(value, np.generic) else value
    if not is_correctable(field):
        raise InputError(f"`{field}` is no fact, and can't be corrected")
    if pd.isna(value) is True:
        return None
    is_number = type(value) in (int, float) and math.isfinite(value)
    if field in schema.YES_OR_NO:
        if value not in (True, False):
            raise InputError(f"`{field}` must be true or false")
        return bool(value)
    if field in RANGES:
        low, high = RANGES[field]
        if not (is_number and low <= value <= high):
            raise InputError(f"`{field}` must be a number from {low:g} to {high:g}")
    elif field in CHOICES and value not in CHOICES[field]:
        raise InputError(f"`{field}` must be one of {', '.join(CHOICES[field])}")
    elif not (isinstance(value, str) or (is_number and field not in schema.COLUMNS)):
        raise InputError(f"`{field}` must be text" + " or a number" * (field not in schema.COLUMNS))
    return float(value) if is_number else value


def appraiser_evidence(listings: pd.DataFrame) -> list[pd.DataFrame]:
    """One table of claims, or none."""
    claims = [
        Claim(row, field, checked(field, value), 1.0, "appraiser")  # type: ignore[arg-type]
        for row, word in carried(listings).items()
        for field, value in word.items()
        if field in schema.FACTS
    ]
    return [evidence_table(claims)] if claims else []


def corrected_cells(listings: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """With the place and the file's own columns as corrected, and new wording for each fact that was overturned."""
    changes: dict[str, dict[int, Value]] = {}
    for row, word in carried(listings).items():
        for field in word.keys() - {*LISTS, *schema.NUMERIC_FACTS}:
            changes.setdefault(field, {})[row] = checked(field, word[field])
    if not changes:
        return listings
    if worded := [field for field in changes if field in schema.WORDED_FACTS]:
        read = resolve(evidence[evidence["field"].isin(worded) & (evidence["origin"] != "appraiser")], len(listings))
        for field in worded:
            before = read.table[field].to_numpy(object, na_value=None)
            said = changes[field].items()
            changes[field] = {row: wording_of(value) for row, value in said if value is None or value != before[row]}
    return listings.assign(**{field: _changed(listings, field, cells) for field, cells in changes.items() if cells})


def wording_of(value: Value) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else value


def _changed(listings: pd.DataFrame, field: str, cells: dict[int, Value]) -> pd.Series:
    column = listings.get(field, pd.Series(None, listings.index, object)).to_numpy(object, copy=True)
    is_numeric = listings[field].dtype == float if field in listings else float in map(type, cells.values())
    column[list(cells)] = list(cells.values()) if is_numeric else [wording_of(value) for value in cells.values()]
    changed = pd.Series(column, listings.index)
    return pd.to_numeric(changed, errors="coerce").astype(float) if is_numeric else changed.astype("str")


def _unsettled(notes: pd.Series, said: dict[int, dict[str, Any]]) -> pd.Series:
    """A cell that could not be read stops mattering once an appraiser has spoken for it."""
    rows = [row for row in np.flatnonzero(notes.fillna("") != "").tolist() if row in said]
    if rows:
        notes = notes.copy()
        notes.iloc[rows] = [
            packed(*(reason for reason in unpacked(cell) if reason.field not in said[row]))
            for row, cell in zip(rows, notes.iloc[rows], strict=True)
        ]
    return notes
