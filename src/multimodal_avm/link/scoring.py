"""Finds and weighs pairs of ads."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm.link.comparing import CLASSES, VETOES, PairComparator
from multimodal_avm.link.hashing import ORDER_BITS, BlockingIndex, Pairs, combine, distinct_pairs, fingerprint
from multimodal_avm.link.records import Records, describing
from multimodal_avm.link.weights import Weights, count_crowds, look_alikes, odds, one_hot, probability
from multimodal_avm.progress import track

TEXT_KEYS = 4
PAIRS_AT_ONCE = 100_000
# No lack of a crowd can lift a pair from these odds to even ones.
LEAST_MATCH_WEIGHT = -10


def blocking_keys(records: Records, names: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Each kind of key for every ad, with the rows that they belong to where an ad has several."""
    get = records.field
    area, floor, year, north = get("area_m2"), get("floor"), get("year_built"), get("north")
    rooms = np.where(np.isnan(get("bedrooms")), get("rooms"), get("bedrooms"))
    price = get("price") if "price" in names else np.full(len(records), np.nan)
    size, metres, cost = np.log(area) * 200, np.rint(area), np.log(price) * 100
    features = fingerprint(records.fields, describing(names))
    region = np.where(np.isnan(get("postcode")), get("district"), get("postcode"))
    along = north / 10

    yield blocking_key([records.cell(30)], [], size, floor + 8), None
    yield blocking_key([records.cell(300)], [rooms], size, along), None
    yield blocking_key([records.cell(300, shifted=True)], [floor], size, along), None
    yield blocking_key([records.cell(1500), metres], [rooms, floor], along, cost), None
    yield blocking_key([records.cell(1500, shifted=True)], [features], along, size), None
    yield blocking_key([metres], [features, records.cell(20_000)], along, cost), None
    yield blocking_key([metres], [rooms, region], floor + 8, year), None
    yield blocking_key([get("street")], [], size, rooms), None
    yield blocking_key([get("building_id")], [], size, floor + 8), None
    yield blocking_key([get("address")], [rooms], size, floor + 8), None
    yield blocking_key([get("listing")], [], size, cost), None
    yield blocking_key([price], [rooms, records.cell(5000)], along, size), None
    yield blocking_key([price, metres], [], along, floor + 8), None
    # Ads with no coordinates, such as one portal's in a mixed file, still meet.
    yield blocking_key([np.where(np.isnan(north), 0.0, np.nan)], [features, region], size, cost), None
    for slots in np.array_split(records.phrases, TEXT_KEYS, axis=1) if records.phrases.size else [None] * TEXT_KEYS:
        least = np.zeros(len(records)) if slots is None else slots.max(axis=1)
        yield blocking_key([np.where(least > 0, least, np.nan)], [], size, floor + 8), None
    photos = records.photos
    shown = np.where(photos.worth > 0, 0.0, np.nan)
    yield blocking_key([shown], [photos.picture], size[photos.row], floor[photos.row] + 8), photos.row


