"""Solves the Gaussian process for a market: exactly for a few thousand homes, and at low rank beyond."""

from abc import ABC, abstractmethod
from functools import cached_property, reduce

import numpy as np
from scipy.spatial import cKDTree

from multimodal_avm.features.arrays import Features
from multimodal_avm.model.kernel import Kernel
from multimodal_avm.model.likelihood import invert, loo_surprise, spread_of, trust_from
from multimodal_avm.model.process import EXACT_UP_TO, ROWS_AT_A_TIME, Parts, Process

ANCHORS = 1000
UNEXPRESSED = 1.5  # at low rank, what the anchors can't express counts as noise too


class Covariances:
    """Between a market's homes and its anchors: all the homes, or as many as ANCHORS."""

    def __init__(self, kernel: Kernel, homes: Features, random: np.random.Generator) -> None:
        self.kernel, self.is_exact = kernel, len(homes) <= EXACT_UP_TO
        self.chosen = np.arange(len(homes)) if self.is_exact else _anchors(homes, random)
        self.anchors = homes[self.chosen]
        shape = len(homes), len(self.chosen)
        self.parts = {name: np.zeros(shape, np.float32) for name in ("fields", "place", *kernel.vectors)}
        step = EXACT_UP_TO if kernel.vectors else ROWS_AT_A_TIME
        for rows in (slice(start, start + step) for start in range(0, len(homes), step)):
            for name, covariance in kernel.parts(homes[rows], self.anchors):
                self.parts[name][rows] += covariance
        self.whole = reduce(np.add, self.parts.values())

    def weighted(self, weights: np.ndarray) -> "Solver":
        return Exact(self, weights) if self.is_exact else LowRank(self, weights)

    @cached_property
    def independent(self) -> tuple[np.ndarray, np.ndarray]:
        """A basis in which the anchors are independent, so that float32 is enough, and the homes in it."""
        strengths, axes = np.linalg.eigh(self.whole[self.chosen].astype(float))
        kept = strengths > 1e-6 * strengths[-1]
        basis = (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
        return basis, self.whole @ basis


class Solver(ABC):
    """The process under one weighting of the homes. It can be solved for many targets."""

    def __init__(self, covariances: Covariances, weights: np.ndarray) -> None:
        self.covariances, self.weights = covariances, weights

    @abstractmethod
    def precision_times(self, columns: np.ndarray) -> np.ndarray:
        """The inverse of the prices' covariance, times some columns."""

    @abstractmethod
    def errors(self, targets: np.ndarray) -> np.ndarray:
        """Each target less its estimate from all the others."""

    @abstractmethod
    def trust(self, targets: np.ndarray) -> np.ndarray:
        """A weight for each home, which falls for a price that the others can't explain."""

    def solve(self, targets: np.ndarray) -> tuple[Process, Parts]:
        """The process, and each training home's parts had its own price been unknown."""
        covariances = self.covariances
        pulls, own_pulls = self._pulls(targets)
        parts = {
            name: part @ pulls - np.einsum("ij,ij->i", part, own_pulls) for name, part in covariances.parts.items()
        }
        return Process.of(covariances.kernel, covariances.anchors, self._mean(targets), pulls), parts

    @abstractmethod
    def _pulls(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The anchors' pulls, and for each home the share of them that its own price causes."""

    def _mean(self, targets: np.ndarray) -> float:
        return float(np.average(targets, weights=self.weights))


class Exact(Solver):
    def __init__(self, covariances: Covariances, weights: np.ndarray) -> None:
        super().__init__(covariances, weights)
        self.noise = covariances.kernel.noise / weights
        self.inverse = invert(covariances.whole + np.diag(self.noise))

    def precision_times(self, columns: np.ndarray) -> np.ndarray:
        return self.inverse @ columns

    def errors(self, targets: np.ndarray) -> np.ndarray:
        return self.inverse @ (targets - self._mean(targets)) / self.inverse.diagonal()

    def trust(self, targets: np.ndarray) -> np.ndarray:
        usual_noise = self.covariances.kernel.noise
        return trust_from(loo_surprise(self.errors(targets), self.inverse.diagonal(), self.noise, usual_noise))

    def _pulls(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = self.errors(targets)
        return errors * self.inverse.diagonal(), self.inverse * errors[:, None]


class LowRank(Solver):
    def __init__(self, covariances: Covariances, weights: np.ndarray) -> None:
        super().__init__(covariances, weights)
        self.basis, self.homes = covariances.independent
        self.precision = (weights / (UNEXPRESSED * covariances.kernel.noise)).astype(np.float32)[:, None]
        scaled = self.homes * np.sqrt(self.precision)
        self.inverse = invert((scaled.T @ scaled).astype(float) + np.eye(scaled.shape[1]))

    def precision_times(self, columns: np.ndarray) -> np.ndarray:
        return self.precision * (columns - self.homes @ self._slopes(columns).astype(np.float32))

    def trust(self, targets: np.ndarray) -> np.ndarray:
        errors = self._left(targets)  # near enough to the held-out errors, for a third of the work
        return trust_from(errors / spread_of(errors))

    def errors(self, targets: np.ndarray) -> np.ndarray:
        leverage = np.einsum("ij,ij->i", self._influence, self.covariances.whole)
        return self._left(targets) / (1 - leverage.clip(max=0.99))

    @cached_property
    def _influence(self) -> np.ndarray:
        return self.precision * (self.homes @ (self.inverse @ self.basis.T).astype(np.float32))

    def _slopes(self, columns: np.ndarray) -> np.ndarray:
        return self.inverse @ (self.homes.T @ (self.precision * columns).astype(np.float32))

    def _left(self, targets: np.ndarray) -> np.ndarray:
        return (self.precision_times((targets - self._mean(targets))[:, None]) / self.precision)[:, 0]

    def _pulls(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pulls = self.basis @ self._slopes((targets - self._mean(targets))[:, None])[:, 0]
        return pulls, self._influence * self.errors(targets).astype(np.float32)[:, None]


def _anchors(homes: Features, random: np.random.Generator) -> np.ndarray:
    """Homes in thinly covered places are likelier, or those places would have no anchor at all."""
    room = cKDTree(homes.place).query(homes.place, [30])[0][:, 0] if homes.place.std() else np.ones(len(homes))
    odds = room.clip(*np.quantile(room, [0.05, 0.98])) + 1e-3
    return random.choice(len(homes), ANCHORS, replace=False, p=odds / odds.sum())
