"""The value model: one fit without each fold and one of all the homes, their blend, and their intervals."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import map_ahead, thread_count
from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.fold_model import MEMBERS, Estimate, FoldModel
from multimodal_avm.model.fusion import bearings
from multimodal_avm.model.gaussian_process import EXACT_UP_TO
from multimodal_avm.model.intervals import ConformalIntervals, scores_of
from multimodal_avm.progress import track

T = TypeVar("T")
R = TypeVar("R")

ROWS_AT_A_TIME = 1024
NEW = -1  # the fold of a home that training never saw


LARGE = 100_000  # homes; past it there are three folds rather than five
MAX_HELD_OUT = 30_000  # valued by each fit
LATER_SHARE, MIN_LATER, MIN_DATED_SHARE = 0.15, 400, 0.8


@dataclass
class Ensemble:
    market: Features  # the training homes, without their words and photos
    folds: np.ndarray  # of each training home
    fits: list[FoldModel]  # one without each fold, and last one of all the homes
    blend: np.ndarray  # the weight of each member
    intervals: ConformalIntervals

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

    def without(self, homes: np.ndarray) -> "Ensemble":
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


@dataclass
class HeldOut:
    """Homes as valued by fits that did not see them."""

    homes: np.ndarray
    errors: np.ndarray  # log price less log value
    by_member: np.ndarray
    later: np.ndarray  # valued out of time, rather than by cross-validation
    spreads: np.ndarray

    @property
    def decisive(self) -> np.ndarray:
        """The rows that the intervals are calibrated on and the figures come from."""
        return self.later if self.later.any() else ~self.later

    @property
    def method(self) -> str:
        how = "out of time, on the latest" if self.later.any() else "cross-validated, on"
        return f"{how} {self.decisive.sum():,} homes"

    @property
    def member_errors(self) -> list[float]:
        return (100 * np.abs(self.by_member[self.decisive]).mean(axis=0)).tolist()

    def table(self, prices: np.ndarray, reach: float) -> pd.DataFrame:
        """The values behind `figures`, by the home's row."""
        rows, spreads = self.homes[self.decisive], reach * self.spreads[self.decisive]
        value = prices[rows] * np.exp(-self.errors[self.decisive])
        low, high = value * np.exp(spreads * [-1, 1]).T
        return pd.DataFrame({"row": rows, "value": value, "low": low, "high": high})

    def figures(self, reach: float) -> dict[str, float]:
        errors, spreads = self.errors[self.decisive], self.spreads[self.decisive]
        off = np.expm1(-errors)
        shares = {
            "error": np.abs(errors).mean(),
            "median_error": np.median(np.abs(off)),
            "within10": np.mean(np.abs(off) <= 0.1),
            "bias": np.median(off),
            "coverage": np.mean(scores_of(errors, spreads) <= reach),
            "width": reach * spreads.sum(1).mean(),
        }
        return {name: 100 * float(share) for name, share in shares.items()}


def train_valuer(
    market: Features, log_prices: np.ndarray, weights: np.ndarray, groups: np.ndarray, config: Config, device: str
) -> tuple[Ensemble, HeldOut]:
    """Homes of one of the `groups` may be reposts, and so are never on both sides of a split."""
    random, count = np.random.default_rng(config.seed), len(market)
    fold_count = 5 if count <= LARGE else 3
    folds = random.permutation(groups.max() + 1)[groups] % fold_count
    splits = [(folds != fold, folds == fold) for fold in range(fold_count)]
    splits = [(np.ones(count, bool), np.zeros(count, bool)), *splits, *_split_in_time(market.day, groups)]

    threads = thread_count(config)
    at_once = min(threads, len(splits)) if device == "cpu" else 1
    runtime = {"seed": config.seed, "device_type": device, "num_threads": max(1, threads // at_once)}
    rounds = -(-len(splits) // at_once)
    settings = config.model.model_copy(update={"tune_seconds": config.model.tune_seconds / rounds})

    def fit_and_test(split: tuple[np.ndarray, np.ndarray]) -> tuple[FoldModel, list[tuple[np.ndarray, ...]]]:
        seen, unseen = map(np.flatnonzero, split)
        fit = FoldModel.train(market, seen, log_prices[seen], weights[seen], settings, runtime)
        tested: list[tuple[np.ndarray, ...]] = []
        for rows in in_batches(unseen[:: len(unseen) // MAX_HELD_OUT + 1]):
            estimate = fit.estimate(market, market[rows])
            tested.append((rows, estimate.members, cues_of(market[rows], estimate)))
        return fit, tested

    with one_blas_thread():
        done = list(track(map_ahead(fit_and_test, splits, at_once, len(splits)), "Fitting", len(splits)))
    homes, members, cues = map(np.concatenate, zip(*(batch for _, tested in done for batch in tested), strict=True))
    crossed = sum(len(batch[0]) for _, tested in done[: 1 + fold_count] for batch in tested)
    later = np.arange(len(homes)) >= crossed

    blend = _blend(members, log_prices[homes], weights[homes], later)
    errors = log_prices[homes] - members @ blend
    is_small = count <= EXACT_UP_TO and not later.any()
    # The quantile objective is not exact on a GPU, and these models are small.
    on_cpu = runtime | {"device_type": "cpu", "num_threads": threads}
    intervals = ConformalIntervals.calibrate(cues, errors, folds[homes], later, is_small, on_cpu)
    fits = [fit for fit, _ in (*done[1 : 1 + fold_count], done[0])]
    valuer = Ensemble(replace(market, vectors={}), folds, fits, blend, intervals)
    return valuer, HeldOut(homes, errors, log_prices[homes, None] - members, later, intervals.shape.spreads(cues))


def _split_in_time(days: np.ndarray, groups: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    dated = ~np.isnan(days)
    if dated.mean() < MIN_DATED_SHARE:
        return []
    later = days >= np.quantile(days[dated], 1 - LATER_SHARE, method="lower")
    if later.sum() < MIN_LATER or later.mean() > 0.6:
        return []
    return [(~np.isin(groups, groups[later]), later)]


def _blend(members: np.ndarray, log_prices: np.ndarray, weights: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The average of all mixes by their likelihood: a few homes leave it even, and many give it to what does best."""
    mixes = np.array([mix for mix in product(range(11), repeat=len(MEMBERS)) if sum(mix) == 10]) / 10
    if later.any():  # the two kinds of validation get an equal say
        weights = weights * np.where(later, (~later).sum() / later.sum(), 1)
    errors = np.array([np.average(np.abs(members @ mix - log_prices), weights=weights) for mix in mixes]) + 1e-9
    return np.average(mixes, axis=0, weights=(errors.min() / errors) ** min(len(log_prices), 5000))
