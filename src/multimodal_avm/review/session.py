"""One model, one file of ads and one store, open for review. Threads and other processes may share it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.avm import AVM
from multimodal_avm.link.links import said_of_pairs
from multimodal_avm.link.records import Records
from multimodal_avm.progress import track
from multimodal_avm.reasons import unpacked
from multimodal_avm.review.corrections import Corrections, carrying, pair_corrections
from multimodal_avm.review.forms import Fields
from multimodal_avm.review.journal import Journal
from multimodal_avm.review.survey import Pairs, Reposts, Survey
from multimodal_avm.store.database import Store
from multimodal_avm.text.masking.contacts import redact

MOST_ROWS, FIRST_EDGES = 1000, (50, 200, 500)  # batches are small at first, so that the queue opens at once
WHILE_WAITING = 8  # changed ads that a page may wait for
SUGGESTED = 200
_PAIRS_STATE = """SELECT (SELECT max(number) FROM correction WHERE other IS NOT NULL), count(*), max(number),
                  (SELECT count(*) FROM erased) FROM decision"""

log = logging.getLogger(__name__)


def in_batches(rows: list[int]) -> list[list[int]]:
    return [rows[start : start + MOST_ROWS] for start in range(0, len(rows), MOST_ROWS)]


class ReviewSession:
    def __init__(self, model: AVM, listings: pd.DataFrame, store_path: Path) -> None:
        self.model, self.store_path, self.fields = model, store_path, Fields(model.pipeline)
        self.listings = listings.reset_index(drop=True)
        self.journal = Journal(self.listings)
        self.usual_price = float(model.pipeline.homes["price"].median())
        self.currency = model.pipeline.scope.currency or model.settings.read.currency
        self.survey: Survey | None = None
        self.reposts: Reposts | None = None
        self.failure: str | None = None  # why the survey stopped
        self.decided: Pairs = {}
        self.is_erased, self.is_done, self.is_started = np.zeros((3, len(listings)), bool)
        self.as_read: dict[int, float | None] = {}  # values without any correction, kept as they are met
        self._stakes: dict[int, dict[str, float]] = {}
        self._of_pairs: Corrections = {}
        self._pairs_state: tuple | None = None
        self._changed: set[int] = set()
        self._lock, self._surveying = threading.RLock(), threading.Lock()
        self._closed = threading.Event()
        with Store(store_path, create=True):
            pass
        self.catch_up()

    def catch_up(self) -> None:
        with Store(self.store_path, reading=True) as store, self._lock:
            self._read(store)

    @contextmanager
    def writing(self) -> Iterator[Store]:
        """Nobody else writes meanwhile, and the journal is up to date."""
        with Store(self.store_path) as store, self._lock:
            self._read(store)
            yield store
        self.catch_up()

    def corrected(self, rows: np.ndarray | list[int], tried: dict | None = None) -> pd.DataFrame:
        """These rows with all that is said of them, and what is only being `tried`."""
        with self._lock:
            corrections = {
                at: self._of_pairs.get(row, {}) | self.journal.corrections(row) | (tried or {})
                for at, row in enumerate(map(int, rows))
                if tried or row in self.journal.entries or row in self._of_pairs
            }
        return carrying(self.listings.take(rows).reset_index(drop=True), corrections)

    def appraise(self, rows: np.ndarray | list[int], tried: dict | None = None) -> Appraisal:
        """These rows as they now stand."""
        return self.model.appraise(self.corrected(rows, tried), parsed=True)

    def appraise_as_read(self, rows: list[int]) -> Appraisal:
        """Without any correction."""
        return self.model.appraise(self.listings.take(rows).reset_index(drop=True), parsed=True)

    def progress(self) -> dict[str, int]:
        kept, read = ~self.is_erased, 0 if self.survey is None else len(self.survey.ads)
        started = self.is_started & ~self.is_done & kept
        counts = {"ads": kept.sum(), "done": (self.is_done & kept).sum(), "started": started.sum(), "read": read}
        return {name: int(count) for name, count in counts.items()}

    @cached_property
    def suggestions(self) -> dict[str, list[str]]:
        """For each field that is free text, what the ads most often say. The model knows no other spelling."""
        free = (name for name in self.fields.names if not (self.fields.is_number(name) or self.fields.choices(name)))
        counts = {name: self.listings[name].value_counts() for name in free if name in self.listings}
        return {name: sorted(map(redact, of.index[of > 1][:SUGGESTED].astype("str"))) for name, of in counts.items()}

    def is_unreadable(self, row: int, field: str) -> bool:
        cells = (self.listings[kind].iat[row] for kind in (schema.REJECTED, schema.DOUBTS))
        return any(reason.field == field for cell in cells for reason in unpacked(cell))

    def first_stakes(self, row: int) -> dict[str, float]:
        """What the doubt about each field could move, as of when the home was first opened."""
        if row not in self._stakes and self.survey is not None and row in self.survey.ads.index:
            doubts = self.survey.doubts[self.survey.doubts["row"] == row]
            self._stakes[row] = dict(zip(doubts["field"], doubts["money"], strict=True))
        return self._stakes.get(row, {})

    def survey_all(self, has_bar: bool = False) -> None:
        """Read and value every ad, then match reposts. Pages can be served meanwhile."""
        rows, records = np.flatnonzero(~self.is_erased), []
        edges = [*FIRST_EDGES, *range(MOST_ROWS, len(rows), MOST_ROWS)]
        batches = [batch for batch in np.split(rows, edges) if len(batch)]
        for batch in track(batches, "Reading", len(batches)) if has_bar else batches:
            if self._closed.is_set():
                return
            with self._surveying:
                records.append(self._survey(batch))
        if records and not self._closed.is_set():
            reposts = Reposts.of(rows, Records.join(records), self.model)
            with self._lock:
                self.reposts = reposts.after(self.decided)

    def start_survey(self) -> None:
        self._in_background(self.survey_all)

    def refresh(self) -> None:
        """Bring the survey up to date with the journal: now if little has changed, or else in the background."""
        if len(self._changed) > WHILE_WAITING:
            self._in_background(self._survey_changed)
        elif self._changed:
            self._survey_changed()

    def close(self) -> None:
        self._closed.set()

    def _survey_changed(self) -> None:
        if not self._surveying.acquire(blocking=False):
            return  # a later page will find them still changed
        try:
            with self._lock:
                surveyed = () if self.survey is None else self.survey.ads.index
                rows = [row for row in sorted(self._changed) if row in surveyed and not self.is_erased[row]]
                self._changed.clear()
            for batch in in_batches(rows):
                if not self._closed.is_set():
                    self._survey(np.array(batch))
        finally:
            self._surveying.release()

    def _survey(self, rows: np.ndarray) -> Records:
        with self._lock:
            self._changed.difference_update(rows.tolist())
            listings = self.corrected(rows)
        part, records = Survey.of(listings, rows, self.fields.names, self.model)
        self.survey = part if self.survey is None else self.survey.updated(part)
        return records

    def _in_background(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self.failure = str(error) or type(error).__name__
                log.exception("the ads could not all be read")

        threading.Thread(target=run).start()

    def _read(self, store: Store) -> None:
        touched = self.journal.catch_up(store)
        if (state := store.database.execute(_PAIRS_STATE).fetchone()) != self._pairs_state:
            if self._pairs_state is None or state[-1] != self._pairs_state[-1]:
                self.is_erased = store.is_erased(self.listings["listing_id"])
            self._pairs_state, self._of_pairs = state, dict(pair_corrections(self.journal, store))
            self.decided = said_of_pairs(self._of_pairs)
            self.reposts = self.reposts and self.reposts.after(self.decided)
        for row in touched:
            self.is_done[row], self.is_started[row] = self.journal.is_done(row), bool(self.journal.live(row))
        self._changed |= touched
