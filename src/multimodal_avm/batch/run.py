"""Scores a run's ads from start to end. Small or large, here or on a cluster, it takes this one path."""

import datetime
import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from multimodal_avm.appraisal import shared_ids
from multimodal_avm.batch.cache import Begun, CachedScorer, code_version
from multimodal_avm.batch.entries import Entries, Wanted
from multimodal_avm.batch.sources import Sources, Window
from multimodal_avm.batch.summary import PHOTOS, Summary, Tolerance, note_inputs, watched
from multimodal_avm.batch.workers import Workers
from multimodal_avm.config import Config, as_config
from multimodal_avm.encoders.cache import cap_in_bytes
from multimodal_avm.errors import MavmError
from multimodal_avm.files import check_distinct
from multimodal_avm.ingest import with_photos
from multimodal_avm.ingest.write import check_output, table_writer
from multimodal_avm.link.linker import property_ids
from multimodal_avm.link.links import report_repeated_ids
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.registry.deployment import Deployment
from multimodal_avm.review.corrections import corrected
from multimodal_avm.store.database import Store
from multimodal_avm.store.linking import stored_homes
from multimodal_avm.store.predictions import log_predictions

ERASED = {"status": "refused", "reason": "erased from the store, and not read"}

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


@dataclass
class Underway:
    files: np.ndarray  # of every row of a window
    ids: pd.Series
    kept: np.ndarray  # the rows that were not erased, which are all that the rest is about
    listings: pd.DataFrame
    begun: Begun


def score_ads(order: Order, config: Config) -> Summary:
    start, sources = time.monotonic(), _checked_sources(order)
    deployment = Deployment.of(order.model)
    models = deployment.load(as_config(config, read={"fetch_photos": False}))  # a window's are fetched before
    pipeline, now = models.champion.pipeline, f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"
    _warn_of_unknown(order.tolerance.missing, pipeline)
    summary, wanted = (
        Summary(str(order.out), pipeline.version, now),
        Wanted(order.explain, bool(order.comparables), bool(order.store)),
    )
    signs, read, trial_pairs = Counter[str](), 0, []

    with ExitStack() as stack:
        write_values = stack.enter_context(table_writer(order.out))
        write_comparables = stack.enter_context(table_writer(order.comparables)) if order.comparables else None
        workers = Workers()
        if order.cluster:
            from multimodal_avm.batch.cluster import connected

            workers = stack.enter_context(connected(order.cluster, config))
        scorer = CachedScorer(models, deployment.version, wanted, workers)

        def write(values: pd.DataFrame, comparables: pd.DataFrame, files: np.ndarray) -> None:
            write_values(values if sources.is_single else values.assign(file=pd.array(files, "str")))
            if write_comparables:
                write_comparables(comparables)

        windows = sources.windows(config, pipeline.conventions, order.out.resolve().parent)
        for window in _ahead((_begin(one, scorer, order.store, config) for one in windows), workers.windows_ahead):
            # What reading left behind goes first, so that the hundredth window needs no more memory than the first.
            pa.default_memory_pool().release_unused()
            entries, listings = scorer.finish(window.begun), window.listings
            values = entries.values(scorer.values_like).assign(valued_at=now)
            if len(values) and order.store:
                _remember(order.store, listings, entries, values, scorer, config)
            elif len(values):
                values["property_id"] = shared_ids(values["property_id"], scorer.homes(listings, entries))
            values = _with_the_erased(values, window)
            write(values, entries.comparables(scorer.comparables_like), window.files)

            trial_pairs += [pairs for pairs in [models.score_both(listings)] if pairs is not None]
            signs.update(sign for said in entries.said for sign in said.signs)
            read += len(listings)
            summary.add(values["status"], window.begun.from_cache)
            del window, entries, listings, values  # or the next window would be valued beside them
        if not summary.ads:
            write(scorer.values_like, scorer.comparables_like, np.zeros(0, object))

    if trial_pairs:
        summary.rollback = deployment.record(pd.concat(trial_pairs, ignore_index=True), config.gates)
    note_inputs(summary, sources, signs, pipeline)
    summary.alarms, summary.seconds = (
        order.tolerance.alarms(summary, signs, read, pipeline),
        round(time.monotonic() - start, 2),
    )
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


def _warn_of_unknown(names: tuple[str, ...], pipeline: ValuationPipeline) -> None:
    # Only a warning, as the next model may well rely on less.
    known = {PHOTOS, *watched(pipeline)}
    for name in set(names) - known:
        log.warning("--allow-missing %s changes nothing: this model watches %s", name, ", ".join(sorted(known)))


def _ahead(windows: Iterator[Underway], count: int) -> Iterator[Underway]:
    """With `count` more begun, so that workers go on while this process links and writes."""
    waiting = deque(islice(windows, count))
    while True:
        waiting.extend(islice(windows, 1))
        if not waiting:
            return
        yield waiting.popleft()


def _begin(window: Window, scorer: CachedScorer, store: Path | None, config: Config) -> Underway:
    listings, kept = window.listings, np.arange(len(window.listings))
    if store:
        with Store(store, create=True, reading=True) as opened:
            kept = np.flatnonzero(~opened.is_erased(listings["listing_id"]))
        listings = listings.take(kept).reset_index(drop=True)
    listings = with_photos(listings, config)
    listings = corrected(listings, store) if store else listings
    return Underway(window.files, window.listings["listing_id"], kept, listings, scorer.begin(listings))


def _remember(
    path: Path, listings: pd.DataFrame, entries: Entries, values: pd.DataFrame, scorer: CachedScorer, config: Config
) -> None:
    """Gives the ads the store's property ids, and logs them, in one transaction."""
    report_repeated_ids(listings)
    records, digests, inputs = entries.records(listings), [said.digests for said in entries.said], entries.logged()
    with Store(path) as store:
        if store.is_erased(listings["listing_id"]).any():
            raise MavmError(f"{path}: one of these ads was erased while it was being valued; run again")
        values["property_id"] = property_ids(stored_homes(store, listings, records, digests, config))
        for version, answered in values.groupby("model_version"):
            logged = [inputs[row] for row in answered.index.tolist()]
            log_predictions(store, answered, logged, code_version(), scorer.settings[str(version)])


def _with_the_erased(values: pd.DataFrame, underway: Underway) -> pd.DataFrame:
    if len(underway.kept) == len(underway.ids):
        return values
    log.warning("%d ads were erased from the store, so they are not read", len(underway.ids) - len(underway.kept))
    table = values.set_axis(underway.kept).reindex(underway.ids.index).assign(listing_id=underway.ids)
    return table.fillna(ERASED | {"seen_in_training": False}).astype(values.dtypes)
