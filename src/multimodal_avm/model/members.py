"""The members of the blend, and the table that they all learn from.

The table has the homes' unordered features and, as late fusion, what the Gaussian process and the comparables say of
each home without knowing its price. A member's target is the log price less the hedonic layer and the market's index.
"""

import pkgutil
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from multimodal_avm.config import ModelConfig
from multimodal_avm.errors import InputError
from multimodal_avm.features.encodings import look_up
from multimodal_avm.features.featurizer import MIN_ADS, Features
from multimodal_avm.features.inputs import is_from
from multimodal_avm.model.trees import Parameters, Search, Trees
from multimodal_avm.stored import Regressor, Stage

CORRECTION, DOUBT, ESTIMATE = "comparables: correction", "comparables: doubt", "comparables: estimate"
# Trees cut along axes, and neighbourhoods don't.
BEARINGS = {f"place: km towards {30 * step}°": step * np.pi / 6 for step in range(6)}
ORDERS = 4  # in which columns are revealed to a user's regressor, each forwards and backwards

_DIRECTIONS = np.array([[np.cos(angle), np.sin(angle)] for angle in BEARINGS.values()]).T


@dataclass(frozen=True)
class FitOptions:
    config: ModelConfig
    seed: int
    device: str = "cpu"
    threads: int = 1
    effort: int = 1  # more leaves less to chance: each kernel averages so many runs, and the trees take finer steps

    @property
    def lightgbm(self) -> Parameters:
        return {"seed": self.seed, "device_type": self.device, "num_threads": self.threads}


class Member(Protocol):
    corrects: bool
    """Whether its prediction is the column ESTIMATE plus what it learned, and `contributions` splits only that."""

    def fit(self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, options: FitOptions) -> Self:
        """A fitted copy."""

    def predict(self, X: pd.DataFrame) -> np.ndarray: ...

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        """Rows by columns of `X`. With one constant, each row adds up to its prediction."""


@dataclass
class KrigingMember:
    """The process's estimate, as the comparables correct it."""

    STAGE = Stage("kriging", 1)
    corrects = True

    def fit(self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, options: FitOptions) -> Self:
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return X[ESTIMATE].to_numpy()

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        return np.zeros(X.shape)


@dataclass
class BoostingMember:
    """LightGBM. It corrects the comparables' estimate, or else values a home afresh without seeing it."""

    STAGE = Stage("boosting", 1)

    corrects: bool
    centre: float = 0.0
    trees: Trees = None  # type: ignore[assignment]

    def fit(self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, options: FitOptions) -> Self:
        matrix, errors, config = X.to_numpy(), y - X[ESTIMATE].to_numpy(), options.config
        parameters = _boosting_parameters(len(X), float(np.median(np.abs(errors)))) | options.lightgbm
        if self.corrects:
            centre, goal, columns, parameters["rounds"] = 0.0, errors, np.arange(X.shape[1]), 150
        else:
            centre, goal, columns = float(np.median(y)), y - np.median(y), np.flatnonzero(X.columns != ESTIMATE)
        # Large markets' trees are steadier, and dearer to ask.
        fineness = options.effort ** float(np.interp(len(X), [3000, 10_000], [1, 0.25]))
        parameters["rounds"] = round(parameters["rounds"] * fineness)
        parameters["learning_rate"] /= fineness
        search = Search.of(matrix, goal, weights, options.seed)
        if config.eliminate_features:
            columns = search.eliminate(parameters, columns)
        if config.tune_seconds or config.tune_trials:
            parameters = search.tune(parameters, columns, config.tune_seconds / 2, config.tune_trials)
        return replace(self, centre=centre, trees=Trees.fit(matrix, goal, weights, parameters, columns))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return (X[ESTIMATE].to_numpy() if self.corrects else self.centre) + self.trees.predict(X.to_numpy())

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        return self.trees.shap(X.to_numpy())


