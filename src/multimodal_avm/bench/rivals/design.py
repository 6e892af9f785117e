"""The regressors of the hedonic models, and the plain steps for which their effects are reported."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.bench.rivals.fixed_effects import Periods
from multimodal_avm.bench.rivals.table import (
    AREA,
    DATE,
    DummyEncoder,
    ImputingScaler,
    is_location,
    numbers_in,
    traits_in,
)
from multimodal_avm.explain.groups import group_of
from multimodal_avm.features.inputs import AS_WORDED, ENERGY
from multimodal_avm.text.masking.contacts import redact

MOST_LEVELS = 12
HOMES_A_KNOT = 40
QUARTILES = (25, 50, 75)


@dataclass
class Design:
    """Numbers, natural cubic splines in area, age and access, dummies for categories, and dummies for periods."""

    scaled: ImputingScaler
    powers: dict[int, float]  # Yeo–Johnson's, by column of the scaled numbers
    knots: dict[int, np.ndarray]
    dummies: DummyEncoder
    periods: Periods

    @classmethod
    def fit(cls, X: pd.DataFrame, knots: int, yeo_johnson: bool = False) -> "Design":
        # Where no ad speaks of energy the proxy only restates the age, and would take a part of its effect.
        is_guess = [name for name in X if group_of(name) == "energy"] == [ENERGY]
        columns = [name for name in numbers_in(X) if name != ENERGY or not is_guess]
        # A few homes bear only the first regressors, so the area leads.
        scaled = ImputingScaler().fit(X[sorted(columns, key=lambda name: name != AREA)])
        spare = {_spare_of(X, name, name + AS_WORDED) for name in X if name + AS_WORDED in X}
        categories = [name for name in traits_in(X) if name not in spare]
        design = cls(scaled, {}, {}, DummyEncoder(MOST_LEVELS).fit(X[categories]), Periods.fit(X))
        continuous = [column for column, name in enumerate(scaled.columns_) if X[name].nunique() > MOST_LEVELS]
        if yeo_johnson:
            numbers = scaled.transform(X)
            design.powers = {column: float(stats.yeojohnson_normmax(numbers[:, column])) for column in continuous}
        numbers = design._numbers(X)
        for column in continuous:
            name = scaled.columns_[column]
            stated = numbers[X[name].notna(), column]
            shares = np.linspace(0.05, 0.95, min(knots, len(stated) // HOMES_A_KNOT))
            at = np.unique(np.quantile(stated, shares))
            if len(at) > 2 and (name in (AREA, "year_built") or is_location(name)):
                design.knots[column] = at
        return design

    @property
    def sources(self) -> list[str]:
        """The table's column behind each regressor."""
        bends = [self.scaled.columns_[column] for column, at in self.knots.items() for _ in at[2:]]
        return [*[DATE] * len(self.periods.starts), *self.scaled.sources_, *self.dummies.sources_, *bends]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        numbers = self._numbers(X)
        bends = [natural_spline(numbers[:, column], at) for column, at in self.knots.items()]
        return np.hstack([self.periods.dummies(X), numbers, self.dummies.transform(X), *bends])

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        numbers = self.scaled.transform(X)
        for column, power in self.powers.items():
            numbers[:, column] = stats.yeojohnson(numbers[:, column], power)
        return numbers


def natural_spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The columns that bend a straight line between the knots, and leave it straight beyond them."""
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return (steps[:, :-1] - steps[:, -1:]) / (knots[-1] - knots[0])


def _spare_of(X: pd.DataFrame, fact: str, worded: str) -> str:
    """A fact and a portal's wording of it would split one effect. The wording is finer, if as many homes have it."""
    return fact if X[fact].dtype == "category" and X[worded].count() >= 0.95 * X[fact].count() else worded


def effect_steps(design: Design, used: np.ndarray, homes: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Steps that a person can picture, such as 10% more area, and what they do to a median home's `used` regressors."""
    steps = list(_steps(design, homes))
    usual = homes.iloc[[0] * (2 * len(steps))].reset_index(drop=True)
    usual[design.scaled.columns_] = homes[design.scaled.columns_].median().to_numpy()
    for row, (name, _, before, after) in enumerate(steps):
        usual.loc[[2 * row, 2 * row + 1], name] = [before, after]
    regressors = design.transform(usual)[:, used] if steps else np.zeros((0, len(used)))
    contrasts = regressors[1::2] - regressors[::2]
    # A column that the zones or other columns already hold has no effect of its own.
    felt = contrasts.any(axis=1)
    names = pd.DataFrame([step[:2] for step in steps], columns=["column", "change"])
    return names[felt].reset_index(drop=True), contrasts[felt]


def _steps(design: Design, homes: pd.DataFrame) -> Iterator[tuple[str, str, Any, Any]]:
    """Each column, a change in it in words, and its values before and after."""
    for column, name in enumerate(design.scaled.columns_):
        stated = homes[name].dropna()
        if stated.nunique() == 2:
            low, high = stated.min(), stated.max()
            yield name, "yes against no" if (low, high) == (0, 1) else f"{high:g} against {low:g}", low, high
            continue
        is_logged = name == AREA or not np.isnan(design.scaled.scaler_.shifts[column])
        is_whole = bool((stated % 0.25 == 0).all())
        step = 10 if name == "year_built" else 1 if is_whole and stated.std() < 5 else float(f"{stated.std():.1g}")
        for at in np.unique(np.percentile(stated, QUARTILES if column in design.knots else [50], method="lower")):
            if is_logged and at > 0 and (name == AREA or step != 1):
                yield name, f"10% more than {at:.4g}", at, 1.1 * at
            elif at + step <= stated.max():
                yield name, f"{at + step:.4g} against {at:.4g}", at, at + step
            else:
                yield name, f"{at:.4g} against {max(at - step, stated.min()):.4g}", max(at - step, stated.min()), at
    for name, (base, *others) in design.dummies.levels_.items():
        yield from ((name, redact(f"{level} against {base}"), base, level) for level in others)
