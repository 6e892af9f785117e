"""Finds and weighs pairs of ads."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm.link.blocking import ORDER_BITS, Index, Pairs, distinct_pairs
from multimodal_avm.link.comparing import VETOES, Comparer
from multimodal_avm.link.keys import blocking_keys
from multimodal_avm.link.learning import count_crowds
from multimodal_avm.link.priors import CLASSES
from multimodal_avm.link.records import Records
from multimodal_avm.link.weights import Weights, look_alikes, odds, one_hot, probability
from multimodal_avm.progress import track

PAIRS_AT_ONCE = 100_000
# No lack of a crowd can lift a pair from these odds to even ones.
HOPELESS_BITS = -10


def candidates(records: Records, names: list[str], wanted: np.ndarray) -> Pairs:
    """The pairs that blocking finds with at least one `wanted` ad."""

    def found() -> Iterator[Pairs]:
        for keys, rows in blocking_keys(records, names):
            if not wanted.all():
                blocks = pd.Series(keys >> ORDER_BITS)
                keys = keys * blocks.isin(blocks[wanted if rows is None else wanted[rows]]).to_numpy()
            left, right = Index.of(keys, rows).neighbours()
            yield left[wanted[left] | wanted[right]], right[wanted[left] | wanted[right]]

    return distinct_pairs(found())


@dataclass
class Scorer:
    """Call `sift` first: it counts each ad's crowd of look-alikes, which the other methods allow for."""

    comparer: Comparer
    weights: Weights
    ads: int  # how many the population had when it was counted
    table: np.ndarray | None = None  # the weights' own, from a caller that keeps it
    crowds: np.ndarray = field(init=False)

    def sift(self, left: np.ndarray, right: np.ndarray) -> Pairs:
        """The pairs that are worth judging."""
        hopeful, own = np.zeros(len(left), bool), np.zeros((len(self.weights.usual_crowd), len(left)), np.float32)
        for part in track(_parts(len(left)), "Comparing ads", -(-len(left) // PAIRS_AT_ONCE)):
            by_class, own[:, part] = self._uncrowded(left[part], right[part])
            hopeful[part] = odds(by_class) > HOPELESS_BITS
        self.crowds = count_crowds(own, self._sides(left, right), len(self.comparer.records))
        return left[hopeful], right[hopeful]

    def weigh(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The odds that each pair is one home, in bits."""
        return np.concatenate([odds(self._by_class(left[part], right[part])) for part in _parts(len(left))])

    def judge(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The probability that each pair is one home, or -1 where a veto forbids it."""
        return np.where(self.comparer.vetoes(left, right) == 0, probability(self.weigh(left, right)), -1)

    def relisted(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether each pair with one listing id is one ad, edited, and not an id used again for another home."""
        evidence = self.weights.itemise(self.comparer.cells(self.weights.names, left, right), len(CLASSES)).sum(axis=0)
        return (evidence >= 0) & (self.comparer.vetoes(left, right) != VETOES.index("deal"))

    def explain(self, left: np.ndarray, right: np.ndarray) -> pd.DataFrame:
        """Each pair's weight, as the sum of a prior and one weight a field, against its likeliest other class."""
        by_class, names = self._by_class(left, right), self.weights.names
        rival = 1 + by_class[1:].argmax(axis=0)
        parts = self.weights.itemise(self.comparer.cells(names, left, right), rival)
        return pd.DataFrame(
            {
                "veto": np.array(VETOES)[self.comparer.vetoes(left, right)],
                "weighed_against": np.array([*CLASSES, "unrelated"])[rival],
                "match_weight": odds(by_class),
                "prior_weight": odds(by_class) - parts.sum(axis=0),
            }
            | {f"weight_{name.replace(':', '_', 1)}": part for name, part in zip(names, parts, strict=True)}
        )

    def _uncrowded(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        marks = one_hot(self.comparer.cells(self.weights.names, left, right))
        by_class = self.weights.by_class(marks, self.ads, self.table)
        return by_class, look_alikes(by_class, self.comparer.vetoes(left, right) > 0)

    def _by_class(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        by_class, own = self._uncrowded(left, right)
        crowd = np.max([self.crowds[:, side] for side in self._sides(left, right)], axis=0)
        return self.weights.crowded(by_class, crowd - own)

    def _sides(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, ...]:
        """Ads from outside the population must not affect each other, so only their own crowds count."""
        return (left, right) if self.comparer.records is self.comparer.population.records else (left,)


def _parts(pairs: int) -> list[slice]:
    return [slice(start, start + PAIRS_AT_ONCE) for start in range(0, max(pairs, 1), PAIRS_AT_ONCE)]