def blocking_key(needed: list[np.ndarray], also: list[np.ndarray], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 where a `needed` value is empty."""
    given = ~np.isnan(sum(needed, np.zeros(len(first))))
    if not given.any():
        return np.zeros(len(given), np.uint64)
    half = ORDER_BITS // 2
    major, minor = (np.where(np.isnan(order), 0, order).astype(np.int64) & (1 << half) - 1 for order in (first, second))
    return (combine(*needed, *also) << ORDER_BITS | (major << half | minor).astype(np.uint64)) * given


def candidates(records: Records, names: list[str], wanted: np.ndarray) -> Pairs:
    """The pairs that blocking finds with at least one `wanted` ad."""

    def found() -> Iterator[Pairs]:
        for keys, rows in blocking_keys(records, names):
            if not wanted.all():
                blocks = pd.Series(keys >> ORDER_BITS)
                keys = keys * blocks.isin(blocks[wanted if rows is None else wanted[rows]]).to_numpy()
            left, right = BlockingIndex.of(keys, rows).neighbours()
            yield left[wanted[left] | wanted[right]], right[wanted[left] | wanted[right]]

    return distinct_pairs(found())


def found_in(indexes: list[BlockingIndex], records: Records, names: list[str]) -> Pairs:
    """The pairs that blocking finds between these ads and those of a population, which has an index for each key."""
    found = []
    for index, (keys, rows) in zip(indexes, blocking_keys(records, names), strict=True):
        if keys.any():
            asker, right = index.near(keys)
            found.append((asker if rows is None else rows[asker], right))
    return distinct_pairs(found)


@dataclass
class PairScorer:
    """Call `prefilter` first: it counts each ad's crowd of look-alikes, which the other methods allow for."""

    comparator: PairComparator
    weights: Weights
    ads: int  # how many the population had when it was counted
    crowds: np.ndarray = field(init=False)

    def prefilter(self, left: np.ndarray, right: np.ndarray) -> Pairs:
        """The pairs that are worth scoring in full."""
        plausible, own = np.zeros(len(left), bool), np.zeros((len(self.weights.usual_crowd), len(left)), np.float32)
        for part in track(in_parts(len(left)), "Comparing ads", -(-len(left) // PAIRS_AT_ONCE)):
            by_class, own[:, part] = self._uncrowded(left[part], right[part])
            plausible[part] = odds(by_class) > LEAST_MATCH_WEIGHT
        self.crowds = count_crowds(own, self._sides(left, right), len(self.comparator.records))
        return left[plausible], right[plausible]

    def match_weights(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The odds that each pair is one home, in bits."""
        return np.concatenate([odds(self._by_class(left[part], right[part])) for part in in_parts(len(left))])

    def predict_proba(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The probability that each pair is one home, or -1 where a veto forbids it."""
        return np.where(self.comparator.vetoes(left, right) == 0, probability(self.match_weights(left, right)), -1)

    def relisted(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether each pair with one listing id is one ad, edited, and not an id used again for another home."""
        evidence = self.weights.by_field(self.comparator.cells(self.weights.names, left, right), len(CLASSES)).sum(
            axis=0
        )
        return (evidence >= 0) & (self.comparator.vetoes(left, right) != VETOES.index("deal"))

    def explain(self, left: np.ndarray, right: np.ndarray) -> pd.DataFrame:
        """Each pair's weight, as the sum of a prior and one weight a field, against its likeliest other class."""
        by_class, names = self._by_class(left, right), self.weights.names
        rival = 1 + by_class[1:].argmax(axis=0)
        parts = self.weights.by_field(self.comparator.cells(names, left, right), rival)
        return pd.DataFrame(
            {
                "veto": np.array(VETOES)[self.comparator.vetoes(left, right)],
                "weighed_against": np.array([*CLASSES, "unrelated"])[rival],
                "match_weight": odds(by_class),
                "prior_weight": odds(by_class) - parts.sum(axis=0),
            }
            | {f"weight_{name.replace(':', '_', 1)}": part for name, part in zip(names, parts, strict=True)}
        )

    def _uncrowded(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        marks = one_hot(self.comparator.cells(self.weights.names, left, right))
        by_class = self.weights.by_class(marks, self.ads)
        return by_class, look_alikes(by_class, self.comparator.vetoes(left, right) > 0)

    def _by_class(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        by_class, own = self._uncrowded(left, right)
        crowd = np.max([self.crowds[:, side] for side in self._sides(left, right)], axis=0)
        return self.weights.crowded(by_class, crowd - own)

    def _sides(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, ...]:
        """Ads from outside the population must not affect each other, so only their own crowds count."""
        return (left, right) if self.comparator.records is self.comparator.population.records else (left,)


def in_parts(pairs: int) -> list[slice]:
    return [slice(start, start + PAIRS_AT_ONCE) for start in range(0, max(pairs, 1), PAIRS_AT_ONCE)]
