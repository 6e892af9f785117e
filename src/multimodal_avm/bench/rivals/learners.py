"""The machine-learning rivals. Those of the `baselines` extra import only their own library, when they are asked for.

The forests' and the neighbours' ranges follow the Hong Kong paper's.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from multimodal_avm.bench.rivals.base import Findings, Learner, Rival, Space, importances, inner_splits
from multimodal_avm.bench.rivals.hedonic import Hedonic
from multimodal_avm.bench.rivals.table import (
    DEGREES,
    MIN_HOMES,
    PLACE,
    CannotRun,
    MatrixEncoder,
    is_location,
    map_of,
    placed_rows,
)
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
DROPPED_A_STEP = 0.12  # of the columns, in recursive feature elimination
FINE_BORDERS_FROM = 3000  # homes; with fewer, CatBoost's time goes on empty bins
HOMES_A_TREE = 4000  # in NGBoost
PATIENCE, HELD_OUT, MOST_HELD_OUT = 25, 0.1, 1000  # of NGBoost's early stopping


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


def xgboost(kind: type[Learner] = Learner) -> Learner:
    from xgboost import XGBRegressor

    booster = XGBRegressor(
        n_estimators=600,
        learning_rate=0.04,
        max_depth=6,
        min_child_weight=5,
        subsample=0.8,
        colsample_bytree=0.5,
        importance_type="total_gain",
    )
    ranges: Space = {
        "n_estimators": (200, 2000),
        "learning_rate": (0.007, 0.1),
        "max_depth": (3, 11),
        "min_child_weight": (1.0, 30.0),
        "colsample_bytree": (0.2, 1.0),
    }
    return kind(regressor=booster, ranges=ranges, takes_gaps=True)


def xgboost_rfe() -> Learner:
    return xgboost(XgBoostRfe)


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


class XgBoostRfe(Learner):
    """XGBoost on the columns that recursive feature elimination keeps. A quicker booster ranks them."""

    def _regressor(self, X: pd.DataFrame) -> Any:
        if len(self.encoder_.sources_) < 2:
            raise CannotRun("there is only one column, so none to eliminate")
        regressor = super()._regressor(X)
        # By total gain, noise that offers many splits would outrank a telling flag that offers one.
        quick = clone(regressor).set_params(n_estimators=100, learning_rate=0.15, max_depth=5, importance_type="gain")
        selector = RFECV(
            quick, step=DROPPED_A_STEP, cv=inner_splits(X, self.seed)[:2], scoring="neg_mean_absolute_error"
        )
        return make_pipeline(selector, regressor)

    def findings(self) -> Findings:
        selector = self.regressor_[0]
        ranks = pd.Series(selector.ranking_, self.encoder_.sources_).groupby(level=0).min().sort_values(kind="stable")
        tried = selector.cv_results_
        return Findings(
            {
                "Columns by rank; those of rank 1 are kept": ranks.rename_axis("column").reset_index(name="rank"),
                "Inner error by the number of inputs kept": pd.DataFrame(
                    {"inputs": tried["n_features"], "error": -100 * tried["mean_test_score"]}
                ),
            }
        )


@dataclass(kw_only=True, eq=False, repr=False)
class CatBoost(Rival):
    """It is given the categories as they are, for its own ordered statistics."""

    iterations: int = 800
    learning_rate: float = 0.07
    depth: int = 6
    l2_leaf_reg: float = 3.0
    requires = ("catboost",)

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        from catboost import CatBoostRegressor

        self.encoder_ = MatrixEncoder(self.seed, keep_gaps=True).fit(X, y)
        self.categories_ = [self.encoder_.sources_.index(name) for name in self.encoder_.many_levelled_]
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
        self.booster_.fit(self._frame(X), y, cat_features=self.categories_)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.booster_.predict(self._frame(X), thread_count=1), float)

    def space(self) -> Space:
        return {"iterations": (300, 2000), "learning_rate": (0.02, 0.15), "depth": (4, 8), "l2_leaf_reg": (0.5, 30.0)}

    def findings(self) -> Findings:
        return importances(self.booster_, self.encoder_.sources_)

    def _frame(self, X: pd.DataFrame) -> pd.DataFrame:
        """The encoding's matrix, with codes in place of the levels' mean prices."""
        frame = pd.DataFrame(self.encoder_.transform(X))
        frame[self.categories_] = self.encoder_.codes(X).to_numpy()
        return frame


@dataclass(kw_only=True, eq=False, repr=False)
class NgBoost(Rival):
    """It stops when the likelihood of a held-out tenth does, since its deviations would go on shrinking."""

    learning_rate: float = 0.04
    depth: int = 5
    rounds: int = 500
    most_homes: int | None = MOST_HOMES
    requires = ("ngboost",)

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        from ngboost import NGBRegressor

        self.encoder_ = MatrixEncoder(self.seed)
        matrix = self.encoder_.fit_transform(X, y)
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
        return self.booster_.pred_dist(self.encoder_.transform(X), max_iter=self.booster_.best_val_loss_itr + 1)


@dataclass(kw_only=True, eq=False, repr=False)
class Stack(Rival):
    """A light model learns, on homes that its members did not see, how to weigh them.

    In a large, dated market those are the latest homes. `StackingRegressor` takes only folds that cover every home.
    """

    requires = ("catboost", "xgboost")
    members: ClassVar = {
        "ols": Hedonic,
        "random-forest": random_forest,
        "lightgbm": lightgbm,
        "xgboost": xgboost,
        "catboost": CatBoost,
    }

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        if len(X) < 2 * MIN_HOMES:
            raise CannotRun(f"it needs {2 * MIN_HOMES} homes to learn from, and there are {len(X)}")
        splits = inner_splits(X, self.seed)
        unseen = np.vstack([_values(self._fitted(X.iloc[used], y[used]), X.iloc[left]) for used, left in splits])
        prices = np.concatenate([y[left] for _, left in splits])
        self.errors_ = np.abs(unseen - prices[:, None]).mean(axis=0)
        self.final_estimator_, self.members_ = LinearRegression(positive=True).fit(unseen, prices), self._fitted(X, y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.final_estimator_.predict(_values(self.members_, X))

    def findings(self) -> Findings:
        table = {"member": list(self.members), "weight": self.final_estimator_.coef_, "inner_error": 100 * self.errors_}
        return Findings({"The members' weights": pd.DataFrame(table)})

    def _fitted(self, X: pd.DataFrame, y: np.ndarray) -> list[Rival]:
        return [make().set_params(seed=self.seed, threads=self.threads).fit(X, y) for make in self.members.values()]


def _values(members: list[Rival], X: pd.DataFrame) -> np.ndarray:
    return np.column_stack([member.predict(X) for member in members])
