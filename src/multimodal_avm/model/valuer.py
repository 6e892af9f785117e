"""The value model as it is used: from homes' features to log prices and their intervals."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from multimodal_avm.features.arrays import Features
from multimodal_avm.model.fit import Estimate, Fit
from multimodal_avm.model.fusion import bearings
from multimodal_avm.model.intervals import Intervals

T = TypeVar("T")
R = TypeVar("R")

ROWS_AT_A_TIME = 1024
NEW = -1  # the fold of a home that training never saw


@dataclass
class Valuer:
    market: Features  # the training homes, without their words and photos
    folds: np.ndarray  # of each training home
    fits: list[Fit]  # one without each fold, and last one of all the homes
    blend: np.ndarray  # the weight of each member
    intervals: Intervals

    def folds_of(self, homes: np.ndarray) -> np.ndarray:
        """A home that training saw is valued by the fit that left it out, so never by its own price."""
        return np.where(homes >= 0, self.folds[homes], NEW)

    def each(
        self, subjects: Features, folds: np.ndarray, work: Callable[[int, np.ndarray, Estimate], R], threads: int
    ) -> Iterator[tuple[np.ndarray, R]]:
        """Estimate the subjects in batches, and give each batch's rows with what `work` makes of its estimate."""

        def run(batch: tuple[int, np.ndarray]) -> R:
            fold, rows = batch
            return work(fold, rows, self.fits[fold].estimate(self.market, subjects[rows]))

        batches = [(int(fold), rows) for fold in np.unique(folds) for rows in in_batches(np.flatnonzero(folds == fold))]
        return zip((rows for _, rows in batches), in_threads(run, batches, threads), strict=True)

    def log_prices(self, subjects: Features, folds: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The estimates, and the spreads below and above them."""

        def work(_: int, rows: np.ndarray, estimate: Estimate) -> np.ndarray:
            spreads = self.intervals.shape.spreads(cues_of(subjects[rows], estimate))
            return np.column_stack([estimate.members @ self.blend, spreads])

        found = np.zeros((len(subjects), 3))
        for rows, batch in self.each(subjects, folds, work, threads):
            found[rows] = batch
        return found[:, 0], found[:, 1:]

    def bounds(
        self,
        subjects: Features,
        folds: np.ndarray,
        middles: np.ndarray,
        spreads: np.ndarray,
        level: float,
        threads: int,
    ) -> np.ndarray:
        """The interval's ends, less the estimate."""
        bounds = spreads * self.intervals.reach(level) * [-1, 1]
        if self.intervals.folds is not None:

            def plus(rows: np.ndarray) -> np.ndarray:
                batch = subjects[rows]
                by_fold = np.column_stack(
                    [fit.estimate(self.market, batch).members @ self.blend for fit in self.fits[:-1]]
                )
                return self.intervals.plus_bounds(by_fold - middles[rows, None], spreads[rows], level)

            # The other folds' fits know a trained home's price, so only new homes may hear them.
            batches = in_batches(np.flatnonzero(folds == NEW))
            for rows, found in zip(batches, in_threads(plus, batches, threads), strict=True):
                bounds[rows] = found
        return np.column_stack([bounds[:, 0].clip(max=0), bounds[:, 1].clip(min=0)])

    def without(self, homes: np.ndarray) -> "Valuer":
        fits = [replace(fit, comparables=fit.comparables.without(homes)) for fit in self.fits]
        return replace(self, market=self.market.blanked(homes), fits=fits)


def cues_of(subjects: Features, estimate: Estimate) -> np.ndarray:
    """What tells a hard home to value from an easy one."""
    found, members = estimate.found, estimate.members
    likeness = found.likeness.clip(min=1e-6)
    scatter = (likeness * np.abs(found.errors).clip(max=1)).sum(1) / likeness.sum(1)
    hints = members.mean(1) - estimate.level, members.std(1), estimate.matrix[:, -1], found.doubt, likeness.max(1)
    lacks = subjects.gaps.sum(1), subjects.vagueness
    return np.column_stack([*hints, scatter, *lacks, subjects.numbers, bearings(subjects)[:, ::3]])


def in_batches(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + ROWS_AT_A_TIME] for start in range(0, len(rows), ROWS_AT_A_TIME)]


def in_threads(work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    with one_blas_thread():
        if len(items := list(items)) < 2:  # starting a thread takes as long as valuing a home
            return list(map(work, items))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))


def one_blas_thread() -> AbstractContextManager:
    """Whole jobs share out better than matrix products do, and give the same bits on any number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = cache(ThreadpoolController)
