"""Fellegi–Sunter weights, learned from a file's own pairs by expectation-maximisation, with no labels.

In each class of pair, a field is either carried over, to some level of closeness, or drawn afresh from the file. So
agreement at chance `u` has the likelihood ratio `carried / u + fresh` against unrelated ads, and disagreement `fresh`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from multimodal_avm.link.comparing import (
    CELLS,
    CHANCES,
    CLASSES,
    OTHER,
    PARTNERS,
    PRIORS,
    RARITIES,
    PairComparator,
    Population,
    comparisons,
)
from multimodal_avm.link.hashing import Pairs, mix

LEVELS = CELLS // RARITIES
PRIOR_ADS = 30
# Like homes come in crowds: an ad with some look-alikes that are plainly other homes probably has more. These are the
# classes that crowd, and the shape of the gamma distribution of an ad's share of them.
CROWDING, CROWD_SHAPE = slice(1, 3), 0.15

MOST_PAIRS = 150_000
ROUNDS = 20
# An ad. A file with no reposts must not teach that none can come.
FEWEST_REPOSTS = 0.01
# A prior counts as this many pairs, plus this share of its class.
PRIOR_PAIRS, PRIOR_SHARE = 20, np.array([0.01, 0.05, 0.05, 0.02, 0.02])
# The more fields, the more of them go together unnoticed, and the more the class of one home gains by taking in
# look-alikes. So it learns only from pairs that it wins by a margin, in bits.
MARGIN_A_FIELD, FIELDS_WITHOUT_MARGIN, WIDEST_MARGIN = 0.12, 5, 2


@dataclass(frozen=True)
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

    def by_class(self, marks: sparse.csr_array, ads: int) -> np.ndarray:
        """Classes x pairs, in bits against the last class, which is unrelated ads."""
        bits = np.zeros((len(CLASSES) + 1, marks.shape[0]))
        bits[:-1] = (marks @ self.table + np.log2(self.partners / (ads + PRIOR_ADS))).T
        return bits

    def crowded(self, by_class: np.ndarray, crowd: np.ndarray) -> np.ndarray:
        """Allow for how many other look-alikes each pair's ads have."""
        bits = by_class.copy()
        bits[CROWDING] += np.log2((CROWD_SHAPE + np.maximum(crowd, 0)) / (CROWD_SHAPE + self.usual_crowd[:, None]))
        return bits

    def by_field(self, cells: np.ndarray, rival: np.ndarray | int) -> np.ndarray:
        """Fields x pairs: the bits that each field gives to one home against the `rival` class."""
        table = np.pad(self.table, ((0, 0), (0, 1)))
        places = cells + CELLS * np.arange(len(cells))[:, None]
        return table[places, 0] - table[places, rival]

    def fresh(self) -> np.ndarray:
        return 1 - self.carried.sum(axis=1)

    def ratios(self) -> np.ndarray:
        """Fields x levels x rarities x classes. The last level is the empty one."""
        ratios = self.carried[:, :, None] / CHANCES[:, None] + self.fresh()[:, None, None]
        ratios[:, -1] = 1
        return ratios

    @cached_property
    def table(self) -> np.ndarray:
        """Every cell of every field x classes, in bits."""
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


def learn_weights(population: Population, names: list[str], pairs: Pairs) -> Weights:
    weights, ads = Weights.prior(comparisons(names)), len(population.records)
    if not len(pairs[0]) or not weights.names:
        return weights
    # A sample of ads, each with all its pairs, so that its crowd is whole.
    sampled = mix(np.arange(ads, dtype=np.uint64)) % len(pairs[0]) < MOST_PAIRS / (1 + (len(pairs[0]) > MOST_PAIRS))
    left, right = (side[sampled[pairs[0]] | sampled[pairs[1]]] for side in pairs)
    comparator = PairComparator(population.records, population)
    cells, vetoed = comparator.cells(weights.names, left, right), comparator.vetoes(left, right) > 0
    marks = one_hot(cells)
    margin = np.clip(MARGIN_A_FIELD * (len(cells) - FIELDS_WITHOUT_MARGIN), 0, WIDEST_MARGIN)
    for done in range(ROUNDS):
        by_class = weights.by_class(marks, ads)
        if done > 3:
            own = look_alikes(by_class, vetoed)
            crowds = count_crowds(own, (left, right), ads)
            weights = replace(weights, usual_crowd=crowds[:, sampled].mean(axis=1))
            by_class = weights.crowded(by_class, np.maximum(crowds[:, left], crowds[:, right]) - own)
        found = 2 * posterior(by_class, vetoed)[:-1].sum(axis=1) * len(pairs[0]) / len(left)
        partners = (found + PRIOR_ADS * np.array(PARTNERS)) / (ads + PRIOR_ADS)
        partners[0] = max(partners[0], FEWEST_REPOSTS)
        by_class[0] -= margin
        chances = posterior(by_class, vetoed)
        carried = _bounded(_carried(weights, marks.T @ chances[:-1].T), weights.names)
        weights = replace(weights, partners=partners, carried=carried)
        if done in (2, 8):
            weights = replace(weights, independence=_independence(cells, 1 - chances[0], weights.names))
    return weights


def count_crowds(look_alike: np.ndarray, sides: tuple[np.ndarray, ...], ads: int) -> np.ndarray:
    return np.array([sum(np.bincount(side, shares, ads) for side in sides) for shares in look_alike], np.float64)


def _carried(weights: Weights, seen: np.ndarray) -> np.ndarray:
    """The M step: of each class's agreements, those that were not luck."""
    seen = seen.reshape(len(weights.names), LEVELS, RARITIES, -1)
    seen[:, -1] = 0
    lucky = weights.fresh()[:, None, None] / weights.ratios()
    total = seen.sum(axis=(1, 2))[:, None]
    trust = PRIOR_PAIRS + PRIOR_SHARE * total
    return ((seen * (1 - lucky)).sum(axis=2) + trust * Weights.prior(weights.names).carried) / (total + trust)


def _bounded(carried: np.ndarray, names: list[str]) -> np.ndarray:
    """Keeps each class to its meaning."""
    for name, learned, expected in zip(names, carried, Weights.prior(names).carried, strict=True):
        prior = PRIORS.get(name, OTHER)
        if (firm := prior.firm_level) is not None:
            within = learned[:, 0].cumsum()
            within[firm:] = np.maximum(within, expected[:, 0].cumsum())[firm:]
            learned[:, 0] = np.diff(within, prepend=0)
        if prior.unit:
            learned[:, 1] = expected[:, 1]
        for rare in (np.s_[: prior.rare_nearby, 2:4], np.s_[: prior.rare_elsewhere, 4]):
            learned[rare] = np.minimum(learned[rare], expected[rare])
    return carried


def _independence(cells: np.ndarray, different: np.ndarray, names: list[str]) -> np.ndarray:
    """Shares out one field's weight among fields that agree on the same pairs of different homes."""
    levels = cells // RARITIES
    closest = np.array([(len(PRIORS.get(name, OTHER).steps) + 1) // 2 for name in names])
    given = (levels < LEVELS - 1) * different.astype(np.float32)
    agrees = (levels < closest[:, None]).astype(np.float32)
    means = (agrees * given).sum(axis=1, keepdims=True) / np.maximum(given.sum(axis=1, keepdims=True), 1)
    centred = (agrees - means) * np.sqrt(given)
    products = centred @ centred.T
    scale = np.sqrt(np.diag(products) + 1)
    alike = (products / np.outer(scale, scale)) ** 4
    np.fill_diagonal(alike, 1)
    return 1 / alike.sum(axis=1, dtype=np.float64)
