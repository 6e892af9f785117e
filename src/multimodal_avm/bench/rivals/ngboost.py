"""NGBoost, which gives each home's log price a normal distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from ngboost import NGBRegressor
from sklearn.tree import DecisionTreeRegressor

from multimodal_avm.bench.rivals.contract import Rival, Space, check_size
from multimodal_avm.bench.rivals.encoding import Encoding

MOST_HOMES = 200_000
HOMES_A_TREE = 4000
PATIENCE = 25
HELD_OUT, MOST_HELD_OUT = 0.1, 1000


@dataclass(kw_only=True, eq=False, repr=False)
class NgBoost(Rival):
    """It stops when the likelihood of a held-out tenth does, since its deviations would go on shrinking."""

    learning_rate: float = 0.04
    depth: int = 5
    rounds: int = 500

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        check_size(X, MOST_HOMES)
        self.encoding_, matrix = Encoding.learn(X, y, self.seed)
        # The deviation is learned by shallower trees, as a leaf of a few homes would make it far too small.
        trees = [
            DecisionTreeRegressor(max_depth=self.depth, min_samples_leaf=5, random_state=self.seed),
            DecisionTreeRegressor(max_depth=2, min_samples_leaf=30, random_state=self.seed),
        ]
        held = np.random.default_rng(self.seed).permutation(len(X)) < min(HELD_OUT * len(X), MOST_HELD_OUT)
        self.booster_ = NGBRegressor(
            Base=trees,
            n_estimators=self.rounds,
            learning_rate=self.learning_rate,
            minibatch_frac=min(0.6, HOMES_A_TREE / len(X)),
            col_sample=0.5,
            random_state=self.seed,
            verbose=False,
        ).fit(matrix[~held], y[~held], matrix[held], y[held], early_stopping_rounds=PATIENCE)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._distribution(X).loc

    def deviations(self, X: pd.DataFrame) -> np.ndarray:
        return self._distribution(X).scale

    def space(self) -> Space:
        return {"learning_rate": (0.01, 0.1), "depth": (3, 8)}

    def _distribution(self, X: pd.DataFrame) -> Any:
        return self.booster_.pred_dist(self.encoding_.apply(X), max_iter=self.booster_.best_val_loss_itr + 1)
