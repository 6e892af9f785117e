"""Makes a rival of any regressor that takes a matrix of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from multimodal_avm.bench.rivals.contract import CannotRun, Findings, Rival, Space, check_size
from multimodal_avm.bench.rivals.encoding import Encoding
from multimodal_avm.bench.rivals.table import territorial_in

SHOWN_COLUMNS = 15


@dataclass(kw_only=True, eq=False, repr=False)
class Learner(Rival):
    regressor: Any
    ranges: Space | None = None  # of the regressor's own settings
    takes_gaps: bool = False
    open_data: bool = True  # whether it sees the territorial columns
    most_homes: int | None = None

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        check_size(X, self.most_homes or len(X))
        if not self.open_data:
            if not (territorial := territorial_in(X)):
                raise CannotRun("these homes have no open data to leave out; `model.space` adds it")
            X = X.drop(columns=territorial)
        self.encoding_, matrix = Encoding.learn(X, y, self.seed, self.takes_gaps)
        self.regressor_ = self.train(self._seeded(self.threads_for(X)), X, matrix, y)

    def train(self, regressor: Any, X: pd.DataFrame, matrix: np.ndarray, y: np.ndarray) -> Any:
        regressor.fit(matrix, y)
        return regressor

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.regressor_.predict(self.encoding_.apply(X)), float).reshape(len(X))

    def space(self) -> Space:
        return {f"regressor__{name}": choices for name, choices in (self.ranges or {}).items()}

    def findings(self) -> Findings:
        return importances(self.regressor_, self.encoding_.sources)

    def _seeded(self, threads: int) -> Any:
        """A fresh copy. Seeds and thread counts that its maker left open are ours, in a pipeline's steps too."""
        regressor, ours = clone(self.regressor, safe=False), {"random_state": self.seed, "n_jobs": threads}
        settings = regressor.get_params() if hasattr(regressor, "get_params") else {}
        for path, value in settings.items():
            if value is None and (name := path.rpartition("__")[2]) in ours:
                regressor.set_params(**{path: ours[name]})
        return regressor


def importances(regressor: Any, sources: list[str]) -> Findings:
    gains = getattr(regressor, "feature_importances_", np.zeros(0))
    if np.shape(gains) != (len(sources),) or not np.sum(gains):
        return Findings()
    shares = pd.Series(gains, sources, float).groupby(level=0).sum()
    shares = (100 * shares / shares.sum()).nlargest(SHOWN_COLUMNS).rename_axis("column")
    return Findings({"The columns that it leans on most": shares.reset_index(name="share_percent")})
