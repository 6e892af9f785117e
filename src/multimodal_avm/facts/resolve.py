"""The one resolver: from the evidence table to facts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.text.masking.energy import energy_class

# A claim beats any of a lower rank; within a rank, the most confident wins. The proxy's estimates are never facts.
RANKS = {"appraiser": 3, "field": 2, "rule": 1, "ner": 1, "photo": 0}
CONFLICT_FROM = 0.5  # a less confident claim contradicts nothing
AREA_TOLERANCE = 0.1  # ads round, and count balconies or not


@dataclass
class Facts:
    table: pd.DataFrame  # one row a listing, with the columns of schema.FACTS
    evidence: pd.DataFrame  # with `chosen` and `conflict` marked

    @property
    def conflicts(self) -> pd.DataFrame:
        """The claims that lost to a different value."""
        return self.evidence[self.evidence["conflict"]]


def resolve(evidence: pd.DataFrame, rows: int) -> Facts:
    evidence = evidence.reset_index(drop=True)
    row, value, confidence = (evidence[column].to_numpy() for column in ("row", "value", "confidence"))
    rank = evidence["origin"].map(RANKS).to_numpy(float)
    chosen, conflict = np.zeros((2, len(evidence)), bool)
    claims_of = evidence.groupby("field").indices
    table = {}
    for field in schema.FACTS:
        claims = claims_of.get(field, np.zeros(0, int))
        claims = claims[~np.isnan(rank[claims])]
        claims = claims[np.lexsort((-confidence[claims], -rank[claims], row[claims]))]
        first = np.diff(row[claims], prepend=-1) != 0
        winners, losers = claims[first], claims[~first & (confidence[claims] >= CONFLICT_FROM)]
        table[field] = _column(field, rows, row[winners], value[winners])
        chosen[winners] = True
        beaten_by = winners[np.searchsorted(row[winners], row[losers])]
        is_open = rank[beaten_by] < RANKS["appraiser"]  # an appraiser's word settles a conflict
        conflict[losers[is_open]] = _differ(field, value[beaten_by[is_open]], value[losers[is_open]])
    return Facts(pd.DataFrame(table, copy=False), evidence.assign(chosen=chosen, conflict=conflict))


def _column(field: str, rows: int, at: np.ndarray, values: np.ndarray) -> pd.api.extensions.ExtensionArray | np.ndarray:
    position = np.full(rows, -1)
    position[at] = np.arange(len(at))
    if field in schema.NUMERIC_FACTS:
        return np.append(values.astype(float), np.nan)[position]
    is_boolean = field in schema.BOOLEAN_FACTS or field in schema.FLAGS
    return pd.array(values, dtype="boolean" if is_boolean else "str").take(position, allow_fill=True)


def _differ(field: str, kept: np.ndarray, lost: np.ndarray) -> np.ndarray:
    if field in ("area_m2", "lot_m2"):
        return ~np.isclose(lost.astype(float), kept.astype(float), rtol=AREA_TOLERANCE, atol=0)
    if field == "energy_class":  # Greek and Latin capitals look alike
        return np.array([energy_class(a, True) != energy_class(b, True) for a, b in zip(kept, lost, strict=True)], bool)
    return kept != lost
