"""Adds the channels to the fields one at a time, each forced on, and tries the location score."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from multimodal_avm.bench.trial import FoldData, Job, Tables, Task
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.model.fold_model import fit_process

STUDY, FIELDS = "ablation", "fields"
STEPS = {"text": "plus text", "photos": "plus photos", "space": "plus space", "energy": "plus energy proxy"}
SCORE_ADDED, SCORE_INSTEAD = "plus location score", "location score for space"
LACKING = {
    "text": "the ads have no prose, or the settings turn it off",
    "photos": "the ads have no photos, or the settings turn them off",
    "space": "the ads have no coordinates, so there is no location score either",
    "energy": "the ads tell nothing of energy",
}


def jobs(channels: list[str]) -> list[Job]:
    """The last step comes first, as other jobs wait for its fit."""
    names = [FIELDS, *(STEPS[channel] for channel in channels)]
    steps = [
        Job(STUDY, name, partial(_step, name, channels[:count], names[count - 1] if count else ""))
        for count, name in enumerate(names)
    ]
    if "space" in channels:
        placeless = channels[: channels.index("space")]
        steps.insert(0, Job(STUDY, SCORE_ADDED, partial(_with_score, names[-1], placeless, names[len(placeless)])))
    return steps[::-1]


def _step(name: str, channels: list[str], against: str, trial: FoldData) -> Tables:
    is_whole = channels == trial.sample.channels
    fit = trial.whole if is_whole else trial.variant(trial.task_with(channels))
    return {"values": trial.valued(name, fit.values(), against=against, seconds=fit.seconds)}


def _with_score(whole_name: str, placeless: list[str], placeless_name: str, trial: FoldData) -> Tables:
    """The score is tried on top of every channel, and in place of the coordinates and the map's features."""
    start = time.thread_time()
    scores = _location_scores(trial.task, trial.config.seed)
    spent, tables = time.thread_time() - start, {}
    tried = (SCORE_ADDED, trial.task, whole_name), (SCORE_INSTEAD, trial.task_with(placeless), placeless_name)
    for name, task, against in tried:
        train, test = map(_scored, (task.train, task.test), scores)
        fit = trial.variant(replace(task, train=train, test=test))
        tables[f"values|{name}"] = trial.valued(name, fit.values(), against=against, seconds=spent + fit.seconds)
    return tables


def _location_scores(task: Task, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """What the Gaussian process says that each place adds to the log price. A training home's is without its own."""
    featurizer, market = Featurizer.fit_transform(task.train)
    weights = task.weights / task.weights.mean()
    _, _, process, left_out = fit_process(market, task.log_prices, weights, np.random.default_rng(seed))
    return left_out["place"], process.parts(featurizer.transform(task.test))["place"]


def _scored(inputs: Inputs, scores: np.ndarray) -> Inputs:
    return replace(inputs, table=inputs.table.assign(location_score=scores))
