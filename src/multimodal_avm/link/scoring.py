"""Finds and weighs the pairs within one set of distinct ads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.link.blocking import ORDER_BITS, Index, Pairs, distinct_pairs
from multimodal_avm.link.comparing import VETOES, Comparer, Population, comparisons
from multimodal_avm.link.hashing import mix
from multimodal_avm.link.keys import blocking_keys
from multimodal_avm.link.priors import CLASSES
from multimodal_avm.link.records import Records
from multimodal_avm.link.weights import Weights, probability
from multimodal_avm.progress import track

PAIRS_AT_ONCE = 100_000
MOST_PAIRS_LEARNED = 150_000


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


def learn_weights(population: Population, names: list[str], left: np.ndarray, right: np.ndarray) -> Weights:
    comparer, pairs = Comparer(population.records, population), len(left)
    sample = mix((left << 32 | right).astype(np.uint64)) % max(pairs, 1) < MOST_PAIRS_LEARNED
    left, right, compared = left[sample], right[sample], comparisons(names)
    cells, vetoed = comparer.cells(compared, left, right), comparer.vetoes(left, right) > 0
    return Weights.learn(compared, cells, vetoed, len(population.records), pairs)


@dataclass
class Scorer:
    comparer: Comparer
    weights: Weights
    ads: int  # how many the population had when it was counted

    def weigh(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The odds that each pair is one home, in bits."""
        bits = np.zeros(len(left))
        starts = range(0, len(left), PAIRS_AT_ONCE)
        for start in track(starts, "Comparing ads", len(starts)):
            part = slice(start, start + PAIRS_AT_ONCE)
            cells = self.comparer.cells(self.weights.names, left[part], right[part])
            bits[part] = self.weights.weigh(cells, self.ads)
        return bits

    def judge(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The probability that each pair is one home, or -1 where a veto forbids it."""
        chances, allowed = np.full(len(left), -1.0), self.comparer.vetoes(left, right) == 0
        chances[allowed] = probability(self.weigh(left[allowed], right[allowed]))
        return chances

    def relisted(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether each pair with one listing id is one ad, edited, and not an id used again for another home."""
        cells = self.comparer.cells(self.weights.names, left, right)
        return (self.weights.evidence(cells) >= 0) & (self.comparer.vetoes(left, right) != VETOES.index("deal"))

    def explain(self, left: np.ndarray, right: np.ndarray) -> pd.DataFrame:
        """Each pair's weight, as the sum of a prior and one weight a field."""
        names, bits = self.weights.names, self.weigh(left, right)
        rival, parts = self.weights.itemise(self.comparer.cells(names, left, right), self.ads)
        return pd.DataFrame(
            {
                "veto": np.array(VETOES)[self.comparer.vetoes(left, right)],
                "weighed_against": np.array([*CLASSES, "unrelated"])[rival],
                "match_weight": bits,
                "weight_prior": bits - parts.sum(axis=0),
            }
            | {f"weight_{name.split(':', 1)[-1]}": part for name, part in zip(names, parts, strict=True)}
        )
