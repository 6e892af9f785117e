"""The one resolver: from the evidence table to facts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.frames import TEXT, Column, distinct_cells, table_from, text_array
from multimodal_avm.link.hashing import firsts
from multimodal_avm.text.masking.energy import energy_class

# A claim beats any of a lower rank; within a rank, the most confident wins. The proxy's estimates are never facts.
RANKS = {"appraiser": 3, "field": 2, "rule": 1, "ner": 1, "photo": 0}
CONFLICT_FROM = 0.5  # a less confident claim contradicts nothing
AREA_TOLERANCE = 0.1  # ads round, and count balconies or not


_NO_TEXT, _NO_ANSWER = text_array([]), pd.array([], "boolean")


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
    table = _unknown(rows)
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


def _unknown(rows: int) -> dict[str, Column]:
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
