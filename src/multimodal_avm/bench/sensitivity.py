"""How the model's error answers to shuffled inputs, to fewer training homes, and to stress tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from multimodal_avm.bench.fold_data import FoldData, Job, Tables, Task
from multimodal_avm.explain.groups import group_of
from multimodal_avm.features.encodings import KM_A_DEGREE
from multimodal_avm.features.featurizer import AREA, Features, Featurizer
from multimodal_avm.features.inputs import OFF_THE_MAP, VAGUENESS, Inputs
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.fold_model import at_most
from multimodal_avm.model.kernel import spread_of
from multimodal_avm.model.members import bearings
from multimodal_avm.model.training_set import MIN_HOMES
from multimodal_avm.model.trees import Trees

IMPORTANCE, LEARNING, ROBUSTNESS = "importance", "learning", "robustness"
UNSHUFFLED, AS_IT_IS, LARGER = "unshuffled", "as it is", "10% more area"
FREE, MONOTONE = "LightGBM alone", "LightGBM alone, monotone in area"
SHUFFLED_HOMES, SHUFFLES, SHAP_HOMES = 1000, 3, 100
PARTS = (1, 2, 4, 8)  # of the training homes, on the learning curve
AREA_NOISE, PLACE_NOISE_KM = 0.05, 0.1
_BOOSTING = {"objective": "huber", "alpha": 0.2, "rounds": 300, "learning_rate": 0.1, "min_data_in_leaf": 10}


class WithoutSize(Featurizer):
    """It leaves the area in the target, which is then the log price."""

    def transform(self, inputs: Inputs) -> Features:
        return replace(super().transform(inputs), log_area=np.zeros(len(inputs.table)))


def jobs(with_robustness: bool) -> list[Job]:
    resamplings = {
        AS_IT_IS: lambda task: task,
        "seed + 1": lambda task: replace(task, seed=(task.seed + 1) % 2**31),
        "seed + 2": lambda task: replace(task, seed=(task.seed + 2) % 2**31),
        "training homes bootstrapped": _bootstrapped,
    }
    cleanings: dict[str, Callable[[Task, np.ndarray], Task]] = {
        "1% of each tail trimmed": partial(_trimmed, 0.01, 0),
        "trimmed at 1.5 IQR": partial(_trimmed, 0.25, 1.5),
        "winsorised at a modified z of 3.5": _winsorised,
    }
    robustness = [
        *(Job(ROBUSTNESS, name, partial(_resampled, name, change)) for name, change in resamplings.items()),
        *(Job(ROBUSTNESS, name, partial(_cleaned, name, clean)) for name, clean in cleanings.items()),
        Job(ROBUSTNESS, "target", _plain_target),
        Job(ROBUSTNESS, "noise", _noisy),
        Job(ROBUSTNESS, "monotone", _monotone),
    ]
    learning = [Job(LEARNING, f"1/{part}", partial(_on_a_part, part)) for part in PARTS]
    return [*robustness * with_robustness, Job(IMPORTANCE, "shuffles", _shuffled), *learning]


def _shuffled(data: FoldData) -> Tables:
    """Grouped permutation importance."""
    fit, random = data.whole, np.random.default_rng(data.config.seed)
    rows = at_most(SHUFFLED_HOMES, len(data.fold.test), random)
    homes, featurizer = fit.task.test.take(rows), fit.pipeline.featurizer
    groups = {group_of(name) for name in (*featurizer.columns, *featurizer.modalities)}
    groups |= {"location"} if featurizer.locator else set()
    groups |= {"market_date"} if "date" in homes.table and homes.table["date"].nunique() > 1 else set()
    others = [homes.take(random.permutation(len(rows))) for _ in range(SHUFFLES)]
    shuffled = [
        data.valued(group, fit.values(_swapped(homes, other, group)), rows, against=UNSHUFFLED)
        for group in sorted(groups)
        for other in others
    ]
    return {"values": pd.concat([data.valued(UNSHUFFLED, fit.values(homes), rows, against=""), *shuffled])}


def _swapped(homes: Inputs, others: Inputs, group: str) -> Inputs:
    """A group's columns move together, so that no home gets a mix that can't exist."""
    of_group = [name for name in homes.table if group_of("lat" if name in (VAGUENESS, OFF_THE_MAP) else name) == group]
    table = homes.table.assign(**{name: others.table[name] for name in of_group})
    embeddings = {name: (others if group_of(name) == group else homes).embeddings[name] for name in homes.embeddings}
    return Inputs(table, (others if group == "wording" else homes).texts, embeddings)


def _on_a_part(part: int, data: FoldData) -> Tables:
    """Each sample lies within the next larger."""
    task = data.whole.task
    shuffled = np.random.default_rng(task.seed).permutation(len(task.weights))
    rows = np.sort(shuffled[: max(len(shuffled) // part, MIN_HOMES)])
    fit = data.variant(task if part == 1 else task.on(rows))
    return {"values": data.valued(f"1/{part}", fit.values(), trained_on=len(rows))}


def _resampled(name: str, change: Callable[[Task], Task], data: FoldData) -> Tables:
    """With the trees' mean |SHAP| of each input, which should hardly move."""
    fit = data.variant(change(data.whole.task))
    homes = fit.pipeline.featurizer.transform(fit.task.test.take(np.arange(min(SHAP_HOMES, len(data.fold.test)))))
    model = fit.pipeline.ensemble.fold_models[NEW]
    shap = model.members["trees"].contributions(model.predict(fit.pipeline.ensemble.market, homes).table)
    return {
        "values": data.valued(name, fit.values(), against="" if name == AS_IT_IS else AS_IT_IS),
        "shap": pd.DataFrame({"model": name, "column": range(shap.shape[1]), "size": np.abs(shap).mean(axis=0)}),
    }


