"""Chooses a rival's settings on splits of its own training homes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from multimodal_avm.bench.rivals.base import Rival
from multimodal_avm.bench.rivals.table import DATE

Splits = list[tuple[np.ndarray, np.ndarray]]

HELD_OUT, FOLDS, ENOUGH_HELD_OUT = 0.2, 5, 500
RANDOM_TRIALS = 5  # before the Bayesian search takes over


def inner_splits(X: pd.DataFrame, seed: int) -> Splits:
    """The latest fifth of a large, dated market. Otherwise random fifths, as many as hold out enough homes."""
    if DATE in X and X[DATE].notna().mean() >= 0.8 and HELD_OUT * len(X) >= ENOUGH_HELD_OUT:
        late = (X[DATE] >= X[DATE].quantile(1 - HELD_OUT)).to_numpy()
        if late.mean() <= 0.5:
            return [(np.flatnonzero(~late), np.flatnonzero(late))]
    folds = list(KFold(FOLDS, shuffle=True, random_state=seed).split(X))
    return folds[: int(np.ceil(ENOUGH_HELD_OUT / (HELD_OUT * len(X))))]


def tuned(rival: Rival, X: pd.DataFrame, y: np.ndarray, trials: int, splits: Splits | None = None) -> Rival:
    """An unfitted copy with the best of this many other settings, if one has a lower absolute error than its own."""
    import optuna

    if not trials or not (space := rival.space()):
        return clone(rival)
    inner, y = splits or inner_splits(X, rival.seed), np.asarray(y, float)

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