@dataclass
class RegressorMember:
    """A user's scikit-learn regressor. Its table has no gaps: each is filled with the column's mean."""

    STAGE = Stage("regressor", 1)
    corrects = False

    regressor: Regressor
    means: np.ndarray = None

    def fit(self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, options: FitOptions) -> Self:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        regressor: Any = clone(self.regressor)
        unseeded = (
            key for key, seed in regressor.get_params().items() if key.endswith("random_state") and seed is None
        )
        regressor.set_params(**dict.fromkeys(unseeded, options.seed))
        member = replace(self, regressor=regressor, means=X.mean().fillna(0).to_numpy())
        weighting = {"sample_weight": weights} if has_fit_parameter(regressor, "sample_weight") else {}
        regressor.fit(member._filled(X), y, **weighting)
        return member

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        predicted = np.asarray(self.regressor.predict(self._filled(X)), float).reshape(len(X))
        if not np.isfinite(predicted).all():
            raise InputError(f"the member {self.regressor!r} predicted something that is no finite number")
        return predicted

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        """Shapley values from the mean home, by sampled orders. They add up exactly, and are exact up to pairs."""
        cells, found, random = self._filled(X).to_numpy(), np.zeros(X.shape), np.random.default_rng(0)
        orders = [random.permutation(X.shape[1]) for _ in range(ORDERS)]
        for order in (*orders, *(order[::-1] for order in orders)):
            is_revealed = np.arange(len(order) + 1)[:, None] > np.argsort(order)
            for rows in np.array_split(np.arange(len(X)), len(X) * is_revealed.size // 2**22 + 1):
                steps = np.where(is_revealed, cells[rows, None], self.means).reshape(-1, len(order))
                if len(rows):
                    predicted = self.predict(pd.DataFrame(steps, columns=X.columns)).reshape(len(rows), -1)
                    found[np.ix_(rows, order)] += np.diff(predicted)
        return found / (2 * ORDERS)

    def _filled(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(np.where(X.isna(), self.means, X), columns=X.columns)


StoredMember = KrigingMember | BoostingMember | RegressorMember


def members_of(config: ModelConfig) -> dict[str, Member]:
    """Ours and the user's, not yet fitted."""
    members: dict[str, Member] = {
        "comparables": KrigingMember(),
        "trees": BoostingMember(corrects=False),
        "corrected comparables": BoostingMember(corrects=True),
    }
    for name, regressor in config.members.items():
        if name in members:
            raise InputError(f"`model.members`: {name!r} is one of the model's own members; choose another name")
        try:
            regressor = pkgutil.resolve_name(regressor)() if isinstance(regressor, str) else regressor
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise InputError(f"`model.members`: {name!r} can't be made from {regressor!r}: {error}") from error
        if isinstance(regressor, type) or not all(hasattr(regressor, one) for one in ("fit", "predict", "get_params")):
            raise InputError(f"`model.members`: {name!r} must be a scikit-learn regressor, such as Ridge()")
        members[name] = RegressorMember(regressor)
    return members


@dataclass
class MemberTable:
    """Makes the members' table: numbers, bearings, categories by their premiums, and then the summaries."""

    gappy: np.ndarray  # the columns of numbers that training saw empty, and that members may so see empty
    encodings: list[np.ndarray]  # one a level of each category, with a zero last for the unknown

    @classmethod
    def of(cls, homes: Features, premiums: list[np.ndarray]) -> Self:
        of_photos = np.array([is_from("photos", name) for name in homes.names][: homes.gaps.shape[1]], bool)
        return cls((homes.gaps.sum(axis=0) >= MIN_ADS) & ~of_photos, premiums)

    def transform(self, homes: Features, summaries: dict[str, np.ndarray]) -> pd.DataFrame:
        encoded = look_up(self.encodings, homes.categories)
        matrix = np.column_stack([homes.numbers, bearings(homes), encoded, *summaries.values()])
        matrix[:, : len(self.gappy)][homes.gaps & self.gappy] = np.nan
        names, count = list(homes.names), homes.numbers.shape[1]
        header = _header(*names[:count], *BEARINGS, *names[count:], *summaries)
        numbers, categories = homes.visible
        is_seen = np.concatenate([numbers, [True] * len(BEARINGS), categories, [True] * len(summaries)])
        return pd.DataFrame(matrix[:, is_seen], columns=header[is_seen], copy=False)


def bearings(homes: Features) -> np.ndarray:
    return np.where(np.isnan(homes.vagueness)[:, None], np.nan, homes.place @ _DIRECTIONS)


@lru_cache(16)
def _header(*names: str) -> pd.Index:
    return pd.Index(names, dtype=object)


def _boosting_parameters(homes: int, usual_error: float) -> Parameters:
    def by_size(small: float, medium: float, large: float) -> float:
        return float(np.interp(np.log(homes), np.log([1000, 10_000, 250_000]), [small, medium, large]))

    return {
        "objective": "huber",
        "alpha": max(1.6 * usual_error, 0.05),
        "rounds": round(by_size(400, 600, 600)),
        "learning_rate": by_size(0.045, 0.05, 0.08),
        "num_leaves": round(by_size(12, 48, 127)),
        "min_data_in_leaf": round(by_size(5, 15, 50)),
        "feature_fraction": 0.7,
        # Random cuts and shrunk leaves make many small steps, where greedy ones would make a few cliffs.
        "extra_trees": True,
        "lambda_l2": 30.0,
        "feature_pre_filter": False,
    }
