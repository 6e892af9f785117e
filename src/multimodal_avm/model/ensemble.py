"""The value model: one fit without each fold and one of all the homes, the blend of their members, and intervals."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, product
from typing import Self, cast

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import map_ahead, thread_count
from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.fold_model import Estimate, FoldModel
from multimodal_avm.model.gaussian_process import EXACT_UP_TO
from multimodal_avm.model.intervals import ConformalIntervals, scores_of
from multimodal_avm.model.kernel import spread_of
from multimodal_avm.model.members import ESTIMATE, BoostingMember, FitOptions, bearings
from multimodal_avm.progress import track
from multimodal_avm.stored import Stage

ROWS_AT_A_TIME = 1024
NEW = -1  # the fold of a home that training never saw
LARGE = 100_000  # homes; past it there are three folds rather than five
MAX_HELD_OUT = 30_000  # valued by each fit
LATER_SHARE, MIN_LATER, MIN_DATED_SHARE = 0.15, 400, 0.8
FULL_EFFORT = 4  # of the fit that values new homes
SURE_OF_BLEND = 1000  # homes; the folds' own luck decides any finer difference between two mixes
GROSS_ERROR = 5  # deviations


@dataclass
class HeldOut:
    """Homes as valued by fits that did not see them: the latest ones if the market allows, and else all."""

    homes: np.ndarray
    errors: np.ndarray  # log price less log value
    member_errors: dict[str, float]
    spreads: np.ndarray
    is_out_of_time: bool
    outliers: np.ndarray  # the homes whose prices the robust losses all but ignore

    @property
    def method(self) -> str:
        how = "out of time, on the latest" if self.is_out_of_time else "cross-validated, on"
        return f"{how} {len(self.homes):,} homes"

    def table(self, prices: np.ndarray, reach: float) -> pd.DataFrame:
        """The values behind `figures`, by the home's row."""
        value = prices[self.homes] * np.exp(-self.errors)
        low, high = value * np.exp(reach * self.spreads * [-1, 1]).T
        return pd.DataFrame({"row": self.homes, "value": value, "low": low, "high": high})

    def figures(self, reach: float) -> dict[str, float]:
        off = np.expm1(-self.errors)
        shares = {
            "error": np.abs(self.errors).mean(),
            "median_error": np.median(np.abs(off)),
            "within10": np.mean(np.abs(off) <= 0.1),
            "bias": np.median(off),
            "coverage": np.mean(scores_of(self.errors, self.spreads) <= reach),
            "width": reach * self.spreads.sum(1).mean(),
        }
        return {name: 100 * float(share) for name, share in shares.items()}


