"""What the bench asks of a rival, and what a rival may hand back.

A rival is a scikit-learn regressor. `fit(X, y)` takes the table that `table.Layout` makes and the log prices, and
`predict(X)` gives log values, one for every row.
"""

from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from multimodal_avm.bench.rivals.table import AREA, DEGREES, places_of
from multimodal_avm.errors import MavmError

# A setting's choices as a list, or its (low, high), which is searched on a log scale where low is above zero.
Space: TypeAlias = dict[str, list[Any] | tuple[float, float]]

MIN_HOMES = 20
MAPPED_HOMES = 2000
THREADS_PAY_FROM = 3000  # homes; with fewer, a booster's threads mostly wait for each other
TAIL_DEVIATIONS = 3.5 * 1.4826  # Iglewicz and Hoaglin's modified z-score, in median absolute deviations
LEAST_TAIL = np.log(3)


class CannotRun(MavmError):
    """This rival can't run on these homes, or on this install. The message says why, and the study goes on."""


@dataclass
class Findings:
    """What a fitted rival has to show, by caption."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    maps: dict[str, pd.DataFrame] = field(default_factory=dict)  # each with `lat`, `lon` and `value`

    def __post_init__(self) -> None:
        # Homes that differ in nothing but their place have no effects to list.
        self.tables = {caption: table for caption, table in self.tables.items() if len(table)}


@dataclass(kw_only=True, eq=False, repr=False)
class Rival(RegressorMixin, BaseEstimator):
    """Subclasses write `learn` and `predict`. Their fields are their settings."""

    seed: int = 0
    threads: int = 1
    device: str = "cpu"

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        if len(X) < MIN_HOMES:
            raise CannotRun(f"it needs {MIN_HOMES} homes to learn from, and there are {len(X)}")
        X = X.reset_index(drop=True)
        self.learn(X, winsorised(X, np.asarray(y, float)))
        return self

    def threads_for(self, X: pd.DataFrame) -> int:
        return self.threads if len(X) >= THREADS_PAY_FROM else 1

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        raise NotImplementedError

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def deviations(self, X: pd.DataFrame) -> np.ndarray | None:
        """The deviation of each log price about its value, from a rival that gives a normal distribution."""
        return None

    def space(self) -> Space:
        """What tuning may change, by the names that `set_params` takes."""
        return {}

    def findings(self) -> Findings:
        """This can cost as much as a fit, so it is made only when asked for."""
        return Findings()


def winsorised(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Pulls in gross prices per m², or gross prices where there is no area. Every rival learns from the same."""
    log_area = np.log(X[AREA].to_numpy(float)) if AREA in X else np.full(len(y), np.nan)
    has_area, y = ~np.isnan(log_area), y.copy()
    for rows, offsets, usual in ((has_area, log_area, (y - log_area)[has_area]), (~has_area, np.zeros(len(y)), y)):
        if rows.any():
            middle = np.median(usual)
            reach = max(TAIL_DEVIATIONS * np.median(np.abs(usual - middle)), LEAST_TAIL)
            y[rows] = y[rows].clip(offsets[rows] + middle - reach, offsets[rows] + middle + reach)
    return y


def check_size(X: pd.DataFrame, most: int) -> None:
    if len(X) > most:
        raise CannotRun(f"its method takes up to {most:,} homes, and there are {len(X):,}")


def placed_rows(X: pd.DataFrame) -> np.ndarray:
    """For a rival that learns from homes with coordinates alone."""
    placed = places_of(X)[1]
    if placed.sum() < max(MIN_HOMES, len(X) / 2):
        raise CannotRun(f"it needs coordinates for most homes, and {placed.sum():,} of {len(X):,} have them")
    return placed


def map_of(homes: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    points = homes[DEGREES].assign(value=values).dropna()
    return points.iloc[:: len(points) // MAPPED_HOMES + 1].reset_index(drop=True)
