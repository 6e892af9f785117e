"""Scores a run's ads from start to end. Small or large, here or on a cluster, it takes this one path."""

import datetime
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from multimodal_avm.batch.appraisal import Wanted
from multimodal_avm.batch.scorer import Scorer
from multimodal_avm.batch.sources import Sources, Window
from multimodal_avm.batch.summary import PHOTOS, Summary, Tolerance, note_inputs, watched
from multimodal_avm.batch.valuing import Underway, Valuing
from multimodal_avm.batch.workers import workers_at
from multimodal_avm.config import Config
from multimodal_avm.encoders.cache import cap_in_bytes
from multimodal_avm.files import check_distinct
from multimodal_avm.ingest.write import check_output, table_writer
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.registry.deployment import Deployment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """What `mavm score` was asked for."""

    model: Path
    ads: list[Path]
    out: Path
    explain: bool = False
    comparables: Path | None = None
    store: Path | None = None
    cluster: str | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)


def score_ads(order: Order, config: Config) -> Summary:
    start, sources = time.monotonic(), _checked_sources(order)
    deployment = Deployment.of(order.model)
    models = deployment.load(config)
    trained, now = models.champion.trained, f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"
    _warn_of_unknown(order.tolerance.missing, trained)
    summary = Summary(str(order.out), trained.version, now)
    wanted = Wanted(order.explain, bool(order.comparables), bool(order.store))
    answering = [models.champion, *filter(None, [models.challenger if deployment.share else None])]
    with ExitStack() as stack:
        write_values = stack.enter_context(table_writer(order.out))
        write_comparables = stack.enter_context(table_writer(order.comparables)) if order.comparables else None
        workers = stack.enter_context(workers_at(order.cluster, config))
        scorers = [Scorer(model, deployment.version, wanted, workers) for model in answering]
        valuing = Valuing(models, scorers, order.store, now)
        windows = sources.windows(config, trained.conventions, order.out.resolve().parent)
        for files, values, comparables in _valued(windows, valuing, workers.windows_ahead):
            write_values(values if sources.is_single else values.assign(file=pd.array(files, "str")))
            if write_comparables:
                write_comparables(comparables)
            if summary.ads:
                log.info("%s ads are done", f"{summary.ads + len(values):,}")
            summary.ads += len(values)
            for status, count in values["status"].value_counts().items():
                summary.statuses[status] += count
            del files, values, comparables  # or the next window would be valued beside them
    if valuing.witnessed:
        summary.rollback = deployment.record(pd.concat(valuing.witnessed, ignore_index=True), config.gates)
    note_inputs(summary, sources, valuing.signs, trained)
    summary.alarms = order.tolerance.alarms(summary, valuing.signs, valuing.read, trained)
    summary.from_cache, summary.seconds = valuing.from_cache, round(time.monotonic() - start, 2)
    return summary


def _checked_sources(order: Order) -> Sources:
    cap_in_bytes()
    outputs = {"out": order.out, "comparables": order.comparables}
    for path in filter(None, outputs.values()):
        check_output(path)
    sources = Sources.of(order.ads, list(filter(None, outputs.values())))
    for ads in [None, *sources.files]:
        check_distinct(ADS=ads, **outputs, store=order.store)
    return sources


def _warn_of_unknown(names: tuple[str, ...], trained: ValuationPipeline) -> None:
    # Only a warning, as the next model may well rely on less.
    known = {PHOTOS, *watched(trained)}
    for name in set(names) - known:
        log.warning("--allow-missing %s changes nothing: this model watches %s", name, ", ".join(sorted(known)))


def _valued(
    windows: Iterator[Window], valuing: Valuing, ahead: int
) -> Iterator[tuple[np.ndarray, pd.DataFrame, pd.DataFrame]]:
    """Each window's files, values and comparables. Workers go on with the next while this process links and writes."""
    waiting: deque[tuple[np.ndarray, Underway]] = deque()

    def oldest() -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
        files, underway = waiting.popleft()
        # What reading left behind goes first, so that the hundredth window needs no more memory than the first.
        pa.default_memory_pool().release_unused()
        return files, *valuing.finish(underway)

    window = None
    for window in windows:
        waiting.append((window.files, valuing.begin(window.listings)))
        if len(waiting) > ahead:
            yield oldest()
    while waiting:
        yield oldest()
    if window is None:
        yield np.zeros(0, object), *valuing.nothing()
