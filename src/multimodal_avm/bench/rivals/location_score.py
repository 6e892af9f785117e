"""LightGBM on the SHAP location scores, in place of the coordinates, zones and territorial columns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from multimodal_avm.bench.rivals.classics import lightgbm
from multimodal_avm.bench.rivals.contract import Findings, Rival, Space, check_size, map_of, placed_rows
from multimodal_avm.bench.rivals.table import DEGREES, PLACE, is_location
from multimodal_avm.explain.location_score import OVERALL, LocationScores

MOST_HOMES = 200_000
FOLDS = 3
# TreeSHAP's cost grows with the trees and their depth, so the scores come from a smaller booster.
SCORER = {"n_estimators": 200, "learning_rate": 0.1, "max_depth": 6, "num_leaves": 24}
FULL_SCORE = 5  # in logs: so wide that no score is clipped


@dataclass(kw_only=True, eq=False, repr=False)
class LocationScore(Rival):
    """A new home gets the mean score of the five nearest training homes, as in the paper.

    A training home's own score comes from a booster that never saw it, or it would carry the home's price.
    """

    model: Any = field(default_factory=lightgbm)

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        check_size(X, MOST_HOMES)
        placed_rows(X)
        model = clone(self.model).set_params(seed=self.seed, threads=self.threads)
        scorer = lightgbm().set_params(seed=self.seed, threads=self.threads)
        scorer.regressor.set_params(**SCORER)
        folds = []
        for used, left in KFold(FOLDS, shuffle=True, random_state=self.seed).split(X):
            scorer.learn(X.iloc[used], y[used])
            shap = scorer.regressor_.predict(scorer.encoding_.apply(X.iloc[left]), pred_contrib=True)[:, :-1]
            sources = ["place" if name in PLACE else name for name in scorer.encoding_.sources]
            folds.append(pd.DataFrame(shap, left).T.groupby(sources).sum().T)
        effects = pd.concat(folds).sort_index().fillna(0)
        self.scores_ = LocationScores.of(effects, np.ones(len(X)), X[DEGREES].to_numpy(float), FULL_SCORE)
        self.model_ = model.fit(_with_scores(X, self.scores_.homes()), y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model_.predict(_with_scores(X, self.scores_.at(X[DEGREES].to_numpy(float))))

    def space(self) -> Space:
        return {f"model__{name}": choices for name, choices in self.model.space().items()}

    def findings(self) -> Findings:
        homes = self.scores_.homes()
        percents = map_of(homes, homes[f"{OVERALL}_percent"].to_numpy())
        return Findings(self.model_.findings().tables, {"What its location adds to a home's price, %": percents})


def _with_scores(X: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """A place far from every training home scores as the average place."""
    kept = X.drop(columns=[name for name in X if is_location(name)]).reset_index(drop=True)
    return kept.join(scores.filter(like="_score").fillna(0).add_prefix("shap "))
