"""The evidence in a listing's own cells."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.evidence import evidence_of, evidence_table
from multimodal_avm.frames import distinct_cells, picked
from multimodal_avm.text import read_wording

CONFIDENCE = 0.95
# `gaz collectif` under heating names the fuel too, but a column of fuels would know better.
SIDE_CONFIDENCE = 0.9


def field_evidence(listings: pd.DataFrame) -> pd.DataFrame:
    found = [
        (column, *claims)
        for column in schema.FACTS
        if column in listings
        for claims in _claims(column, listings[column])
    ]
    if not found:
        return evidence_table()
    columns, fields, rows, values = zip(*found, strict=True)
    part = np.arange(len(found)).repeat([len(some) for some in rows])
    return evidence_of(
        row=np.concatenate(rows),
        field=picked(fields, part),
        value=np.concatenate(values, dtype=object),
        confidence=np.where(np.equal(columns, fields), CONFIDENCE, SIDE_CONFIDENCE)[part],
        origin=picked(["field"], 0 * part),
        column=picked(columns, part),
    )


def _claims(column: str, cells: pd.Series) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if column in schema.NUMERIC_FACTS:
        (low, high), numbers = schema.POSSIBLE[column], cells.to_numpy()
        rows = np.flatnonzero((numbers >= low) & (numbers <= high))
        yield column, rows, numbers[rows]
        return
    codes, wordings = distinct_cells(cells)
    readings = [_read(column, wording) for wording in wordings] + [{}]
    for field in dict.fromkeys(field for reading in readings for field in reading):
        rows = np.flatnonzero(np.array([field in reading for reading in readings])[codes])
        yield field, rows, np.array([reading.get(field) for reading in readings], object)[codes[rows]]


def _read(column: str, wording: str) -> dict[str, float | bool | str]:
    # A kind of home that we have no word for is still the seller's answer.
    return ({column: wording} if column == "property_type" else {}) | read_wording(column, wording)