@dataclass
class Ensemble:
    STAGE = Stage("ensemble", 3)

    market: Features  # the training homes, without their words and photos
    folds: np.ndarray  # of each training home
    fold_models: list[FoldModel]  # one without each fold, and at NEW one of all the homes
    weights: dict[str, float]  # of each member in the blend
    intervals: ConformalIntervals

    @classmethod
    def fit(
        cls,
        market: Features,
        log_prices: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        config: Config,
        device: str,
    ) -> tuple[Self, HeldOut]:
        """Homes of one of the `groups` may be reposts, and so are never on both sides of a split."""
        count, threads = len(market), thread_count(config)
        fold_count = 5 if count <= LARGE else 3
        folds = np.random.default_rng(config.seed).permutation(groups.max() + 1)[groups] % fold_count
        splits = [(folds != fold, folds == fold) for fold in range(fold_count)]
        splits = [(np.ones(count, bool), np.zeros(count, bool)), *splits, *_split_in_time(market.day, groups)]
        at_once = min(threads, len(splits)) if device == "cpu" else 1
        budget = {"tune_seconds": config.model.tune_seconds / -(-len(splits) // at_once)}
        options = FitOptions(config.model.model_copy(update=budget), config.seed, device, max(1, threads // at_once))

        def fit_and_test(split: tuple[np.ndarray, np.ndarray]) -> tuple[FoldModel, list[tuple[np.ndarray, ...]]]:
            seen, unseen = map(np.flatnonzero, split)
            effort = 1 if len(unseen) else FULL_EFFORT
            model = FoldModel.fit(market, seen, log_prices[seen], weights[seen], replace(options, effort=effort))
            tested: list[tuple[np.ndarray, ...]] = []
            for rows in in_batches(unseen[:: len(unseen) // MAX_HELD_OUT + 1]):
                estimate = model.predict(market, market[rows])
                tested.append((rows, _side_by_side(estimate), _cues(market[rows], estimate)))
            return model, tested

        with one_blas_thread():
            done = list(track(map_ahead(fit_and_test, splits, at_once, len(splits)), "Fitting", len(splits)))
        homes, members, cues = map(np.concatenate, zip(*(one for _, tested in done for one in tested), strict=True))
        later = np.arange(len(homes)) >= sum(len(one[0]) for _, tested in done[: 1 + fold_count] for one in tested)
        blend = _blend_weights(members, log_prices[homes], weights[homes], later)
        errors, is_small = log_prices[homes] - members @ blend, count <= EXACT_UP_TO and not later.any()
        # The quantile objective is not exact on a GPU, and these models are small.
        on_cpu = replace(options, device="cpu", threads=threads).lightgbm
        intervals = ConformalIntervals.fit(cues, errors, folds[homes], later, is_small, on_cpu)

        models, decisive = (
            [model for model, _ in (*done[1 : 1 + fold_count], done[0])],
            later if later.any() else ~later,
        )
        names, by_member = models[NEW].members, 100 * np.abs(log_prices[homes, None] - members)[decisive].mean(axis=0)
        held_out = HeldOut(
            homes[decisive],
            errors[decisive],
            dict(zip(names, by_member.tolist(), strict=True)),
            intervals.shape.spreads(cues[decisive]),
            bool(later.any()),
            homes[(np.abs(errors) > GROSS_ERROR * spread_of(errors)) & ~later],
        )
        shares = dict(zip(names, blend.tolist(), strict=True))
        return cls(replace(market, vectors={}), folds, models, shares, intervals), held_out

    @property
    def homes(self) -> np.ndarray:
        """The rows of the market that have not been erased."""
        return self.fold_models[NEW].comparables.homes

    def blend(self, estimate: Estimate) -> np.ndarray:
        return _side_by_side(estimate) @ list(self.weights.values())

    def only(self, folds: np.ndarray) -> np.ndarray:
        """The shares of homes that are each valued by one fit alone."""
        return np.eye(len(self.fold_models))[folds]

    def each[R](
        self, homes: Features, shares: np.ndarray, work: Callable[[int, np.ndarray, Estimate], R], threads: int
    ) -> Iterator[tuple[int, np.ndarray, R]]:
        """Estimate the homes in batches, by each fit with a share in them. Gives the fit, the rows and their `work`."""

        def run(batch: tuple[int, np.ndarray]) -> tuple[int, np.ndarray, R]:
            fold, rows = batch
            return fold, rows, work(fold, rows, self.fold_models[fold].predict(self.market, homes[rows]))

        batches = [(fold, rows) for fold, share in enumerate(shares.T) for rows in in_batches(np.flatnonzero(share))]
        return iter(in_threads(run, batches, threads))

    def mixed(
        self,
        homes: Features,
        shares: np.ndarray,
        work: Callable[[int, np.ndarray, Estimate], np.ndarray],
        columns: int,
        threads: int,
    ) -> np.ndarray:
        """What `work` makes of each home's estimates, by the fits' shares."""
        found = np.zeros((len(homes), columns))
        for fold, rows, batch in self.each(homes, shares, work, threads):
            found[rows] += shares[rows, fold, None] * batch.reshape(len(rows), columns)
        return found

    def predict(self, homes: Features, shares: np.ndarray, threads: int) -> np.ndarray:
        """Log prices."""
        return self.mixed(homes, shares, lambda _, __, estimate: self.blend(estimate), 1, threads)[:, 0]

    def spreads(self, homes: Features, estimate: Estimate) -> np.ndarray:
        """Below and above each estimate."""
        return self.intervals.shape.spreads(_cues(homes, estimate))

    def predict_by_fold(self, homes: Features) -> np.ndarray:
        """A column for each model that left out a fold. All but one of them know a training home's price."""
        with one_blas_thread():
            return np.column_stack([self.blend(model.predict(self.market, homes)) for model in self.fold_models[:NEW]])

    def bounds(
        self, homes: Features, shares: np.ndarray, middles: np.ndarray, spreads: np.ndarray, level: float, threads: int
    ) -> np.ndarray:
        """The interval's ends, less the estimate."""

        def plus(rows: np.ndarray) -> np.ndarray:
            by_fold = self.predict_by_fold(homes[rows]) - middles[rows, None]
            return self.intervals.plus_bounds(by_fold, spreads[rows], level)

        bounds = spreads * self.intervals.reach(level) * [-1, 1]
        if self.intervals.folds is not None:
            batches = in_batches(np.flatnonzero(shares[:, NEW]))
            for rows, found in zip(batches, in_threads(plus, batches, threads), strict=True):
                bounds[rows] += shares[rows, NEW, None] * (found - bounds[rows])
        return np.column_stack([bounds[:, 0].clip(max=0), bounds[:, 1].clip(min=0)])

    def importances(self) -> pd.Series:
        """How much the trees gained by splitting on each input's numbers, the most first."""
        names = list(compress(self.market.names.values(), self.market.visible[0]))
        gains = cast(BoostingMember, self.fold_models[NEW].members["trees"]).trees.gains(len(names))
        by_input = pd.Series(gains, names, float).groupby(level=0).sum()
        return by_input.sort_values(ascending=False)

    def without(self, homes: np.ndarray) -> "Ensemble":
        models = [replace(model, comparables=model.comparables.without(homes)) for model in self.fold_models]
        return replace(self, market=self.market.blanked(homes), fold_models=models)


def _side_by_side(estimate: Estimate) -> np.ndarray:
    return np.column_stack(list(estimate.members.values()))


def _cues(homes: Features, estimate: Estimate) -> np.ndarray:
    """What tells a hard home to value from an easy one."""
    found, members = estimate.neighbours, _side_by_side(estimate)
    likeness = found.likeness.clip(min=1e-6)
    scatter = (likeness * np.abs(found.errors).clip(max=1)).sum(1) / likeness.sum(1)
    hints = members.mean(1) - estimate.level, members.std(1), estimate.table[ESTIMATE], found.doubt, likeness.max(1)
    return np.column_stack(
        [*hints, scatter, homes.gaps.sum(1), homes.vagueness, homes.numbers, bearings(homes)[:, ::3]]
    )


def _split_in_time(days: np.ndarray, groups: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    dated = ~np.isnan(days)
    if dated.mean() < MIN_DATED_SHARE:
        return []
    later = days >= np.quantile(days[dated], 1 - LATER_SHARE, method="lower")
    if later.sum() < MIN_LATER or later.mean() > 0.6:
        return []
    return [(~np.isin(groups, groups[later]), later)]


def _blend_weights(members: np.ndarray, log_prices: np.ndarray, weights: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The average of all mixes by their likelihood: a few homes leave it even, and many give it to what does best."""
    mixes = np.array([mix for mix in product(range(11), repeat=members.shape[1]) if sum(mix) == 10]) / 10
    if later.any():  # the two kinds of validation get an equal say
        weights = weights * np.where(later, (~later).sum() / later.sum(), 1)
    errors = np.array([np.average(np.abs(members @ mix - log_prices), weights=weights) for mix in mixes]) + 1e-9
    return np.average(mixes, axis=0, weights=(errors.min() / errors) ** min(len(log_prices) / 2, SURE_OF_BLEND))


def in_batches(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + ROWS_AT_A_TIME] for start in range(0, len(rows), ROWS_AT_A_TIME)]


def in_threads[T, R](work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    with one_blas_thread():
        if len(items := list(items)) < 2:  # starting a thread takes as long as valuing a home
            return list(map(work, items))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))


def one_blas_thread() -> AbstractContextManager:
    """Whole jobs share out better than matrix products do, and give the same bits on any number of cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = cache(ThreadpoolController)
