"""What each channel costs when an ad is valued."""

import time
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from multimodal_avm.bench.studies.ablation import STEPS, STUDY
from multimodal_avm.bench.trial import FoldData, Job, Tables
from multimodal_avm.photos import read_photos
from multimodal_avm.text import read_prose

ENCODED_ADS = 12


def jobs() -> list[Job]:
    return [Job(STUDY, "costs", _costs, alone=True)]


def _costs(trial: FoldData) -> Tables:
    """The encoders are timed past the cache, on a few ads. On a GPU the time is the wall's, and else the cores'."""
    encoders, channels, city = replace(trial.encoders, cache_use="ignore"), trial.sample.channels, trial.sample.city
    reader, reading, every = trial.training_set.extractor, trial.test_reading, len(trial.fold.test)
    few = reading.listings.iloc[:: -(-every // ENCODED_ADS)].reset_index(drop=True)
    if "text" in channels:
        encoders.text.load()
    if "photos" in channels:
        encoders.photo.load()
    work: dict[str, tuple[int, Callable[[], object]]] = {
        "text": (len(few), lambda: read_prose(few, encoders, reader.prose)),
        "photos": (len(few), lambda: read_photos(few, encoders, reader.photos)),
        "space": (every, lambda: city and city.describe(reading.listings, trial.config.space)),
        "energy": (
            every,
            lambda: reader.energy.estimate(reading.facts.table, reading.prose, reading.photo_results, reading.listings),
        ),
    }
    clock, rows = time.perf_counter if encoders.runtime.device == "cuda" else time.process_time, []
    for channel in channels:
        (count, read), start = work[channel], clock()
        read()
        rows.append((STEPS[channel], 1000 * (clock() - start) / count))
    return {"costs": pd.DataFrame(rows, columns=["model", "reading_ms"])}
