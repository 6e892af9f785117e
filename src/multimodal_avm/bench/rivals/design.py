"""The regressors of the hedonic models, and least squares with a fixed effect for each zone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, stats

from multimodal_avm.bench.rivals.encoding import Dummies, Scaled
from multimodal_avm.bench.rivals.table import AREA, DATE, categories_in, is_location, numbers_in
from multimodal_avm.bench.rivals.zones import Periods
from multimodal_avm.explain.groups import group_of
from multimodal_avm.features.featurizer import MIN_ADS
from multimodal_avm.features.inputs import AS_WORDED, ENERGY

MOST_LEVELS = 12
HOMES_A_KNOT = 40
HELD_BY_ZONES = 0.02  # with less of its variance within zones, a column's slope would rest on a few slips in it
ALIASED = 1e-6  # a column goes if the earlier ones leave less than this share of its variance


@dataclass
class Design:
    """Numbers, natural cubic splines in area, age and access, dummies for categories, and dummies for periods."""

    scaled: Scaled
    powers: dict[int, float]  # Yeo–Johnson's, by column of the scaled numbers
    knots: dict[int, np.ndarray]
    dummies: Dummies
    periods: Periods

    @classmethod
    def fit(cls, X: pd.DataFrame, knots: int, yeo_johnson: bool = False) -> "Design":
        # Where no ad speaks of energy the proxy only restates the age, and would take a part of its effect.
        is_guess = [name for name in X if group_of(name) == "energy"] == [ENERGY]
        columns = [name for name in numbers_in(X) if name != ENERGY or not is_guess]
        # A few homes bear only the first regressors, so the area leads.
        scaled = Scaled.fit(X, sorted(columns, key=lambda name: name != AREA))
        spare = {_spare_of(X, name, name + AS_WORDED) for name in X if name + AS_WORDED in X}
        categories = [name for name in categories_in(X) if not is_location(name) and name not in spare]
        design = cls(scaled, {}, {}, Dummies.fit(X, categories, MOST_LEVELS), Periods.fit(X))
        continuous = [column for column, name in enumerate(scaled.columns) if X[name].nunique() > MOST_LEVELS]
        if yeo_johnson:
            numbers = scaled.apply(X)
            design.powers = {column: float(stats.yeojohnson_normmax(numbers[:, column])) for column in continuous}
        numbers = design._numbers(X)
        for column in continuous:
            name = scaled.columns[column]
            stated = numbers[X[name].notna(), column]
            shares = np.linspace(0.05, 0.95, min(knots, len(stated) // HOMES_A_KNOT))
            at = np.unique(np.quantile(stated, shares))
            if len(at) > 2 and (name in (AREA, "year_built") or is_location(name)):
                design.knots[column] = at
        return design

    @property
    def sources(self) -> list[str]:
        """The table's column behind each regressor."""
        bends = [self.scaled.columns[column] for column, at in self.knots.items() for _ in at[2:]]
        return [*[DATE] * len(self.periods.starts), *self.scaled.sources, *self.dummies.sources, *bends]

    def matrix(self, X: pd.DataFrame) -> np.ndarray:
        numbers = self._numbers(X)
        bends = [natural_spline(numbers[:, column], at) for column, at in self.knots.items()]
        return np.hstack([self.periods.dummies(X), numbers, self.dummies.apply(X), *bends])

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        numbers = self.scaled.apply(X)
        for column, power in self.powers.items():
            numbers[:, column] = stats.yeojohnson(numbers[:, column], power)
        return numbers


@dataclass
class Within:
    """Least squares on what differs within zones, which takes any number of them at no cost."""

    zones: np.ndarray  # 0 is for homes of no zone; where it has few, its intercept is the average home's
    used: np.ndarray  # the regressors that the zones and the earlier regressors don't already hold
    means: np.ndarray  # of those, by zone
    matrix: np.ndarray  # those, less their means
    inverse: np.ndarray  # of the matrix's cross-product

    @classmethod
    def of(cls, matrix: np.ndarray, zones: np.ndarray) -> "Within":
        means = _means(matrix, zones)
        centred = matrix - means[zones]
        products, sizes = centred.T @ centred, len(matrix) * matrix.var(axis=0)
        own = products.diagonal() > HELD_BY_ZONES * sizes
        used = independent(products * np.outer(own, own), sizes, (len(matrix) - len(means)) // 3)
        return cls(zones, used, means[:, used], centred[:, used], linalg.inv(products[np.ix_(used, used)]))

    @property
    def freedom(self) -> int:
        return len(self.zones) - len(np.unique(self.zones)) - len(self.used)

    def solve(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slopes, each zone's intercept, and the residuals."""
        levels, counts = _means(y[:, None], self.zones)[:, 0], np.bincount(self.zones)
        slopes = self.inverse @ (self.matrix.T @ y)
        intercepts = levels - self.means @ slopes
        if counts[0] < MIN_ADS:
            intercepts[0] = np.average(intercepts, weights=counts)
        return slopes, intercepts, y - levels[self.zones] - self.matrix @ slopes


def natural_spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The columns that bend a straight line between the knots, and leave it straight beyond them."""
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return (steps[:, :-1] - steps[:, -1:]) / (knots[-1] - knots[0])


def independent(products: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """From their cross-product, the first columns that each add something to those before."""
    left = products.copy()
    used: list[int] = []
    for column in range(len(left)):
        if len(used) < most and left[column, column] > ALIASED * sizes[column] + 1e-9:
            used.append(column)
            left -= np.outer(left[column], left[column] / left[column, column])
    return np.array(used, int)


def _spare_of(X: pd.DataFrame, fact: str, worded: str) -> str:
    """A fact and a portal's wording of it would split one effect. The wording is finer, if as many homes have it."""
    return fact if X[fact].dtype == "category" and X[worded].count() >= 0.95 * X[fact].count() else worded


def _means(matrix: np.ndarray, zones: np.ndarray) -> np.ndarray:
    return pd.DataFrame(matrix).groupby(zones).mean().reindex(range(zones.max() + 1), fill_value=0).to_numpy(float)
