"""Geographically and temporally weighted regression. With no weight on time it is GWR.

Each point's kernel reaches its nearest homes and no further, so time and memory grow with the homes, not their square.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

MOST_NEIGHBOURS = 2000
JUDGED_HOMES = 1500  # among more, a search takes each AICc from a sample of this size
GRIDS = (9, 7, 7)  # how many sizes of neighbourhood each round of a search tries
TIME_WEIGHTS = (0, 0.25, 0.5, 1, 2, 4)  # a deviation of the dates, in radii of the usual neighbourhood
GAUSSIAN_REACH = 2.5  # bandwidths, where the weight has fallen to 0.002
CELLS_AT_A_TIME = 1_000_000


@dataclass(frozen=True)
class Bandwidth:
    neighbours: int  # within the kernel's reach; more than there are homes widens it further
    km_a_day: float = 0


@dataclass
class LocalFit:
    coefficients: np.ndarray
    fitted: np.ndarray
    parameters: float  # the trace of the hat matrix
    aicc: float


@dataclass
class Gtwr:
    points: np.ndarray  # km east, km north, and the day
    matrix: np.ndarray  # the constant first
    y: np.ndarray
    kernel: Literal["gaussian", "bisquare"]
    shrinkage: float  # local slopes lean to the global ones, by this many homes' worth at a deviation of 1

    def coefficients(self, points: np.ndarray, bandwidth: Bandwidth) -> np.ndarray:
        """At any places and dates."""
        return self._solve(points, np.zeros((len(points), self.matrix.shape[1])), bandwidth)[0]

    def fit(self, bandwidth: Bandwidth, rows: np.ndarray | slice = slice(None)) -> LocalFit:
        """At the homes themselves. From some of them, the AICc is an estimate of that of all."""
        coefficients, leverages = self._solve(self.points[rows], self.matrix[rows], bandwidth)
        fitted, count = (coefficients * self.matrix[rows]).sum(axis=1), len(self.y)
        parameters = count * float(leverages.mean())
        return LocalFit(coefficients, fitted, parameters, aicc(self.y[rows] - fitted, parameters, count))

    def search(self, timed: bool, seed: int) -> Bandwidth:
        """The least AICc: by neighbours, then by the weight of time, then by neighbours again."""
        rows = np.random.default_rng(seed).permutation(len(self.y))[:JUDGED_HOMES]
        limits = 2 * self.matrix.shape[1] + 10, min(MOST_NEIGHBOURS, 10 * len(self.y))

        @cache
        def judged(bandwidth: Bandwidth) -> float:
            return self.fit(bandwidth, rows).aicc

        def best_at(km_a_day: float) -> Bandwidth:
            # The AICc is jagged, so a golden section would settle in the first dip. Grids close in on it.
            low, high = limits
            for steps in GRIDS:
                sizes = np.geomspace(low, high, steps).round().astype(int).tolist()
                at = int(np.argmin([judged(Bandwidth(size, km_a_day)) for size in sizes]))
                low, high = sizes[max(at - 1, 0)], sizes[min(at + 1, steps - 1)]
            return Bandwidth(sizes[at], km_a_day)

        best, days = best_at(0), self.points[:, 2].std()
        if not timed or not days:
            return best
        places = self.points[:, :2]
        radius = np.median(KDTree(places).query(places[rows], [min(best.neighbours, len(places))])[0]) + 0.01
        best = min((Bandwidth(best.neighbours, float(weight * radius / days)) for weight in TIME_WEIGHTS), key=judged)
        return min(best, best_at(best.km_a_day), key=judged)

    def _solve(self, points: np.ndarray, own: np.ndarray, bandwidth: Bandwidth) -> tuple[np.ndarray, np.ndarray]:
        """Each point's coefficients, and the leverage there of a home with the regressors `own`."""
        columns, count = self.matrix.shape[1], min(bandwidth.neighbours, len(self.y))
        scales, overall = [1, 1, bandwidth.km_a_day], np.linalg.lstsq(self.matrix, self.y)[0]
        tree, table = KDTree(self.points * scales), np.column_stack([self.matrix, self.y - self.matrix @ overall])
        ridge = np.diag([0, *[self.shrinkage] * (columns - 1)])
        solved, step = np.zeros((len(points), columns, 2)), CELLS_AT_A_TIME // (count * columns) + 1
        for rows in (slice(start, start + step) for start in range(0, len(points), step)):
            distances, nearest = tree.query(points[rows] * scales, count)
            reach = distances[:, -1:] * np.sqrt(bandwidth.neighbours / count) * (1 + 1e-7) + 1e-9
            near = table[nearest]
            near *= self._root_weights(distances / reach)[..., None]
            products = near.swapaxes(1, 2) @ near
            sides = np.stack([products[:, :-1, -1], own[rows]], axis=2)
            solved[rows] = np.linalg.solve(products[:, :-1, :-1] + ridge, sides)
        return overall + solved[..., 0], (own * solved[..., 1]).sum(axis=1)

    def _root_weights(self, shares: np.ndarray) -> np.ndarray:
        roots = 1 - shares**2 if self.kernel == "bisquare" else np.exp(-((GAUSSIAN_REACH * shares) ** 2) / 2)
        # Far from every home all weights are tiny, and the shrinkage would swamp them.
        return roots / roots[:, :1]


def aicc(residuals: np.ndarray, parameters: float, count: int) -> float:
    """Hurvich's, as Fotheringham, Brunsdon and Charlton give it."""
    penalty = (count + parameters) / max(count - 2 - parameters, 1e-3)
    return count * float(np.log(2 * np.pi * np.mean(residuals**2) + 1e-300) + penalty)
