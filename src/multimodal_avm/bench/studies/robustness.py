"""Stress tests: other seeds, other cleaning, another target, noisy inputs, and a monotone constraint."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from multimodal_avm.bench.trial import FoldData, Job, Tables, Task, Variant, WithoutSize
from multimodal_avm.features.encodings import KM_A_DEGREE
from multimodal_avm.features.featurizer import AREA, Features
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.kernel import spread_of
from multimodal_avm.model.members import bearings
from multimodal_avm.model.trees import Trees

STUDY, AS_IT_IS, LARGER = "robustness", "as it is", "10% more area"
FREE, MONOTONE = "LightGBM alone", "LightGBM alone, monotone in area"
SHAP_HOMES = 100
AREA_NOISE, PLACE_NOISE_KM = 0.05, 0.1
_BOOSTING = {"objective": "huber", "alpha": 0.2, "rounds": 300, "learning_rate": 0.1, "min_data_in_leaf": 10}

Cleaning = Callable[[Task, np.ndarray], Task]  # given each home's log price per m²


def jobs() -> list[Job]:
    cleanings: dict[str, Cleaning] = {
        "1% of each tail trimmed": _trimmed,
        "trimmed at 1.5 IQR": _fenced,
        "winsorised at a modified z of 3.5": _winsorised,
    }
    return [
        Job(STUDY, AS_IT_IS, _as_it_is),
        *(Job(STUDY, f"seed {step}", partial(_reseeded, step)) for step in (1, 2)),
        Job(STUDY, "bootstrap", _bootstrapped),
        *(Job(STUDY, name, partial(_cleaned, name, cleaning)) for name, cleaning in cleanings.items()),
        Job(STUDY, "target", _plain_target),
        Job(STUDY, "noise", _noisy),
        Job(STUDY, "monotone", _monotone),
    ]


def _as_it_is(trial: FoldData) -> Tables:
    return _with_shap(AS_IT_IS, trial.whole, trial, against="")


def _reseeded(step: int, trial: FoldData) -> Tables:
    return _with_shap(f"seed + {step}", trial.variant(trial.task, seed_step=step), trial)


def _bootstrapped(trial: FoldData) -> Tables:
    """By Rubin's random weights: a home that was drawn twice would be its own comparable."""
    drawn = np.random.default_rng(trial.config.seed).exponential(size=len(trial.task.weights))
    fit = trial.variant(replace(trial.task, weights=trial.task.weights * drawn))
    return _with_shap("training homes bootstrapped", fit, trial)


def _with_shap(name: str, fit: Variant, trial: FoldData, against: str = AS_IT_IS) -> Tables:
    homes = fit.pipeline.featurizer.transform(fit.task.test.take(np.arange(min(SHAP_HOMES, len(trial.fold.test)))))
    model = fit.pipeline.ensemble.fold_models[NEW]
    sizes = np.abs(model.members["trees"].contributions(model.predict(fit.pipeline.ensemble.market, homes).table)).mean(
        axis=0
    )
    shap = pd.DataFrame({"model": name, "column": np.arange(len(sizes)), "size": sizes})
    return {"values": trial.valued(name, fit.values(), against=against), "shap": shap}


def _cleaned(name: str, cleaning: Cleaning, trial: FoldData) -> Tables:
    task = cleaning(trial.task, trial.task.log_prices - trial.whole.pipeline.ensemble.market.log_area)
    return {"values": trial.valued(name, trial.variant(task).values(), against=AS_IT_IS)}


def _trimmed(task: Task, per_m2: np.ndarray) -> Task:
    return _within(task, per_m2, *np.quantile(per_m2, [0.01, 0.99]))


def _fenced(task: Task, per_m2: np.ndarray) -> Task:
    low, high = np.quantile(per_m2, [0.25, 0.75])
    return _within(task, per_m2, low - 1.5 * (high - low), high + 1.5 * (high - low))


def _within(task: Task, per_m2: np.ndarray, low: float, high: float) -> Task:
    return task.on(np.flatnonzero((low <= per_m2) & (per_m2 <= high)))


def _winsorised(task: Task, per_m2: np.ndarray) -> Task:
    away = per_m2 - np.median(per_m2)
    reach = 3.5 * spread_of(away)
    return replace(task, log_prices=task.log_prices - away + away.clip(-reach, reach))


def _plain_target(trial: FoldData) -> Tables:
    if AREA not in trial.whole.pipeline.featurizer.numeric:
        return {}
    fit = trial.variant(trial.task, kind=WithoutSize)
    return {"values": trial.valued("log price as the target", fit.values(), against=AS_IT_IS)}


def _noisy(trial: FoldData) -> Tables:
    """The test homes change, and the fit does not."""
    fit, homes = trial.whole, trial.task.test
    table, noise = homes.table, np.random.default_rng(trial.config.seed).normal(size=(3, len(homes.table)))
    changes: dict[str, dict[str, pd.Series]] = {}
    if AREA in fit.pipeline.featurizer.numeric:
        changes[f"areas off by {AREA_NOISE:.0%}"] = {AREA: table[AREA] * np.exp(AREA_NOISE * noise[0])}
        changes[LARGER] = {AREA: table[AREA] * 1.1}
    if fit.pipeline.featurizer.locator:
        north, east = noise[1:] * PLACE_NOISE_KM / KM_A_DEGREE
        moved = {"lat": table["lat"] + north, "lon": table["lon"] + east / np.cos(np.radians(table["lat"]))}
        changes[f"places off by {1000 * PLACE_NOISE_KM:.0f} m"] = moved
    changed: dict[str, Inputs] = {name: replace(homes, table=table.assign(**new)) for name, new in changes.items()}
    return {
        f"values|{name}": trial.valued(name, fit.values(inputs), against="" if name == LARGER else AS_IT_IS)
        for name, inputs in changed.items()
    }


def _monotone(trial: FoldData) -> Tables:
    """A Gaussian process takes no such constraint, so its cost is measured on two plain boosters."""
    fit, task = trial.whole, trial.task
    if AREA not in fit.pipeline.featurizer.numeric:
        return {}
    level, test, matrix = (
        fit.pipeline.ensemble.fold_models[NEW].baseline.level,
        fit.pipeline.featurizer.transform(task.test),
        _matrix(fit.pipeline.ensemble.market),
    )
    targets, rising = (
        task.log_prices - level(fit.pipeline.ensemble.market),
        np.arange(matrix.shape[1]) == fit.pipeline.featurizer.numeric.index(AREA),
    )
    tables = {}
    for name, against, constraints in ((FREE, "", 0 * rising), (MONOTONE, FREE, 1 * rising)):
        settings = _BOOSTING | {"seed": trial.config.seed, "monotone_constraints": constraints.tolist()}
        logs = Trees.fit(matrix, targets, task.weights, settings).predict(_matrix(test)) + level(test)
        tables[f"values|{name}"] = trial.valued(name, task.money(logs, task.test), against=against)
    return tables


def _matrix(homes: Features) -> np.ndarray:
    return np.hstack([homes.numbers, bearings(homes), homes.categories])
