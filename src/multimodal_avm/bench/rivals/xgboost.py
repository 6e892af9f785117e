"""XGBoost, on all columns or on those that recursive feature elimination keeps."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import RFECV
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from multimodal_avm.bench.rivals.contract import CannotRun, Findings, Space
from multimodal_avm.bench.rivals.learner import Learner
from multimodal_avm.bench.rivals.tuning import inner_splits

RANGES: Space = {
    "n_estimators": (200, 2000),
    "learning_rate": (0.007, 0.1),
    "max_depth": (3, 11),
    "min_child_weight": (1.0, 30.0),
    "colsample_bytree": (0.2, 1.0),
}
DROPPED_A_STEP = 0.12


def booster() -> XGBRegressor:
    return XGBRegressor(
        n_estimators=600,
        learning_rate=0.04,
        max_depth=6,
        min_child_weight=5,
        subsample=0.8,
        colsample_bytree=0.5,
        importance_type="total_gain",
    )


def xgboost(open_data: bool = True) -> Learner:
    return Learner(regressor=booster(), ranges=RANGES, takes_gaps=True, open_data=open_data)


@dataclass(kw_only=True, eq=False, repr=False)
class Eliminating(Learner):
    """A quicker booster ranks the columns, and one inner split says how many to keep."""

    regressor: Any = field(default_factory=booster)
    ranges: Space | None = field(default_factory=lambda: RANGES)
    takes_gaps: bool = True

    def train(self, regressor: Any, X: pd.DataFrame, matrix: np.ndarray, y: np.ndarray) -> Any:
        if matrix.shape[1] < 2:
            raise CannotRun("there is only one column, so none to eliminate")
        # By total gain, noise that offers many splits would outrank a telling flag that offers one.
        quick = clone(regressor).set_params(n_estimators=100, learning_rate=0.15, max_depth=5, importance_type="gain")
        selector = RFECV(
            quick, step=DROPPED_A_STEP, cv=inner_splits(X, self.seed)[:2], scoring="neg_mean_absolute_error"
        )
        return make_pipeline(selector, regressor).fit(matrix, y)

    def findings(self) -> Findings:
        selector = self.regressor_[0]
        ranks = pd.Series(selector.ranking_, self.encoding_.sources).groupby(level=0).min().sort_values(kind="stable")
        tried = selector.cv_results_
        return Findings(
            {
                "Columns by rank; those of rank 1 are kept": ranks.rename_axis("column").reset_index(name="rank"),
                "Inner error by the number of inputs kept": pd.DataFrame(
                    {"inputs": tried["n_features"], "error": -100 * tried["mean_test_score"]}
                ),
            }
        )
