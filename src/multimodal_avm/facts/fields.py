"""The evidence in a listing's own cells."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.evidence import evidence_table
from multimodal_avm.text import read_wording

CONFIDENCE = 0.95
# `gaz collectif` under heating names the fuel too, but a column of fuels would know better.
SIDE_CONFIDENCE = 0.9


def field_evidence(listings: pd.DataFrame) -> pd.DataFrame:
    empty = evidence_table()
    parts = [
        pd.DataFrame({"row": rows, "value": pd.Series(values, dtype=object)}).assign(
            field=field, confidence=CONFIDENCE if field == column else SIDE_CONFIDENCE, origin="field", column=column
        )
        for column in schema.FACTS
        if column in listings
        for field, rows, values in _claims(column, listings[column])
    ]
    if not parts:
        return empty
    return pd.concat(parts, ignore_index=True).reindex(columns=empty.columns).astype(empty.dtypes.to_dict())


def _claims(column: str, cells: pd.Series) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if column in schema.NUMERIC_FACTS:
        rows = np.flatnonzero(cells.between(*schema.POSSIBLE[column]))
        yield column, rows, cells.to_numpy()[rows]
        return
    codes, wordings = pd.factorize(cells)
    readings = pd.DataFrame([_read(column, wording) for wording in wordings] + [{}], dtype=object)
    for field, values in readings.items():
        rows = np.flatnonzero(values.notna().to_numpy()[codes])
        yield str(field), rows, values.to_numpy()[codes[rows]]


def _read(column: str, wording: str) -> dict[str, float | bool | str]:
    # A kind of home that we have no word for is still the seller's answer.
    return ({column: wording} if column == "property_type" else {}) | read_wording(column, wording)
