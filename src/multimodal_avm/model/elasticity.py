"""How much more or less than usual a home's size counts, by its place, kind and other unordered features.

It is an R-learner (Nie and Wager, 2021): trees learn a factor on how much larger a home is than its features suggest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm.model.kernel import spread_of
from multimodal_avm.model.trees import Parameters, Trees

FACTORS = (-0.7, 1)  # the least and the most; above -1, so that a larger home is still worth more
RIDGE = 30
HALF_TRUSTED = 1000  # homes; from fewer, the factors are mostly noise
GROSS_ERROR = 1.5  # deviations
_BOOSTING = {
    "rounds": 150,
    "learning_rate": 0.06,
    "num_leaves": 12,
    "min_data_in_leaf": 30,
    "lambda_l2": 30,
    "feature_fraction": 0.7,
    "extra_trees": True,
    "feature_pre_filter": False,
}


@dataclass
class LocalElasticity:
    means: np.ndarray  # of the members' table
    slopes: np.ndarray  # from that table to the effect of size that it suggests
    usual: float
    trees: Trees

    @classmethod
    def fit(
        cls, table: pd.DataFrame, sizes: np.ndarray, errors: np.ndarray, weights: np.ndarray, runtime: Parameters
    ) -> Self | None:
        """`sizes` are the hedonic layer's effects, and `errors` what the comparables' estimate leaves."""
        if not np.ptp(sizes):
            return None
        means = table.mean().fillna(0).to_numpy()
        centred = np.nan_to_num(table.to_numpy() - means)
        products = centred.T @ centred
        slopes = np.linalg.solve(products + np.diag(RIDGE * products.diagonal() / len(table) + 1e-9), centred.T @ sizes)
        surprises = sizes - sizes.mean() - centred @ slopes
        surprises[np.abs(surprises) < 1e-3] = 1e-3
        limit, weights = GROSS_ERROR * spread_of(errors), weights * surprises**2
        factors = errors.clip(-limit, limit) / surprises * len(table) / (len(table) + HALF_TRUSTED)
        trees = Trees.fit(table.to_numpy(), factors, weights / weights.mean(), _BOOSTING | runtime)
        return cls(means, slopes, float(sizes.mean()), trees)

    def predict(self, table: pd.DataFrame, sizes: np.ndarray) -> np.ndarray:
        """What is added to the effect of size."""
        cells = table.to_numpy()
        surprises = sizes - self.usual - np.nan_to_num(cells - self.means) @ self.slopes
        return self.trees.predict(cells).clip(*FACTORS) * surprises
