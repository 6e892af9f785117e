"""The hedonic models, and the comparative method, which takes its rates of adjustment from one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from scipy.spatial import KDTree
from sklearn.linear_model import LinearRegression

from multimodal_avm.bench.rivals import fixed_effects
from multimodal_avm.bench.rivals.base import Findings, Rival, Space
from multimodal_avm.bench.rivals.design import Design, effect_steps
from multimodal_avm.bench.rivals.fixed_effects import WithinEstimator, Zones
from multimodal_avm.bench.rivals.table import (
    AREA,
    DATE,
    CannotRun,
    DummyEncoder,
    ages_of,
    numbers_in,
    places_of,
    traits_in,
    varies,
)
from multimodal_avm.evaluate.significance import moran_of

POWERS = (-2, 2)  # the range of the Box–Cox search
CANDIDATES = 60  # the nearest homes, from which comparables are chosen
LEAST_ADJUSTMENT = 0.05  # in logs; it keeps a comparable that needs none from taking all the weight
APART = 1e3  # between zones, so that a search leaves its own only when that runs out
ROWS_AT_A_TIME = 1000


@dataclass
class BoxCox:
    """Box and Cox's transformation of the price. A price is positive, so Yeo and Johnson's is the same of price + 1.

    Prices are taken over their geometric mean. Powers then compete by their residuals alone, with no Jacobian, and
    slopes still read as effects on the log price of an average home.
    """

    power: float
    shift: float
    unit: float

    @classmethod
    def of(cls, log_prices: np.ndarray, shift: float, power: float = 0) -> "BoxCox":
        return cls(power, shift, float(np.exp(np.log(np.exp(log_prices) + shift).mean())))

    @classmethod
    def likeliest(cls, fit: WithinEstimator, log_prices: np.ndarray, shift: float) -> "BoxCox":
        found = optimize.minimize_scalar(
            lambda power: cls.of(log_prices, shift, power).deviance(fit, log_prices), bounds=POWERS
        )
        return cls.of(log_prices, shift, float(found.x))

    def deviance(self, fit: WithinEstimator, log_prices: np.ndarray) -> float:
        return len(log_prices) * float(np.log(np.mean(fit.solve(self.transform(log_prices))[2] ** 2) + 1e-300))

    def transform(self, log_prices: np.ndarray) -> np.ndarray:
        return special.boxcox((np.exp(log_prices) + self.shift) / self.unit, self.power)

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        return np.log(special.inv_boxcox(values, self.power) * self.unit - self.shift)


@dataclass(kw_only=True, eq=False, repr=False)
class Hedonic(Rival):
    """Least squares, with fixed effects for neighbourhoods and periods."""

    scale: str = "log"  # or `box-cox`, of the price; or `yeo-johnson`, of the price and the continuous regressors
    knots: int = 4
    most_homes: int | None = 1_000_000

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        is_yeo_johnson = self.scale == "yeo-johnson"
        self.design_, self.zones_ = Design.fit(X, self.knots, is_yeo_johnson), Zones.fine(X, self.seed)
        self.fit_ = WithinEstimator.of(self.design_.transform(X), self.zones_.codes(X) + 1)
        self.power_ = BoxCox.of(y, 0) if self.scale == "log" else BoxCox.likeliest(self.fit_, y, float(is_yeo_johnson))
        self.slopes_, self.intercepts_, self.residuals_ = self.fit_.solve(self.power_.transform(y))
        self.homes_, self.log_prices_ = X, y

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        values = self.regressors(X) @ self.slopes_ + self.intercepts_[self.zones_.codes(X) + 1]
        if self.power_.power:  # other scales than the log end, and a value must not fall off them
            values = values.clip(*self.power_.transform(np.quantile(self.log_prices_, [0, 1])))
        return self.power_.inverse_transform(values)

    def regressors(self, X: pd.DataFrame) -> np.ndarray:
        return self.design_.transform(X)[:, self.fit_.used]

    def space(self) -> Space:
        return {"knots": [0, 3, 4, 5, 7]}

    def findings(self) -> Findings:
        tables, (steps, contrasts) = {}, effect_steps(self.design_, self.fit_.used, self.homes_)
        if len(steps):
            found = fixed_effects.covariances(self.fit_, self.residuals_, self.homes_)
            effects = fixed_effects.percentage_effects(contrasts @ self.slopes_, contrasts, found)
            tables[f"Percentage effects, with 95% intervals from the {list(found)[-1]} errors"] = steps.join(effects)
        return Findings(tables | {"Diagnostics": self._diagnostics()})

    def _diagnostics(self) -> pd.DataFrame:
        fit, residuals, log_prices, homes = self.fit_, self.residuals_, self.log_prices_, self.homes_
        target = self.power_.transform(log_prices)
        explained = 1 - residuals.var() / target.var()
        best = BoxCox.likeliest(fit, log_prices, self.power_.shift)
        rows: list[tuple[Any, ...]] = [
            ("Homes", len(homes)),
            ("Regressors", len(fit.used)),
            (f"Zones ({self.zones_})", len(self.zones_)),
            ("Periods", len(self.design_.periods.starts) + 1),
            ("R²", explained),
            ("Adjusted R²", 1 - (1 - explained) * (len(homes) - 1) / fit.freedom),
            ("Breusch–Pagan: the variance is even", *fixed_effects.breusch_pagan(fit, residuals)),
            ("RESET: the form is right", *fixed_effects.reset(fit, target, residuals)),
            ("The likeliest power of the price", best.power),
        ]
        for name, fixed in (("log", 0), ("plain", 1)):
            ratio = BoxCox.of(log_prices, best.shift, fixed).deviance(fit, log_prices) - best.deviance(fit, log_prices)
            rows.append((f"Box–Cox likelihood ratio: the {name} price will do", ratio, stats.chi2.sf(ratio, 1)))
        if km := fixed_effects.conley_km(homes):
            moran = moran_of(residuals, places_of(homes)[0])
            rows.append(("Moran's I: neighbours' residuals are unrelated", moran["i"], moran["p"]))
            rows.append(("Reach of the Conley errors, km", km))
        return pd.DataFrame([(*row, np.nan)[:3] for row in rows], columns=["figure", "value", "p_value"])


@dataclass(kw_only=True, eq=False, repr=False)
class PlainHedonic(Rival):
    """The Hong Kong paper's least squares: the price in money, straight in every column, and age only times area.

    It has no effects for zones. The date is a trend, in place of the paper's published price index.
    """

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.columns_ = numbers_in(X) + [DATE] * varies(X, DATE)
        self.newest_ = X["year_built"].max() if {AREA, "year_built"} <= set(self.columns_) else None
        self.usual_ = self._numbers(X).quantile([0.002, 0.5, 0.998])
        self.dummies_ = DummyEncoder().fit(X[traits_in(X)])
        if not self.columns_ and not self.dummies_.levels_:
            raise CannotRun("no column but the place varies among these homes")
        self.line_, self.least_ = LinearRegression().fit(self._matrix(X), np.exp(y)), np.exp(np.quantile(y, 0.01))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        # A straight line goes below zero for the cheapest homes.
        return np.log(self.line_.predict(self._matrix(X)).clip(self.least_))

    def _numbers(self, X: pd.DataFrame) -> pd.DataFrame:
        numbers = X[self.columns_]
        return numbers if self.newest_ is None else numbers.assign(year_built=ages_of(X, self.newest_) * X[AREA])

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        numbers, (low, middle, high) = self._numbers(X).to_numpy(float), np.nan_to_num(self.usual_.to_numpy(float))
        scaled = (numbers.clip(low, high) - middle) / np.where(high > low, high - low, 1)
        return np.hstack([np.nan_to_num(scaled), self.dummies_.transform(X)])


@dataclass(kw_only=True, eq=False, repr=False)
class Comparative(Rival):
    """The classic comparative method: a few like homes nearby, each adjusted for how it differs, and then reconciled.

    The rates of adjustment are those of a straight hedonic model within neighbourhoods, as a paired sale gives.
    """

    comparables: int = 8
    nearness: float = 0.3  # the farthest candidate is as poor as one whose adjustments add up to this
    most_homes: int | None = Hedonic.most_homes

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
