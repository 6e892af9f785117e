"""How likely an ad is to be each training home, by evidence that a small edit or an improvement can't change.

It is blind to what the flexible members are blind to, so it tells apart whatever they can. It fades with distance,
where the repost matcher goes by steps.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm.link.comparing import PRIORS, PairComparator, Population
from multimodal_avm.link.hashing import BlockingIndex
from multimodal_avm.link.records import Records, is_other
from multimodal_avm.link.scoring import blocking_keys, found_in, in_parts
from multimodal_avm.link.weights import Weights, odds, one_hot, probability

# In metres: at each of these a pair is weighed as if at that level of the matcher's, and between them by a mix.
RINGS = dict(zip((100, 600, 2500, 8000), (*PRIORS["distance"].steps[3:], np.inf), strict=True))


class Chances(NamedTuple):
    """One entry for each ad and each home that it may be."""

    rows: np.ndarray
    homes: np.ndarray
    chances: np.ndarray


@dataclass
class _AtDistance(PairComparator):
    metres: np.ndarray

    def gaps(self, name: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self.metres if name == "distance" else super().gaps(name, left, right)


@dataclass
class Resemblance:
    population: Population
    homes: np.ndarray  # the home number of each of the population's ads
    weights: Weights
    names: list[str]
    ads: int
    blind_to: list[str]

    def predict_proba(self, records: Records) -> Chances:
        records = self._blinded(records)
        left, right = found_in(self._indexes, records, self.names)
        chances = np.concatenate([self._chances(records, left[part], right[part]) for part in in_parts(len(left))])
        best = pd.Series(chances).groupby(left << 32 | self.homes[right]).max()
        pairs = best.index.to_numpy(np.int64)
        return Chances(pairs >> 32, pairs & 0xFFFFFFFF, best.to_numpy())

    def _chances(self, records: Records, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        comparator, rings, levels = PairComparator(records, self.population), list(RINGS), np.array([*RINGS.values()])
        metres = comparator.gaps("distance", left, right)
        place = np.interp(np.nan_to_num(metres), rings, range(len(rings)))

        def at(ring: np.ndarray) -> np.ndarray:
            moved = _AtDistance(records, self.population, np.where(np.isnan(metres), np.nan, levels[ring.astype(int)]))
            marks = one_hot(moved.cells(self.weights.names, left, right))
            return probability(odds(self.weights.by_class(marks, self.ads)))

        chances = at(np.floor(place))
        if (place % 1).any():
            chances += place % 1 * (at(np.ceil(place)) - chances)
        return chances * (comparator.vetoes(left, right) == 0)

    def _blinded(self, records: Records) -> Records:
        hidden = [
            name for name in records.columns if (name.partition(":")[2] if is_other(name) else name) in self.blind_to
        ]
        return replace(records, fields=records.fields.drop(columns=hidden))

    @cached_property
    def _indexes(self) -> list[BlockingIndex]:
        keyed = blocking_keys(self._blinded(self.population.records), self.names)
        return [BlockingIndex.of(keys, rows) for keys, rows in keyed]
