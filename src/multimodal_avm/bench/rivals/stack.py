"""Stacked generalisation: a light model learns, on homes that its members did not see, how to weigh them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from multimodal_avm.bench.rivals.catboost import CatBoost
from multimodal_avm.bench.rivals.classics import lightgbm, random_forest
from multimodal_avm.bench.rivals.contract import MIN_HOMES, CannotRun, Findings, Rival
from multimodal_avm.bench.rivals.hedonic import Hedonic
from multimodal_avm.bench.rivals.tuning import inner_splits
from multimodal_avm.bench.rivals.xgboost import xgboost

MEMBERS = {
    "ols": Hedonic,
    "random-forest": random_forest,
    "lightgbm": lightgbm,
    "xgboost": xgboost,
    "catboost": CatBoost,
}


@dataclass(kw_only=True, eq=False, repr=False)
class Stack(Rival):
    """In a large, dated market the weights are learned out of time."""

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        if len(X) < 2 * MIN_HOMES:
            raise CannotRun(f"it needs {2 * MIN_HOMES} homes to learn from, and there are {len(X)}")
        splits = inner_splits(X, self.seed)
        unseen = np.vstack([_values(self._members(X.iloc[used], y[used]), X.iloc[left]) for used, left in splits])
        prices = np.concatenate([y[left] for _, left in splits])
        self.errors_ = np.abs(unseen - prices[:, None]).mean(axis=0)
        self.judge_, self.members_ = LinearRegression(positive=True).fit(unseen, prices), self._members(X, y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.judge_.predict(_values(self.members_, X))

    def findings(self) -> Findings:
        table = {"member": list(MEMBERS), "weight": self.judge_.coef_, "inner_error": 100 * self.errors_}
        return Findings({"The members' weights": pd.DataFrame(table)})

    def _members(self, X: pd.DataFrame, y: np.ndarray) -> list[Rival]:
        return [make().set_params(seed=self.seed, threads=self.threads).fit(X, y) for make in MEMBERS.values()]


def _values(members: list[Rival], X: pd.DataFrame) -> np.ndarray:
    return np.column_stack([member.predict(X) for member in members])
