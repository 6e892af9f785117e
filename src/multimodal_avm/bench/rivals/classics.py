"""The learners that the base install has. The forests' and the neighbours' ranges follow the Hong Kong paper's."""

from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from multimodal_avm.bench.rivals.contract import Space
from multimodal_avm.bench.rivals.learner import Learner

MOST_HOMES = 200_000  # past it a forest fills gigabytes, and a search among all homes takes hours

_FOREST: Space = {
    "max_depth": (6, 20),
    "max_features": (0.15, 1.0),
    "min_samples_leaf": (1, 10),
    "min_samples_split": (2, 10),
    "n_estimators": (50, 200),
}


def random_forest() -> Learner:
    forest = RandomForestRegressor(100, max_depth=20, max_features=0.4, min_samples_leaf=2)
    return Learner(regressor=forest, ranges=_FOREST, most_homes=MOST_HOMES)


def extra_trees() -> Learner:
    forest = ExtraTreesRegressor(100, max_depth=20, max_features=0.6, min_samples_leaf=2)
    return Learner(regressor=forest, ranges=_FOREST, most_homes=MOST_HOMES)


def nearest_neighbours() -> Learner:
    ranges: Space = {"n_neighbors": (1, 15), "p": [1, 2], "weights": ["uniform", "distance"]}
    return Learner(regressor=KNeighborsRegressor(8, algorithm="brute"), ranges=ranges, most_homes=MOST_HOMES)


def adaboost(open_data: bool = True) -> Learner:
    booster = AdaBoostRegressor(DecisionTreeRegressor(max_depth=8, max_features=0.4), n_estimators=60)
    ranges: Space = {"estimator__max_depth": (3, 14), "n_estimators": (30, 200), "learning_rate": (0.05, 1.5)}
    return Learner(regressor=booster, ranges=ranges, open_data=open_data, most_homes=MOST_HOMES)


def perceptron(open_data: bool = True) -> Learner:
    network = MLPRegressor(hidden_layer_sizes=(64, 64), alpha=0.1, learning_rate_init=0.003, early_stopping=True)
    ranges: Space = {
        "regressor__hidden_layer_sizes": [(32,), (64, 64), (128, 64), (128, 128, 64)],
        "regressor__alpha": (0.001, 10.0),
        "regressor__learning_rate_init": (0.0005, 0.01),
    }
    standardised = TransformedTargetRegressor(network, transformer=StandardScaler())
    return Learner(regressor=standardised, ranges=ranges, open_data=open_data)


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
