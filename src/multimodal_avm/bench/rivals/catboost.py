"""CatBoost, which is given the categories as they are, for its own ordered statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor

from multimodal_avm.bench.rivals.contract import Findings, Rival, Space
from multimodal_avm.bench.rivals.encoding import Encoding
from multimodal_avm.bench.rivals.learner import importances

FINE_BORDERS_FROM = 3000  # homes; with fewer, the time goes on empty bins


@dataclass(kw_only=True, eq=False, repr=False)
class CatBoost(Rival):
    iterations: int = 800
    learning_rate: float = 0.07
    depth: int = 6
    l2_leaf_reg: float = 3.0

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.encoding_ = Encoding.learn(X, y, self.seed, keep_gaps=True)[0]
        self.booster_ = CatBoostRegressor(
            **{name: getattr(self, name) for name in self.space()},
            border_count=127 if len(X) >= FINE_BORDERS_FROM else 31,
            rsm=0.5,
            max_ctr_complexity=1,
            random_seed=self.seed,
            thread_count=self.threads_for(X),
            allow_writing_files=False,  # it would leave a `catboost_info` in the working folder
            logging_level="Silent",
        )
        self.booster_.fit(self._frame(X), y, cat_features=self._categories.tolist())

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.booster_.predict(self._frame(X), thread_count=1), float)

    def space(self) -> Space:
        return {"iterations": (300, 2000), "learning_rate": (0.02, 0.15), "depth": (4, 8), "l2_leaf_reg": (0.5, 30.0)}

    def findings(self) -> Findings:
        return importances(self.booster_, self.encoding_.sources)

    @property
    def _categories(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.encoding_.sources, self.encoding_.many_levelled))

    def _frame(self, X: pd.DataFrame) -> pd.DataFrame:
        """The encoding's matrix, with codes in place of the levels' mean prices."""
        frame = pd.DataFrame(self.encoding_.apply(X))
        for position, name in zip(self._categories, self.encoding_.many_levelled, strict=True):
            frame[position] = X[name].cat.codes.to_numpy(int)
        return frame
