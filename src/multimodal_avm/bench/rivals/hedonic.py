"""Hedonic least squares, with fixed effects for neighbourhoods and periods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from multimodal_avm.bench.rivals.contract import Findings, Rival, Space, check_size
from multimodal_avm.bench.rivals.design import Design, Within
from multimodal_avm.bench.rivals.hedonic_tables import hedonic_findings
from multimodal_avm.bench.rivals.zones import Zones

MOST_HOMES = 1_000_000
POWERS = (-2, 2)


@dataclass
class Power:
    """Box and Cox's transformation of the price. A price is positive, so Yeo and Johnson's is the same of price + 1.

    Prices are taken over their geometric mean. Powers then compete by their residuals alone, with no Jacobian, and
    slopes still read as effects on the log price of an average home.
    """

    power: float
    shift: float
    unit: float

    @classmethod
    def of(cls, log_prices: np.ndarray, shift: float, power: float = 0) -> "Power":
        return cls(power, shift, float(np.exp(np.log(np.exp(log_prices) + shift).mean())))

    @classmethod
    def likeliest(cls, fit: Within, log_prices: np.ndarray, shift: float) -> "Power":
        found = optimize.minimize_scalar(
            lambda power: cls.of(log_prices, shift, power).deviance(fit, log_prices), bounds=POWERS
        )
        return cls.of(log_prices, shift, float(found.x))

    def deviance(self, fit: Within, log_prices: np.ndarray) -> float:
        return len(log_prices) * float(np.log(np.mean(fit.solve(self.apply(log_prices))[2] ** 2) + 1e-300))

    def apply(self, log_prices: np.ndarray) -> np.ndarray:
        return special.boxcox((np.exp(log_prices) + self.shift) / self.unit, self.power)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return np.log(special.inv_boxcox(values, self.power) * self.unit - self.shift)


@dataclass(kw_only=True, eq=False, repr=False)
class Hedonic(Rival):
    scale: str = "log"  # or `box-cox`, of the price; or `yeo-johnson`, of the price and the continuous regressors
    knots: int = 4

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        check_size(X, MOST_HOMES)
        is_yeo_johnson = self.scale == "yeo-johnson"
        self.design_, self.zones_ = Design.fit(X, self.knots, is_yeo_johnson), Zones.fine(X, self.seed)
        self.fit_ = Within.of(self.design_.matrix(X), self.zones_.codes(X) + 1)
        self.power_ = Power.of(y, 0) if self.scale == "log" else Power.likeliest(self.fit_, y, float(is_yeo_johnson))
        self.slopes_, self.intercepts_, self.residuals_ = self.fit_.solve(self.power_.apply(y))
        self.homes_, self.log_prices_ = X, y

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        values = self.regressors(X) @ self.slopes_ + self.intercepts_[self.zones_.codes(X) + 1]
        if self.power_.power:  # other scales than the log end, and a value must not fall off them
            values = values.clip(*self.power_.apply(np.quantile(self.log_prices_, [0, 1])))
        return self.power_.undo(values)

    def regressors(self, X: pd.DataFrame) -> np.ndarray:
        return self.design_.matrix(X)[:, self.fit_.used]

    def space(self) -> Space:
        return {"knots": [0, 3, 4, 5, 7]}

    def findings(self) -> Findings:
        return hedonic_findings(self)
