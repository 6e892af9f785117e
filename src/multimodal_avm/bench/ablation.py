"""Adds the channels to the fields one at a time, each forced on, times their reading, and tries the location score."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from multimodal_avm.bench.fold_data import FoldData, Job, Tables, Task
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.model.fold_model import fit_process
from multimodal_avm.photos import read_photos
from multimodal_avm.text import read_prose

STUDY, FIELDS = "ablation", "fields"
STEPS = {"text": "plus text", "photos": "plus photos", "space": "plus space", "energy": "plus energy proxy"}
SCORE_ADDED, SCORE_INSTEAD = "plus location score", "location score for space"
LACKING = {
    "text": "the ads have no prose, or the settings turn it off",
    "photos": "the ads have no photos, or the settings turn them off",
    "space": "the ads have no coordinates, so there is no location score either",
    "energy": "the ads tell nothing of energy",
}
ENCODED_ADS = 12


def jobs(channels: list[str], with_costs: bool) -> list[Job]:
    names = [FIELDS, *(STEPS[channel] for channel in channels)]
    found = [Job(STUDY, "costs", _costs, alone=True)] if with_costs else []
    for added, (against, name) in enumerate(zip(["", *names], names, strict=False)):
        found.append(Job(STUDY, name, partial(_step, name, channels[added:], against)))
    if "space" in channels:
        before = channels.index("space")
        found.append(Job(STUDY, SCORE_ADDED, partial(_with_score, names[-1], channels[before:], names[before])))
    return found


def _step(name: str, left_out: list[str], against: str, data: FoldData) -> Tables:
    fit = data.variant(data.task_without(left_out) if left_out else data.task)
    return {"values": data.valued(name, fit.values(), against=against, seconds=fit.seconds)}


def _with_score(last_step: str, from_space: list[str], step_before_space: str, data: FoldData) -> Tables:
    """The score is tried on top of every channel, and in place of the coordinates and the map's features."""
    start = time.thread_time()
    scores = _location_scores(data.task)
    spent, values = time.thread_time() - start, []
    tried = (SCORE_ADDED, data.task, last_step), (SCORE_INSTEAD, data.task_without(from_space), step_before_space)
    for name, task, against in tried:
        train, test = map(_scored, (task.train, task.test), scores)
        fit = data.variant(replace(task, train=train, test=test))
        values.append(data.valued(name, fit.values(), against=against, seconds=spent + fit.seconds))
    return {"values": pd.concat(values)}


def _location_scores(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """What the Gaussian process says that each place adds to the log price. A training home's is without its own."""
    featurizer, market = Featurizer.fit_transform(task.train)
    weights = task.weights / task.weights.mean()
    _, _, process, left_out = fit_process(market, task.log_prices, weights, np.random.default_rng(task.seed))
    return left_out["place"], process.parts(featurizer.transform(task.test))["place"]


def _scored(inputs: Inputs, scores: np.ndarray) -> Inputs:
    return replace(inputs, table=inputs.table.assign(location_score=scores))


def _costs(data: FoldData) -> Tables:
    """The encoders are timed past the cache, on a few ads. On a GPU the time is the wall's, and else the cores'."""
    encoders, channels, city = replace(data.encoders, cache_use="ignore"), data.sample.channels, data.sample.city
    extractor, reading, ads = data.training_set.extractor, data.test_reading, data.test_reading.listings
    few = ads.iloc[:: -(-len(ads) // ENCODED_ADS)].reset_index(drop=True)
    if "text" in channels:
        encoders.text.load()
    if "photos" in channels:
        encoders.photo.load()
    work: dict[str, Callable[[], object]] = {
        "text": lambda: read_prose(few, encoders, extractor.prose),
        "photos": lambda: read_photos(few, encoders, extractor.photos),
        "space": lambda: city and city.describe(ads, data.config.space),
        "energy": lambda: extractor.energy.estimate(reading.facts.table, reading.prose, reading.photo_results, ads),
    }
    clock, rows = time.perf_counter if encoders.runtime.device == "cuda" else time.process_time, []
    for channel in channels:
        start = clock()
        work[channel]()
        rows.append((STEPS[channel], 1000 * (clock() - start) / len(few if channel in ("text", "photos") else ads)))
    return {"costs": pd.DataFrame(rows, columns=["model", "reading_ms"])}
