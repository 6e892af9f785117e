"""Learns the weights from a file's own pairs by expectation-maximisation, with no labels."""

import numpy as np

from multimodal_avm.link.blocking import Pairs
from multimodal_avm.link.comparing import RARITIES, Comparer, Population, comparisons
from multimodal_avm.link.hashing import mix
from multimodal_avm.link.priors import OTHER, PARTNERS, PRIORS
from multimodal_avm.link.weights import LEVELS, PRIOR_ADS, Weights, look_alikes, one_hot, posterior

MOST_PAIRS = 150_000
ROUNDS = 20
# An ad. A file with no reposts must not teach that none can come.
FEWEST_REPOSTS = 0.01
# A prior counts as this many pairs, plus this share of its class.
PRIOR_PAIRS, PRIOR_SHARE = 20, np.array([0.01, 0.05, 0.05, 0.02, 0.02])
# The more fields, the more of them go together unnoticed, and the more the class of one home gains by taking in
# look-alikes. So it learns only from pairs that it wins by a margin, in bits.
MARGIN_A_FIELD, FIELDS_WITHOUT_MARGIN, WIDEST_MARGIN = 0.12, 5, 2


def learn_weights(population: Population, names: list[str], pairs: Pairs) -> Weights:
    weights, ads = Weights.prior(comparisons(names)), len(population.records)
    if not len(pairs[0]) or not weights.names:
        return weights
    # A sample of ads, each with all its pairs, so that its crowd is whole.
    sampled = mix(np.arange(ads, dtype=np.uint64)) % len(pairs[0]) < MOST_PAIRS / (1 + (len(pairs[0]) > MOST_PAIRS))
    left, right = (side[sampled[pairs[0]] | sampled[pairs[1]]] for side in pairs)
    comparer = Comparer(population.records, population)
    cells, vetoed = comparer.cells(weights.names, left, right), comparer.vetoes(left, right) > 0
    marks = one_hot(cells)
    margin = np.clip(MARGIN_A_FIELD * (len(cells) - FIELDS_WITHOUT_MARGIN), 0, WIDEST_MARGIN)
    for done in range(ROUNDS):
        by_class = weights.by_class(marks, ads)
        if done > 3:
            own = look_alikes(by_class, vetoed)
            crowds = count_crowds(own, (left, right), ads)
            weights.usual_crowd = crowds[:, sampled].mean(axis=1)
            by_class = weights.crowded(by_class, np.maximum(crowds[:, left], crowds[:, right]) - own)
        found = 2 * posterior(by_class, vetoed)[:-1].sum(axis=1) * len(pairs[0]) / len(left)
        weights.partners = (found + PRIOR_ADS * np.array(PARTNERS)) / (ads + PRIOR_ADS)
        weights.partners[0] = max(weights.partners[0], FEWEST_REPOSTS)
        by_class[0] -= margin
        chances = posterior(by_class, vetoed)
        weights.carried = _bounded(_carried(weights, marks.T @ chances[:-1].T), weights.names)
        if done in (2, 8):
            weights.independence = _independence(cells, 1 - chances[0], weights.names)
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
