"""The spatial lag (SAR) and spatial error (SEM) models, by maximum likelihood on sparse weights.

spreg's estimators invert a matrix of all pairs of homes: 25 times slower at 2,000 homes, and 80 GB at 100,000.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import optimize, sparse, stats
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from multimodal_avm.bench.rivals.base import Findings, Rival, Space
from multimodal_avm.bench.rivals.design import Design, effect_steps
from multimodal_avm.bench.rivals.fixed_effects import WithinEstimator
from multimodal_avm.bench.rivals.table import placed_rows, places_of
from multimodal_avm.evaluate.significance import nearest_weights

STRONGEST = 0.995


@dataclass
class SpatialEstimate:
    strength: float  # ρ or λ
    slopes: np.ndarray
    log_likelihood: float
    without_space: float  # the log likelihood at a strength of 0, which is that of least squares


def spatial_lag(matrix: np.ndarray, y: np.ndarray, weights: sparse.sparray) -> SpatialEstimate:
    """y = ρWy + Xβ + ε. The matrix holds the constant."""
    both = np.column_stack([y, weights @ y])
    slopes = np.linalg.lstsq(matrix, both)[0]
    residuals = both - matrix @ slopes
    return _likeliest(weights, lambda rho: (slopes @ [1, -rho], residuals @ [1, -rho]))


def spatial_error(matrix: np.ndarray, y: np.ndarray, weights: sparse.sparray) -> SpatialEstimate:
    """y = Xβ + u, where u = λWu + ε."""
    lagged_matrix, lagged_y = weights @ matrix, weights @ y

    def fit(strength: float) -> tuple[np.ndarray, np.ndarray]:
        filtered, target = matrix - strength * lagged_matrix, y - strength * lagged_y
        slopes = np.linalg.lstsq(filtered.T @ filtered, filtered.T @ target)[0]
        return slopes, target - filtered @ slopes

    return _likeliest(weights, fit)


def _likeliest(weights: sparse.sparray, fit: Callable[[float], tuple[np.ndarray, np.ndarray]]) -> SpatialEstimate:
    count = weights.shape[0]

    def log_likelihood(strength: float) -> float:
        # The matrix is diagonally dominant, so it needs no pivoting, and its factors stay sparse.
        filter_ = sparse.csc_array(sparse.eye_array(count) - strength * weights)
        factors = splu(filter_, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        variance = np.mean(fit(strength)[1] ** 2) + 1e-300
        return float(np.log(np.abs(factors.U.diagonal())).sum() - count / 2 * (np.log(2 * np.pi * variance) + 1))

    best = optimize.minimize_scalar(
        lambda strength: -log_likelihood(strength), bounds=(-STRONGEST, STRONGEST), options={"xatol": 1e-7}
    )
    return SpatialEstimate(float(best.x), fit(best.x)[0], -float(best.fun), log_likelihood(0))


@dataclass(kw_only=True, eq=False, repr=False)
class SpatialLag(Rival):
    """The hedonic model, with the nearest homes' mean price in place of the zones' effects.

    A new home's neighbours are training homes. A home without a place has the whole market for them.
    """

    neighbours: int = 10
    most_homes: int | None = 100_000
    symbol: ClassVar = "ρ"
    estimator: ClassVar = staticmethod(spatial_lag)

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        placed = placed_rows(X)
        X, y = X[placed], y[placed]
        places, self.design_ = places_of(X)[0], Design.fit(X, knots=4)
        self.used_ = WithinEstimator.of(self.design_.transform(X), np.zeros(len(X), int)).used
        matrix, weights = self._matrix(X), nearest_weights(places, self.neighbours)
        self.estimate_ = self.estimator(matrix, y, weights / weights.sum(axis=1).max())
        self.homes_ = X
        self.tree_, self.spilled_ = KDTree(places), self.spilled(y, matrix @ self.estimate_.slopes)

    def spilled(self, y: np.ndarray, explained: np.ndarray) -> np.ndarray:
        """What each training home passes on to its neighbours."""
        return y

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        (places, placed), nearby = places_of(X), np.full(len(X), self.spilled_.mean())
        nearest = self.tree_.query(places[placed], range(1, 1 + min(self.neighbours, self.tree_.n - 1)))[1]
        nearby[placed] = self.spilled_[nearest].mean(axis=1)
        return self._matrix(X) @ self.estimate_.slopes + self.estimate_.strength * nearby

    def space(self) -> Space:
        return {"neighbours": (4, 30)}

    def findings(self) -> Findings:
        estimate = self.estimate_
        ratio = 2 * (estimate.log_likelihood - estimate.without_space)
        rows = [
            (self.symbol, estimate.strength, np.nan),
            ("Neighbours", self.neighbours, np.nan),
            ("Log likelihood", estimate.log_likelihood, np.nan),
            ("AIC", 2 * (len(estimate.slopes) + 2 - estimate.log_likelihood), np.nan),
            (f"Likelihood ratio: {self.symbol} is 0", ratio, stats.chi2.sf(ratio, 1)),
        ]
        steps, contrasts = effect_steps(self.design_, self.used_, self.homes_)
        return Findings(
            {
                "Spatial dependence": pd.DataFrame(rows, columns=["figure", "value", "p_value"]),
                "Percentage effects": steps.assign(**self.effects(contrasts @ estimate.slopes[1:])),
            }
        )

    def effects(self, logs: np.ndarray) -> dict[str, np.ndarray]:
        """Of a step at one home while its neighbours' prices stand still, and of the same step at every home."""
        everywhere = logs / (1 - self.estimate_.strength)
        return {"effect_percent": 100 * np.expm1(logs), "everywhere_percent": 100 * np.expm1(everywhere)}

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([np.ones(len(X)), self.design_.transform(X)[:, self.used_]])


class SpatialError(SpatialLag):
    """The same with the nearest homes' mean error."""

    symbol: ClassVar = "λ"
    estimator: ClassVar = staticmethod(spatial_error)

    def spilled(self, y: np.ndarray, explained: np.ndarray) -> np.ndarray:
        return y - explained

    def effects(self, logs: np.ndarray) -> dict[str, np.ndarray]:
        return {"effect_percent": 100 * np.expm1(logs)}
