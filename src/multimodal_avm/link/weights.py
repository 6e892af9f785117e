"""Fellegi–Sunter weights.

In each class of pair, a field is either carried over, to some level of closeness, or drawn afresh from the file. So
agreement at chance `u` has the likelihood ratio `carried / u + fresh` against unrelated ads, and disagreement `fresh`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from multimodal_avm.link.comparing import CELLS, CHANCES, RARITIES
from multimodal_avm.link.priors import CLASSES, OTHER, PARTNERS, PRIORS

LEVELS = CELLS // RARITIES
PRIOR_ADS = 30
# Like homes come in crowds: an ad with some look-alikes that are plainly other homes probably has more. These are the
# classes that crowd, and the shape of the gamma distribution of an ad's share of them.
CROWDING, CROWD_SHAPE = slice(1, 3), 0.15


@dataclass
class Weights:
    names: list[str]
    carried: np.ndarray  # fields x levels x classes
    independence: np.ndarray  # a field counts by this share, which is 1/2 for each of two that say the same
    partners: np.ndarray  # how many of each class an ad has
    usual_crowd: np.ndarray

    @classmethod
    def prior(cls, names: list[str]) -> Self:
        carried = np.zeros((len(names), LEVELS, len(CLASSES)))
        for position, name in enumerate(names):
            prior = PRIORS.get(name, OTHER)
            by_class = [prior.same, prior.unit or prior.same, prior.twin, prior.neighbour, prior.alike]
            carried[position, : len(prior.steps)] = np.array(by_class).T
        return cls(names, carried, np.ones(len(names)), np.array(PARTNERS), np.zeros(len(CLASSES))[CROWDING])

    def by_class(self, marks: sparse.csr_array, ads: int, table: np.ndarray | None = None) -> np.ndarray:
        """Classes x pairs, in bits against the last class, which is unrelated ads. `table` saves making it again."""
        table = self.table() if table is None else table
        bits = np.zeros((len(CLASSES) + 1, marks.shape[0]))
        bits[:-1] = (marks @ table + np.log2(self.partners / (ads + PRIOR_ADS))).T
        return bits

    def crowded(self, by_class: np.ndarray, crowd: np.ndarray) -> np.ndarray:
        """Allow for how many other look-alikes each pair's ads have."""
        bits = by_class.copy()
        bits[CROWDING] += np.log2((CROWD_SHAPE + np.maximum(crowd, 0)) / (CROWD_SHAPE + self.usual_crowd[:, None]))
        return bits

    def itemise(self, cells: np.ndarray, rival: np.ndarray | int) -> np.ndarray:
        """Fields x pairs: the bits that each field gives to one home against the `rival` class."""
        table = np.pad(self.table(), ((0, 0), (0, 1)))
        places = cells + CELLS * np.arange(len(cells))[:, None]
        return table[places, 0] - table[places, rival]

    def fresh(self) -> np.ndarray:
        return 1 - self.carried.sum(axis=1)

    def ratios(self) -> np.ndarray:
        """Fields x levels x rarities x classes. The last level is the empty one."""
        ratios = self.carried[:, :, None] / CHANCES[:, None] + self.fresh()[:, None, None]
        ratios[:, -1] = 1
        return ratios

    def table(self) -> np.ndarray:
        return (np.log2(self.ratios()) * self.independence[:, None, None, None]).reshape(-1, len(CLASSES))


def one_hot(cells: np.ndarray) -> sparse.csr_array:
    """Pairs x every cell of every field."""
    fields, pairs = cells.shape
    columns = (cells.T + CELLS * np.arange(fields, dtype=np.int32)).ravel()
    starts = np.arange(pairs + 1, dtype=np.int32) * fields
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (pairs, fields * CELLS))


def posterior(by_class: np.ndarray, vetoed: np.ndarray) -> np.ndarray:
    bits = by_class.copy()
    bits[0, vetoed] = -np.inf
    return np.exp2(bits - _log_sum(bits))


def look_alikes(by_class: np.ndarray, vetoed: np.ndarray) -> np.ndarray:
    """What each pair adds to its ads' crowds: next to nothing if it might be one home, posted often."""
    chances = posterior(by_class, vetoed)
    return chances[CROWDING] * (1 - chances[0]) ** 4


def odds(by_class: np.ndarray) -> np.ndarray:
    """Of one home against all other classes, in bits."""
    return by_class[0] - _log_sum(by_class[1:])


def probability(bits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp2(-np.clip(bits, -200, 200)))


def _log_sum(bits: np.ndarray) -> np.ndarray:
    top = bits.max(axis=0)
    return top + np.log2(np.exp2(bits - top).sum(axis=0))
