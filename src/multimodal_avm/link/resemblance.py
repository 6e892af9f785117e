"""How likely an ad is to be each training home, by evidence that a small edit or an improvement can't change.

It is blind to what the flexible members are blind to, so it tells apart whatever they can. It fades with distance,
where the repost matcher goes by steps.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from multimodal_avm.link.comparing import PRIORS, PairComparator, Population, conflict
from multimodal_avm.link.hashing import BlockingIndex, Pairs, distinct_pairs, fingerprint, firsts
from multimodal_avm.link.records import Records, east_scale, is_other
from multimodal_avm.link.scoring import blocking_key, blocking_keys, found_in, in_parts
from multimodal_avm.link.weights import Weights, odds, one_hot, probability

# In metres: at each of these a pair is weighed as if at that level of the matcher's, and between them by a mix.
RINGS = dict(zip((100, 600, 2500, 8000), (*PRIORS["distance"].steps[3:], np.inf), strict=True))
COPY_METRES = (0, 400)  # over this distance, an ad that is equal in all else stops being a copy
NEAREST, TRAIT_METRES = 12, 100  # homes that are always weighed, and how far a floor or a bedroom sets two apart
_INEXACT = ("north", "east", "text", "numerals")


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
    identity: list[str]
    ads: int
    blind_to: list[str]

    def predict_proba(self, records: Records) -> Chances:
        records = self._blinded(records)
        marks = self._marks(records)
        blocked = found_in(self._indexes, records, self.names), self._copies.near(_keys(marks, records))
        left, right = distinct_pairs([*blocked, self._nearest(records)])
        comparator = PairComparator(records, self.population)
        chances = np.concatenate([self._chances(comparator, left[part], right[part]) for part in in_parts(len(left))])
        equal = np.flatnonzero(marks[left] == self._own_marks[right])
        chances[equal] = np.maximum(chances[equal], self._as_a_copy(comparator, left[equal], right[equal]))
        pairs = left << 32 | self.homes[right]
        order = np.lexsort((-chances, pairs))
        best = order[firsts(pairs[order])]
        return Chances(left[best], self.homes[right[best]], chances[best])

    def _chances(self, comparator: PairComparator, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        rings, levels, metres = list(RINGS), np.array([*RINGS.values()]), comparator.gaps("distance", left, right)
        place = np.interp(np.nan_to_num(metres), rings, range(len(rings)))

        def at(ring: np.ndarray) -> np.ndarray:
            weighed_at = np.where(np.isnan(metres), np.nan, levels[ring.astype(int)])
            cells = _AtDistance(comparator.records, self.population, weighed_at).cells(self.weights.names, left, right)
            return probability(odds(self.weights.by_class(one_hot(cells), self.ads)))

        chances = at(np.floor(place))
        if (place % 1).any():
            chances += place % 1 * (at(np.ceil(place)) - chances)
        return chances * (comparator.vetoes(left, right) == 0)

    def _as_a_copy(self, comparator: PairComparator, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A file without reposts teaches that even an exact copy is another home, and the next file may have some.

        Like homes in one building share the chance.
        """
        ours, theirs = comparator.records, self.population.records
        differs = (comparator.gaps("text", left, right) > PRIORS["text"].steps[1]) | conflict(
            ours.field("numerals")[left], theirs.field("numerals")[right]
        )
        is_copy = ~differs | (ours.field("text")[left] == theirs.field("text")[right])
        spots = [left, *(np.nan_to_num(theirs.field(name)[right]) for name in ("north", "east"))]
        homes = pd.Series(self.homes[right]).where(is_copy).groupby(spots).transform("nunique").to_numpy()
        fading = np.interp(np.nan_to_num(comparator.gaps("distance", left, right)), COPY_METRES, (1, 0))
        return is_copy * fading / homes.clip(1)

    def _nearest(self, records: Records) -> Pairs:
        """Blocking goes by squares, so it alone would find and lose a home as an ad moved a few metres."""
        rows, tree = self._map
        asking = np.flatnonzero(~np.isnan(records.field("north")))
        if not len(rows) or not len(asking):
            return asking[:0], rows[:0]
        count = min(NEAREST, len(rows))
        return asking.repeat(count), rows[tree.query(self._points(records)[asking], count)[1].ravel()]

    def _points(self, records: Records) -> np.ndarray:
        traits = [TRAIT_METRES * np.nan_to_num(records.field(name), nan=-1.5) for name in ("floor", "bedrooms")]
        return np.column_stack([records.field("north"), records.field("east") * self._east_scale, *traits])

    @cached_property
    def _east_scale(self) -> float:
        return float(east_scale(pd.Series(self.population.records.field("north")).median()))

    @cached_property
    def _map(self) -> tuple[np.ndarray, cKDTree]:
        points = self._points(self._blinded(self.population.records))
        rows = np.flatnonzero(~np.isnan(points).any(axis=1))
        return rows, cKDTree(points[rows])

    def _blinded(self, records: Records) -> Records:
        own = {name: name.partition(":")[2] if is_other(name) else name for name in records.columns}
        return replace(records, fields=records.fields.drop(columns=[n for n in own if own[n] in self.blind_to]))

    def _marks(self, blinded: Records) -> np.ndarray:
        """Equal for ads that differ in nothing but their coordinates, their prose and what this is blind to."""
        return fingerprint(blinded.fields, [name for name in self.identity if name not in _INEXACT])

    @cached_property
    def _own_marks(self) -> np.ndarray:
        return self._marks(self._blinded(self.population.records))

    @cached_property
    def _copies(self) -> BlockingIndex:
        return BlockingIndex.of(_keys(self._own_marks, self.population.records))

    @cached_property
    def _indexes(self) -> list[BlockingIndex]:
        keyed = blocking_keys(self._blinded(self.population.records), self.names)
        return [BlockingIndex.of(keys, rows) for keys, rows in keyed]


def _keys(marks: np.ndarray, records: Records) -> np.ndarray:
    north = records.field("north")
    return blocking_key([np.zeros(len(marks))], [marks], north / 10, north)
