"""The classic comparative method: a few like homes nearby, each adjusted for how it differs, and then reconciled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from multimodal_avm.bench.rivals.contract import Findings, Rival, Space
from multimodal_avm.bench.rivals.hedonic import Hedonic
from multimodal_avm.bench.rivals.table import places_of

CANDIDATES = 60
LEAST_ADJUSTMENT = 0.05  # in logs; it keeps a comparable that needs none from taking all the weight
APART = 1e3  # between zones, so that a search leaves its own only when that runs out
ROWS_AT_A_TIME = 1000


@dataclass(kw_only=True, eq=False, repr=False)
class Comparative(Rival):
    """The rates of adjustment are those of a straight hedonic model within neighbourhoods, as a paired sale gives."""

    comparables: int = 8
    nearness: float = 0.3  # the farthest candidate is as poor as one whose adjustments add up to this

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.rates_ = Hedonic(knots=0, seed=self.seed)
        self.rates_.learn(X, y)
        sources = np.array(self.rates_.design_.sources, object)[self.rates_.fit_.used]
        self.lines_ = pd.get_dummies(sources, dtype=float)
        self.worth_, self.log_prices_ = self._worth(X), y
        self.searches_ = [
            (np.flatnonzero(usable), KDTree(points[usable])) for points, usable in self._searches(X, self.worth_)
        ]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        worth, values = self._worth(X), np.full(len(X), np.nan)
        for (points, usable), (homes, tree) in zip(self._searches(X, worth), self.searches_, strict=True):
            waiting = np.flatnonzero(usable & np.isnan(values) & (len(homes) >= self.comparables))
            for start in range(0, len(waiting), ROWS_AT_A_TIME):
                rows = waiting[start : start + ROWS_AT_A_TIME]
                distances, near = tree.query(points[rows], range(1, 1 + min(CANDIDATES, len(homes))))
                values[rows] = self._reconciled(worth[rows], homes[near], distances)
        return values

    def space(self) -> Space:
        return {"comparables": (3, 20), "nearness": (0.03, 1.5)}

    def findings(self) -> Findings:
        spread = pd.Series(100 * self.worth_.std(axis=0), self.lines_.columns).sort_values(ascending=False)
        table = spread.rename_axis("adjusted_for").reset_index(name="deviation_percent")
        return Findings({"The lines of the adjustment grid, by how far each spreads the training homes": table})

    def _worth(self, X: pd.DataFrame) -> np.ndarray:
        """What each line of the grid adds to each home's log price."""
        return (self.rates_.regressors(X) * self.rates_.slopes_) @ self.lines_.to_numpy()

    def _searches(self, X: pd.DataFrame, worth: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Where to look, best first: nearby, in the same zone, or anywhere. Each with the homes that it can serve."""
        zones, total = self.rates_.zones_.codes(X), worth.sum(axis=1, keepdims=True).round(6)
        return [places_of(X), (np.column_stack([APART * zones, total]), zones >= 0), (total, np.ones(len(X), bool))]

    def _reconciled(self, worth: np.ndarray, candidates: np.ndarray, distances: np.ndarray) -> np.ndarray:
        adjustments = worth[:, None] - self.worth_[candidates]
        faults = np.abs(adjustments).sum(axis=2) + self.nearness * distances / (distances[:, -1:] + 1e-9)
        best = np.argsort(faults.round(9), axis=1, kind="stable")[:, : self.comparables]
        adjusted = self.log_prices_[candidates] + adjustments.sum(axis=2)
        weights = 1 / (np.take_along_axis(faults, best, 1) + LEAST_ADJUSTMENT)
        return np.average(np.take_along_axis(adjusted, best, 1), axis=1, weights=weights)
