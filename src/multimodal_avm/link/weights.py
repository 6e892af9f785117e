"""Fellegi–Sunter weights, learned by EM with no labels.

In each class of pair, a field is either carried over, to some level of closeness, or drawn afresh from the file. So
agreement at chance `u` has the likelihood ratio `carried / u + fresh` against unrelated ads, and disagreement `fresh`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from multimodal_avm.link.comparing import CELLS, CHANCES, RARITIES
from multimodal_avm.link.priors import CLASSES, OTHER, PARTNERS, PRIORS

ROUNDS = 25
# A prior counts as this many pairs, plus this share of its class, which keeps each class to its meaning.
PRIOR_PAIRS, PRIOR_SHARE = 20, np.array([0.1, 0.3, 0.05, 0.05])
PRIOR_ADS = 30
_LEVELS = CELLS // RARITIES


@dataclass
class Weights:
    names: list[str]
    carried: np.ndarray  # fields x levels x classes
    independence: np.ndarray  # a field counts by this share, which is 1/2 for each of two that say the same
    partners: np.ndarray  # how many of each class an ad has

    @classmethod
    def prior(cls, names: list[str]) -> Self:
        carried = np.zeros((len(names), _LEVELS, len(CLASSES)))
        for position, name in enumerate(names):
            prior = PRIORS.get(name, OTHER)
            carried[position, : len(prior.steps)] = np.array([prior.same, prior.twin, prior.neighbour, prior.alike]).T
        return cls(names, carried, np.ones(len(names)), np.array(PARTNERS))

    @classmethod
    def learn(cls, names: list[str], cells: np.ndarray, vetoed: np.ndarray, ads: int, pairs: int) -> Self:
        """`cells` are of a sample of the `pairs` that blocking found among the `ads`."""
        weights, expected = cls.prior(names), cls.prior(names).carried
        if not cells.size:
            return weights
        marks = _one_hot(cells)
        for done in range(ROUNDS):
            chances = _softmax(weights._class_weights(marks, ads) - 1e3 * np.outer(vetoed, np.eye(len(CLASSES) + 1)[0]))
            if done in (2, 8):
                weights.independence = _independence(cells, 1 - chances[:, 0], names)
            seen = (marks.T @ chances[:, :-1]).reshape(len(names), _LEVELS, RARITIES, -1)[:, :-1]
            lucky = weights._fresh()[:, None, None] / weights._ratios()[:, :-1]
            total = seen.sum(axis=(1, 2))[:, None]
            trust = PRIOR_PAIRS + PRIOR_SHARE * total
            weights.carried[:, :-1] = ((seen * (1 - lucky)).sum(axis=2) + trust * expected[:, :-1]) / (total + trust)
            found = 2 * chances[:, :-1].sum(axis=0) * pairs / cells.shape[1]
            weights.partners = (found + PRIOR_ADS * np.array(PARTNERS)) / (ads + PRIOR_ADS)
        return weights

    def weigh(self, cells: np.ndarray, ads: int) -> np.ndarray:
        """For each pair, the odds that it is one home, in bits."""
        by_class = self._class_weights(_one_hot(cells), ads)
        return by_class[:, 0] - _log_sum(by_class[:, 1:])

    def evidence(self, cells: np.ndarray) -> np.ndarray:
        """For each pair, the bits that its fields give to one home against two unrelated ones."""
        return _one_hot(cells) @ self._table()[:, 0]

    def itemise(self, cells: np.ndarray, ads: int) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's likeliest other class, and each field's bits against it (fields x pairs)."""
        rival = 1 + self._class_weights(_one_hot(cells), ads)[:, 1:].argmax(axis=1)
        table = np.pad(self._table(), ((0, 0), (0, 1)))
        places = cells + CELLS * np.arange(len(cells))[:, None]
        return rival, table[places, 0] - table[places, rival]

    def _fresh(self) -> np.ndarray:
        return 1 - self.carried.sum(axis=1)

    def _ratios(self) -> np.ndarray:
        """Fields x levels x rarities x classes. The last level is the empty one."""
        ratios = self.carried[:, :, None] / CHANCES[:, None] + self._fresh()[:, None, None]
        ratios[:, -1] = 1
        return ratios

    def _table(self) -> np.ndarray:
        return (np.log2(self._ratios()) * self.independence[:, None, None, None]).reshape(-1, len(CLASSES))

    def _class_weights(self, marks: sparse.csr_array, ads: int) -> np.ndarray:
        """Pairs x classes, in bits against the last, which is unrelated ads."""
        return np.pad(marks @ self._table() + np.log2(self.partners / (ads + PRIOR_ADS)), ((0, 0), (0, 1)))


def probability(bits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp2(-np.clip(bits, -200, 200)))


def _one_hot(cells: np.ndarray) -> sparse.csr_array:
    fields, pairs = cells.shape
    columns = (cells.T + CELLS * np.arange(fields, dtype=np.int32)).ravel()
    starts = np.arange(pairs + 1, dtype=np.int32) * fields
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (pairs, fields * CELLS))


def _log_sum(bits: np.ndarray) -> np.ndarray:
    columns = np.ascontiguousarray(bits.T)
    top = columns.max(axis=0)
    return top + np.log2(np.exp2(columns - top).sum(axis=0))


def _softmax(bits: np.ndarray) -> np.ndarray:
    return np.exp2(bits - _log_sum(bits)[:, None])


def _independence(cells: np.ndarray, different: np.ndarray, names: list[str]) -> np.ndarray:
    """Shares out one field's weight among fields that agree on the same pairs of different homes."""
    levels = cells // RARITIES
    closest = np.array([(len(PRIORS.get(name, OTHER).steps) + 1) // 2 for name in names])
    given = (levels < _LEVELS - 1) * different.astype(np.float32)
    agrees = (levels < closest[:, None]).astype(np.float32)
    means = (agrees * given).sum(axis=1, keepdims=True) / np.maximum(given.sum(axis=1, keepdims=True), 1)
    centred = (agrees - means) * np.sqrt(given)
    products = centred @ centred.T
    scale = np.sqrt(np.diag(products) + 1)
    alike = (products / np.outer(scale, scale)) ** 4
    np.fill_diagonal(alike, 1)
    return 1 / alike.sum(axis=1, dtype=np.float64)
