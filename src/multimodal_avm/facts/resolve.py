"""The evidence in a listing's own cells, and the one resolver, which turns all evidence into facts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.evidence import evidence_of, evidence_table
from multimodal_avm.frames import TEXT, Column, distinct_cells, picked, table_from, text_array
from multimodal_avm.link.hashing import firsts
from multimodal_avm.text import read_wording
from multimodal_avm.text.masking.energy import energy_class

CONFIDENCE = 0.95
# `gaz collectif` under heating names the fuel too, but a column of fuels would know better.
SIDE_CONFIDENCE = 0.9


# A claim beats any of a lower rank; within a rank, the most confident wins. The proxy's estimates are never facts.
RANKS = {"appraiser": 3, "field": 2, "rule": 1, "ner": 1, "photo": 0}
CONFLICT_FROM = 0.5  # a less confident claim contradicts nothing
AREA_TOLERANCE = 0.1  # ads round, and count balconies or not


_NO_TEXT, _NO_ANSWER = text_array([]), pd.array([], "boolean")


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


@dataclass
class Facts:
    """Its tables are made when they are asked for: scoring needs only the columns."""

    columns: dict[str, Column]  # those of schema.FACTS
    claims: pd.DataFrame
    chosen: np.ndarray  # for each claim
    conflict: np.ndarray

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a listing."""
        return table_from(self.columns, len(self.columns["area_m2"]))

    @cached_property
    def evidence(self) -> pd.DataFrame:
        return table_from(
            dict(self.claims.items()) | {"chosen": self.chosen, "conflict": self.conflict}, len(self.chosen)
        )

    @cached_property
    def conflicts(self) -> pd.DataFrame:
        """The claims that lost to a different value."""
        return self.evidence[self.conflict]

    @cached_property
    def other_areas(self) -> list[tuple[int, float, float]]:
        """The row, area and confidence of each such claim about the floor area."""
        if not self.conflict.any():
            return []
        claims = self.conflicts[self.conflicts["field"] == "area_m2"]
        return list(claims[["row", "value", "confidence"]].itertuples(index=False, name=None))


def resolve(evidence: pd.DataFrame, rows: int) -> Facts:
    row, value, confidence = (evidence[name].to_numpy() for name in ("row", "value", "confidence"))
    codes, origins = distinct_cells(evidence["origin"])
    rank = np.array([RANKS.get(origin, np.nan) for origin in origins])[codes]
    codes, fields = distinct_cells(evidence["field"])
    chosen, conflict = np.zeros((2, len(evidence)), bool)
    table = unknown_facts(rows)
    for field in table.keys() & fields:
        claims = np.flatnonzero((codes == fields.index(field)) & ~np.isnan(rank))
        claims = claims[np.lexsort((-confidence[claims], -rank[claims], row[claims]))]
        first = firsts(row[claims])
        winners, losers = claims[first], claims[~first & (confidence[claims] >= CONFLICT_FROM)]
        table[field] = _column(field, rows, row[winners], value[winners])
        chosen[winners] = True
        if len(losers):
            beaten_by = winners[np.searchsorted(row[winners], row[losers])]
            is_open = rank[beaten_by] < RANKS["appraiser"]  # an appraiser's word settles a conflict
            conflict[losers[is_open]] = _differ(field, value[beaten_by[is_open]], value[losers[is_open]])
    return Facts(table, evidence, chosen, conflict)


def unknown_facts(rows: int) -> dict[str, Column]:
    nowhere = np.full(rows, -1)
    texts, answers = (empty.take(nowhere, allow_fill=True) for empty in (_NO_TEXT, _NO_ANSWER))
    numbers = {field: np.full(rows, np.nan) for field in schema.NUMERIC_FACTS}
    return numbers | {field: answers if field in schema.YES_OR_NO else texts for field in schema.WORDED_FACTS}


def _column(field: str, rows: int, at: np.ndarray, values: np.ndarray) -> Column:
    position = np.full(rows, -1)
    position[at] = np.arange(len(at))
    if field in schema.NUMERIC_FACTS:
        return np.append(values.astype(float), np.nan)[position]
    known = pd.array(values, _NO_ANSWER.dtype if field in schema.YES_OR_NO else TEXT)
    return known.take(position, allow_fill=True)


def _differ(field: str, kept: np.ndarray, lost: np.ndarray) -> np.ndarray:
    if field in ("area_m2", "lot_m2"):
        return ~np.isclose(lost.astype(float), kept.astype(float), rtol=AREA_TOLERANCE, atol=0)
    if field == "energy_class":  # Greek and Latin capitals look alike
        return np.array([energy_class(a, True) != energy_class(b, True) for a, b in zip(kept, lost, strict=True)], bool)
    return kept != lost
