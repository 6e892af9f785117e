"""What the bench asks of a rival, the adapter that makes one of any regressor, and the tuning of its settings.

A rival is a scikit-learn regressor. `fit(X, y)` takes the table that `RivalFeaturizer` makes and the log prices, and
`predict(X)` gives log values, one for every row.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import KFold

from multimodal_avm.bench.rivals.table import AREA, DATE, MIN_HOMES, CannotRun, MatrixEncoder, territorial_in

# A setting's choices as a list, or its (low, high), which is searched on a log scale where low is above zero.
type Space = dict[str, list[Any] | tuple[float, float]]

THREADS_PAY_FROM = 3000  # homes; with fewer, a booster's threads mostly wait for each other
TAIL_DEVIATIONS = 3.5 * 1.4826  # Iglewicz and Hoaglin's modified z-score, in median absolute deviations
LEAST_TAIL = np.log(3)
SHOWN_COLUMNS = 15
HELD_OUT, FOLDS, ENOUGH_HELD_OUT = 0.2, 5, 500  # of the inner splits
RANDOM_TRIALS = 5  # before the Bayesian search takes over


@dataclass
class Findings:
    """What a fitted rival has to show, by caption."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    maps: dict[str, pd.DataFrame] = field(default_factory=dict)  # each with `lat`, `lon` and `value`

    def __post_init__(self) -> None:
        # Homes that differ in nothing but their place have no effects to list.
        self.tables = {caption: table for caption, table in self.tables.items() if len(table)}


@dataclass(kw_only=True, eq=False, repr=False)
class Rival(RegressorMixin, BaseEstimator):
    """Subclasses write `learn` and `predict`. Their fields are their settings."""

    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    most_homes: int | None = None  # past which its method would take hours, or fill the memory

    # Optional libraries that it imports only to fit. The catalogue checks them before any work is done.
    requires: ClassVar[tuple[str, ...]] = ()

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        if len(X) < MIN_HOMES:
            raise CannotRun(f"it needs {MIN_HOMES} homes to learn from, and there are {len(X)}")
        if self.most_homes and len(X) > self.most_homes:
            raise CannotRun(f"its method takes up to {self.most_homes:,} homes, and there are {len(X):,}")
        X = X.reset_index(drop=True)
        self.learn(X, winsorised(X, np.asarray(y, float)))
        return self

    def threads_for(self, X: pd.DataFrame) -> int:
        return self.threads if len(X) >= THREADS_PAY_FROM else 1

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        raise NotImplementedError

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def deviations(self, X: pd.DataFrame) -> np.ndarray | None:
        """The deviation of each log price about its value, from a rival that gives a normal distribution."""
        return None

    def space(self) -> Space:
        """What tuning may change, by the names that `set_params` takes."""
        return {}

    def findings(self) -> Findings:
        """This can cost as much as a fit, so it is made only when asked for."""
        return Findings()


def winsorised(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Pulls in gross prices per m², or gross prices where there is no area. Every rival learns from the same."""
    log_area = np.log(X[AREA].to_numpy(float)) if AREA in X else np.full(len(y), np.nan)
    has_area, y = ~np.isnan(log_area), y.copy()
    for rows, offsets, usual in ((has_area, log_area, (y - log_area)[has_area]), (~has_area, np.zeros(len(y)), y)):
        if rows.any():
            middle = np.median(usual)
            reach = max(TAIL_DEVIATIONS * np.median(np.abs(usual - middle)), LEAST_TAIL)
            y[rows] = y[rows].clip(offsets[rows] + middle - reach, offsets[rows] + middle + reach)
    return y


@dataclass(kw_only=True, eq=False, repr=False)
class Learner(Rival):
    """Makes a rival of any regressor that takes a matrix of numbers."""

    regressor: Any
    ranges: Space | None = None  # of the regressor's own settings
    takes_gaps: bool = False
    open_data: bool = True  # whether it sees the territorial columns

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        if not self.open_data:
            if not (territorial := territorial_in(X)):
                raise CannotRun("these homes have no open data to leave out; `model.space` adds it")
            X = X.drop(columns=territorial)
        self.encoder_ = MatrixEncoder(self.seed, self.takes_gaps)
        matrix = self.encoder_.fit_transform(X, y)
        self.regressor_ = self._regressor(X)
        self.regressor_.fit(matrix, y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.regressor_.predict(self.encoder_.transform(X)), float).reshape(len(X))

    def space(self) -> Space:
        return {f"regressor__{name}": choices for name, choices in (self.ranges or {}).items()}

    def findings(self) -> Findings:
        return importances(self.regressor_, self.encoder_.sources_)

    def _regressor(self, X: pd.DataFrame) -> Any:
        """A fresh copy. Seeds and thread counts that its maker left open are ours, in a pipeline's steps too."""
        regressor, ours = clone(self.regressor, safe=False), {"random_state": self.seed, "n_jobs": self.threads_for(X)}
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


def inner_splits(X: pd.DataFrame, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The latest fifth of a large, dated market. Otherwise random fifths, as many as hold out enough homes."""
    if DATE in X and X[DATE].notna().mean() >= 0.8 and HELD_OUT * len(X) >= ENOUGH_HELD_OUT:
        late = (X[DATE] >= X[DATE].quantile(1 - HELD_OUT)).to_numpy()
        if late.mean() <= 0.5:
            return [(np.flatnonzero(~late), np.flatnonzero(late))]
    folds = list(KFold(FOLDS, shuffle=True, random_state=seed).split(X))
    return folds[: int(np.ceil(ENOUGH_HELD_OUT / (HELD_OUT * len(X))))]


def tuned(rival: Rival, X: pd.DataFrame, y: np.ndarray, trials: int) -> Rival:
    """An unfitted copy with the best of this many other settings, if one has a lower absolute error than its own."""
    import optuna

    if not trials or not (space := rival.space()):
        return clone(rival)
    inner, y = inner_splits(X, rival.seed), np.asarray(y, float)

    def error_with(settings: dict[str, Any]) -> float:
        fits = (clone(rival).set_params(**settings).fit(X.iloc[used], y[used]) for used, _ in inner)
        errors = [fit.predict(X.iloc[left]) - y[left] for fit, (_, left) in zip(fits, inner, strict=True)]
        return float(np.nan_to_num(np.abs(np.concatenate(errors)).mean(), nan=np.inf))

    def suggested(trial: optuna.Trial, name: str, choices: Any) -> Any:
        if isinstance(choices, list):
            return choices[trial.suggest_categorical(name, range(len(choices)))]
        low, high = choices
        suggest: Any = trial.suggest_int if isinstance(low, int) and isinstance(high, int) else trial.suggest_float
        return suggest(name, low, high, log=low > 0)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=rival.seed, n_startup_trials=RANDOM_TRIALS))
    tried: list[tuple[dict[str, Any], float]] = [({}, error_with({}))]
    for _ in range(trials):
        trial = study.ask()
        settings = {name: suggested(trial, name, choices) for name, choices in space.items()}
        error = next((error for earlier, error in tried if earlier == settings), None) or error_with(settings)
        study.tell(trial, error)
        tried.append((settings, error))
    return clone(rival).set_params(**min(tried, key=lambda outcome: outcome[1])[0])
