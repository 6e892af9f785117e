"""The learners that the base install has. The forests' and the neighbours' ranges follow the Hong Kong paper's."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from multimodal_avm.bench.rivals.base import Findings, Learner, Rival, Space
from multimodal_avm.bench.rivals.table import DEGREES, PLACE, is_location, map_of, placed_rows
from multimodal_avm.explain.location_score import OVERALL, LocationScores

MOST_HOMES = 200_000  # past it a forest fills gigabytes, and a search among all homes takes hours

_FOREST: Space = {
    "max_depth": (6, 20),
    "max_features": (0.15, 1.0),
    "min_samples_leaf": (1, 10),
    "min_samples_split": (2, 10),
    "n_estimators": (50, 200),
}

SCORE_FOLDS = 3
# TreeSHAP's cost grows with the trees and their depth, so the scores come from a smaller booster.
SCORER = {"n_estimators": 200, "learning_rate": 0.1, "max_depth": 6, "num_leaves": 24}
FULL_SCORE = 5  # in logs: so wide that no score is clipped


def random_forest() -> Learner:
    forest = RandomForestRegressor(100, max_depth=20, max_features=0.4, min_samples_leaf=2)
    return Learner(regressor=forest, ranges=_FOREST, most_homes=MOST_HOMES)


def extra_trees() -> Learner:
    forest = ExtraTreesRegressor(100, max_depth=20, max_features=0.6, min_samples_leaf=2)
    return Learner(regressor=forest, ranges=_FOREST, most_homes=MOST_HOMES)


def nearest_neighbours() -> Learner:
    ranges: Space = {"n_neighbors": (1, 15), "p": [1, 2], "weights": ["uniform", "distance"]}
    return Learner(regressor=KNeighborsRegressor(8, algorithm="brute"), ranges=ranges, most_homes=MOST_HOMES)


def adaboost() -> Learner:
    booster = AdaBoostRegressor(DecisionTreeRegressor(max_depth=8, max_features=0.4), n_estimators=60)
    ranges: Space = {"estimator__max_depth": (3, 14), "n_estimators": (30, 200), "learning_rate": (0.05, 1.5)}
    return Learner(regressor=booster, ranges=ranges, most_homes=MOST_HOMES)


def perceptron() -> Learner:
    network = MLPRegressor(hidden_layer_sizes=(64, 64), alpha=0.1, learning_rate_init=0.003, early_stopping=True)
    ranges: Space = {
        "regressor__hidden_layer_sizes": [(32,), (64, 64), (128, 64), (128, 128, 64)],
        "regressor__alpha": (0.001, 10.0),
        "regressor__learning_rate_init": (0.0005, 0.01),
    }
    standardised = TransformedTargetRegressor(network, transformer=StandardScaler())
    return Learner(regressor=standardised, ranges=ranges)


def lightgbm() -> Learner:
    booster = LGBMRegressor(
        n_estimators=600,
        learning_rate=0.04,
        max_depth=7,
        min_child_samples=10,
        subsample=0.8,
        subsample_freq=1,
        colsample_bytree=0.5,
        importance_type="gain",
        deterministic=True,
        force_col_wise=True,
        verbosity=-1,
    )
    ranges: Space = {
        "n_estimators": (200, 1500),
        "learning_rate": (0.01, 0.1),
        "num_leaves": (4, 127),
        "min_child_samples": (3, 60),
        "colsample_bytree": (0.2, 1.0),
    }
    return Learner(regressor=booster, ranges=ranges, takes_gaps=True)


@dataclass(kw_only=True, eq=False, repr=False)
class LocationScore(Rival):
    """LightGBM on the SHAP location scores, in place of the coordinates, zones and territorial columns.

    A new home gets the mean score of the five nearest training homes, as in the paper. A training home's own score
    comes from a booster that never saw it, or it would carry the home's price.
    """

    model: Any = field(default_factory=lightgbm)
    most_homes: int | None = MOST_HOMES

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        placed_rows(X)
        model = clone(self.model).set_params(seed=self.seed, threads=self.threads)
        scorer = lightgbm().set_params(seed=self.seed, threads=self.threads)
        scorer.regressor.set_params(**SCORER)
        folds = []
        for used, left in KFold(SCORE_FOLDS, shuffle=True, random_state=self.seed).split(X):
            scorer.learn(X.iloc[used], y[used])
            shap = scorer.regressor_.predict(scorer.encoder_.transform(X.iloc[left]), pred_contrib=True)[:, :-1]
            sources = ["place" if name in PLACE else name for name in scorer.encoder_.sources_]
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
