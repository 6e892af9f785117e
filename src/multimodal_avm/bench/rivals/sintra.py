"""The Sintra paper's models: M0 to M3 by least squares, and M4 and M5 by GTWR. All have the same traits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from multimodal_avm.bench.rivals.contract import (
    CannotRun,
    Findings,
    Rival,
    Space,
    check_size,
    map_of,
    placed_rows,
)
from multimodal_avm.bench.rivals.design import Within
from multimodal_avm.bench.rivals.gtwr import Gtwr, aicc
from multimodal_avm.bench.rivals.sintra_variables import Territory, Traits
from multimodal_avm.bench.rivals.table import DATE, places_of, varies
from multimodal_avm.bench.rivals.zones import Periods, Zones
from multimodal_avm.evaluate.ratios import ratio_study

MOST_LOCAL_HOMES = 200_000
UNIT = "as the change in log price for one standard deviation, or for a level"


@dataclass(kw_only=True, eq=False, repr=False)
class _Sintra(Rival):
    territory: bool = False

    def learn_variables(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.territory_ = Territory.fit(X) if self.territory else Territory({})
        self.traits_ = Traits.fit(X, y)

    @property
    def names(self) -> list[str]:
        return [*self.traits_.names, *self.territory_.names]

    def variables(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.traits_.apply(X), self.territory_.apply(X)])

    def tables(self, y: np.ndarray, fitted: np.ndarray, parameters: float, more: dict) -> dict[str, pd.DataFrame]:
        """The paper's indicators. It takes them on the homes that were fitted, so they flatter a flexible model."""
        ratios, residuals = ratio_study(np.exp(fitted), np.exp(y)), y - fitted
        figures = more | {
            "Parameters": parameters,
            "Adjusted R²": 1 - np.mean(residuals**2) / y.var() * (len(y) - 1) / (len(y) - parameters),
            "AICc": aicc(residuals, parameters, len(y)),
            "COD": ratios["cod"],
            "PRD": ratios["prd"],
        }
        tables = {"Fit to the training homes": pd.DataFrame(figures.items(), columns=["figure", "value"])}
        return tables | ({"Territorial components": self.territory_.loadings()} if self.territory else {})


@dataclass(kw_only=True, eq=False, repr=False)
class Global(_Sintra):
    zones: Literal["coarse", "fine"] | None = None  # the paper's parishes and localities

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.zones_ = getattr(Zones, self.zones)(X, self.seed) if self.zones else Zones.whole()
        if self.zones and len(self.zones_) < 2:
            raise CannotRun("it needs zones: a district, a postcode, or coordinates for 50 homes")
        self.learn_variables(X, y)
        self.periods_ = Periods.fit(X)
        fit = Within.of(self._matrix(X), self.zones_.codes(X) + 1)
        self.slopes_, self.intercepts_, residuals = fit.solve(y)
        self.used_, self.outcome_ = fit.used, (y, y - residuals, len(y) - fit.freedom)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._matrix(X)[:, self.used_] @ self.slopes_ + self.intercepts_[self.zones_.codes(X) + 1]

    def findings(self) -> Findings:
        tables = self.tables(*self.outcome_, {f"Zones ({self.zones_})": len(self.zones_)})
        slopes = pd.DataFrame({"regressor": pd.Series(self.names), "coefficient": pd.Series(self.slopes_, self.used_)})
        return Findings(tables | {f"Coefficients, {UNIT}": slopes.dropna().reset_index(drop=True)})

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.variables(X), self.periods_.dummies(X)])


@dataclass(kw_only=True, eq=False, repr=False)
class Local(_Sintra):
    """A date outside training counts as the nearest in it. A home without a place gets the global coefficients."""

    timed: bool = True
    kernel: Literal["gaussian", "bisquare"] = "gaussian"
    shrinkage: float = 1.0

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        check_size(X, MOST_LOCAL_HOMES)
        placed = placed_rows(X)
        self.homes_, y = X[placed], y[placed]
        self.learn_variables(self.homes_, y)
        self.days_ = self.homes_[DATE].quantile([0, 0.5, 1]).to_numpy() if varies(self.homes_, DATE) else np.zeros(3)
        points = self._points(self.homes_, undated=self.days_[1])
        self.gtwr_ = Gtwr(points, self._matrix(self.homes_), y, self.kernel, self.shrinkage)
        self.bandwidth_ = self.gtwr_.search(self.timed, self.seed)
        self.overall_ = np.linalg.lstsq(self.gtwr_.matrix, y)[0]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        coefficients, placed = np.tile(self.overall_, (len(X), 1)), places_of(X)[1]
        coefficients[placed] = self.gtwr_.coefficients(self._points(X, self.days_[2])[placed], self.bandwidth_)
        return (coefficients * self._matrix(X)).sum(axis=1)

    def space(self) -> Space:
        return {"kernel": ["gaussian", "bisquare"], "shrinkage": (0.1, 10.0)}

    def findings(self) -> Findings:
        fit, bandwidth = self.gtwr_.fit(self.bandwidth_), self.bandwidth_
        names = ["the constant", *self.names]
        chosen = {"Neighbours": bandwidth.neighbours, "km that a year counts for": 365.25 * bandwidth.km_a_day}
        spread = pd.DataFrame(np.percentile(fit.coefficients, [5, 25, 50, 75, 95], axis=0).T, names)
        spread = spread.set_axis(["p5", "p25", "median", "p75", "p95"], axis=1).assign(overall=self.overall_)
        tables = self.tables(self.gtwr_.y, fit.fitted, fit.parameters, chosen)
        tables[f"Local coefficients, {UNIT}"] = spread.reset_index(names="regressor")
        maps = {
            f"The coefficient of {name}": map_of(self.homes_, column)
            for name, column in zip(names, fit.coefficients.T, strict=True)
        }
        return Findings(tables, maps)

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([np.ones(len(X)), self.variables(X)])

    def _points(self, X: pd.DataFrame, undated: float) -> np.ndarray:
        days = X.reindex(columns=[DATE])[DATE].fillna(undated).clip(self.days_[0], self.days_[2])
        return np.column_stack([places_of(X)[0], days])