def _bootstrapped(task: Task) -> Task:
    """By Rubin's random weights: a home that was drawn twice would be its own comparable."""
    return replace(task, weights=task.weights * np.random.default_rng(task.seed).exponential(size=len(task.weights)))


def _cleaned(name: str, clean: Callable[[Task, np.ndarray], Task], data: FoldData) -> Tables:
    """`clean` is given each training home's log price per m²."""
    task, market = data.whole.task, data.whole.pipeline.ensemble.market
    fit = data.variant(clean(task, task.log_prices - market.log_area))
    return {"values": data.valued(name, fit.values(), against=AS_IT_IS)}


def _trimmed(tail: float, ranges: float, task: Task, per_m2: np.ndarray) -> Task:
    """To the homes between two quantiles, or within so many times their distance of them."""
    low, high = np.quantile(per_m2, [tail, 1 - tail])
    reach = ranges * (high - low)
    return task.on(np.flatnonzero((low - reach <= per_m2) & (per_m2 <= high + reach)))


def _winsorised(task: Task, per_m2: np.ndarray) -> Task:
    away = per_m2 - np.median(per_m2)
    reach = 3.5 * spread_of(away)
    return replace(task, log_prices=task.log_prices - away + away.clip(-reach, reach))


def _plain_target(data: FoldData) -> Tables:
    if AREA not in data.whole.pipeline.featurizer.numeric:
        return {}
    fit = data.variant(replace(data.whole.task, featurizer=WithoutSize))
    return {"values": data.valued("log price as the target", fit.values(), against=AS_IT_IS)}


def _noisy(data: FoldData) -> Tables:
    """The test homes change, and the fit does not."""
    fit, homes, values = data.whole, data.whole.task.test, []
    table, noise = homes.table, np.random.default_rng(data.config.seed).normal(size=(3, len(homes.table)))

    def value(name: str, against: str, **columns: pd.Series) -> None:
        values.append(data.valued(name, fit.values(replace(homes, table=table.assign(**columns))), against=against))

    if AREA in fit.pipeline.featurizer.numeric:
        value(f"areas off by {AREA_NOISE:.0%}", AS_IT_IS, area_m2=table[AREA] * np.exp(AREA_NOISE * noise[0]))
        value(LARGER, "", area_m2=table[AREA] * 1.1)
    if fit.pipeline.featurizer.locator:
        north, east = noise[1:] * PLACE_NOISE_KM / KM_A_DEGREE
        lat, lon = table["lat"] + north, table["lon"] + east / np.cos(np.radians(table["lat"]))
        value(f"places off by {1000 * PLACE_NOISE_KM:.0f} m", AS_IT_IS, lat=lat, lon=lon)
    return {"values": pd.concat(values)} if values else {}


def _monotone(data: FoldData) -> Tables:
    """A Gaussian process takes no such constraint, so its cost is measured on two plain boosters."""
    task, featurizer, ensemble = data.whole.task, data.whole.pipeline.featurizer, data.whole.pipeline.ensemble
    if AREA not in featurizer.numeric:
        return {}
    level, train, test = ensemble.fold_models[NEW].baseline.level, ensemble.market, featurizer.transform(task.test)
    X, X_test = (np.hstack([homes.numbers, bearings(homes), homes.categories]) for homes in (train, test))
    rising, values = np.arange(X.shape[1]) == featurizer.numeric.index(AREA), []
    for name, against, constraints in ((FREE, "", 0 * rising), (MONOTONE, FREE, 1 * rising)):
        settings = _BOOSTING | {"seed": task.seed, "monotone_constraints": constraints.tolist()}
        logs = Trees.fit(X, task.log_prices - level(train), task.weights, settings).predict(X_test) + level(test)
        values.append(data.valued(name, np.exp(logs + task.inflation), against=against))
    return {"values": pd.concat(values)}
