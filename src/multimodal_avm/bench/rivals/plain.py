"""The Hong Kong paper's least squares: the price in money, straight in every column, and age only times area."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from multimodal_avm.bench.rivals.contract import CannotRun, Rival
from multimodal_avm.bench.rivals.encoding import MOST_DUMMIES, Dummies
from multimodal_avm.bench.rivals.table import AREA, DATE, ages_of, categories_in, is_location, numbers_in, varies


@dataclass(kw_only=True, eq=False, repr=False)
class PlainHedonic(Rival):
    """It has no effects for zones. The date is a trend, in place of the paper's published price index."""

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.columns_ = numbers_in(X) + [DATE] * varies(X, DATE)
        self.newest_ = X["year_built"].max() if {AREA, "year_built"} <= set(self.columns_) else None
        self.usual_ = self._numbers(X).quantile([0.002, 0.5, 0.998])
        self.dummies_ = Dummies.fit(X, [name for name in categories_in(X) if not is_location(name)], MOST_DUMMIES)
        if not self.columns_ and not self.dummies_.levels:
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
        return np.hstack([np.nan_to_num(scaled), self.dummies_.apply(X)])
