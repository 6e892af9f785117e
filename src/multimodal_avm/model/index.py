"""How log prices moved over time: the market's index, each zone's trend, and a consumer price index to deflate by."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.features.featurizer import days_of
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.tables import read_table

MAX_PERIODS = 150
MIN_DATED = 30
YEAR = 365.25
DAMPING_DAYS = 180  # a trend is carried for this long, in all, past the last date
KINK = 0.25  # how much a sharp turn may change the yearly trend
KINK_DAYS_AGO = np.array([-np.inf, 21, 35, 50, 75, 110, 160])  # the first is no turn at all
DAYS_AHEAD = np.array([7, 15, 30, 45, 60, 90, 120, 180, 270, 365, 550, 730])


SLACK_DAYS = 366


@dataclass
class MarketIndex:
    days: np.ndarray
    levels: np.ndarray  # zero for the average training home; flat outside `days`
    first_day: float
    last_day: float
    zone_trends: np.ndarray  # a year, on top of the market's; a zero last, for homes in no zone
    zone_middles: np.ndarray  # the day on which a zone's trend adds nothing

    @classmethod
    def flat(cls, first_day: float = np.nan, last_day: float = np.nan) -> "MarketIndex":
        return cls(np.zeros(1), np.zeros(1), first_day, last_day, np.zeros(1), np.zeros(1))

    @classmethod
    def fit(
        cls,
        days: np.ndarray,
        moves: np.ndarray,
        weights: np.ndarray,
        precision_times: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> "MarketIndex":
        """From log prices, by generalised least squares. Without their covariance, they are taken as independent."""
        dated = ~np.isnan(days)
        first, last = (float(days[dated].min()), float(days[dated].max())) if dated.any() else (np.nan, np.nan)
        index = cls.flat(first, last)
        if dated.sum() < MIN_DATED or last == first:
            return index
        # The undated homes make one more period, the last, which is then left out.
        steps = np.nan_to_num((last - days) // max(7, (last - first) / MAX_PERIODS), nan=MAX_PERIODS + 1)
        period = np.unique(steps, return_inverse=True)[1]
        means, doubt = _period_means(period, moves - np.average(moves, weights=weights), weights, precision_times)
        middles = np.bincount(period[dated], (weights * days)[dated]) / np.bincount(period[dated], weights[dated])
        kept = slice(len(middles))
        index.days, index.levels = _smooth(middles, means[kept], doubt[kept, kept], first, last)
        index.levels -= np.average(np.interp(days[dated], index.days, index.levels), weights=weights[dated])
        return index

    def fit_zones(self, days: np.ndarray, zones: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> None:
        """Give each zone a trend of its own, from the errors that the market's leaves."""
        known = (zones >= 0) & ~np.isnan(days)
        if known.sum() < MIN_DATED:
            return
        days, errors, weights, zones = (values[known] for values in (days, errors, weights, zones))
        middles = np.bincount(zones, weights * days) / np.bincount(zones, weights).clip(1e-9)
        years = (days - middles[zones]) / YEAR
        weights = weights / (np.average(errors**2, weights=weights) + 1e-9)
        self.zone_trends = shrunk(np.bincount(zones, weights * years * errors), np.bincount(zones, weights * years**2))
        self.zone_middles = np.append(middles, 0)

    def at(self, days: np.ndarray, zones: np.ndarray) -> np.ndarray:
        """An undated home is taken to be of average date."""
        zones = np.minimum(zones, len(self.zone_trends) - 1)
        elapsed = _damped(np.maximum(days, self.first_day), self.last_day) - self.zone_middles[zones]
        in_zone = np.nan_to_num(self.zone_trends[zones] * elapsed / YEAR)
        return np.where(np.isnan(days), 0, np.interp(days, self.days, self.levels)) + in_zone


@dataclass
class Adjustment:
    """What recalibration has added to the index since training."""

    index: MarketIndex = field(default_factory=MarketIndex.flat)
    zone_levels: np.ndarray = field(default_factory=lambda: np.zeros(1))  # with a zero last, for homes in no zone
    zone_widths: np.ndarray = field(default_factory=lambda: np.zeros(1))  # the log of a factor on the intervals

    def at(self, days: np.ndarray, zones: np.ndarray) -> np.ndarray:
        levels = np.interp(np.nan_to_num(days), self.index.days, self.index.levels)
        return levels + self.zone_levels[np.minimum(zones, len(self.zone_levels) - 1)] * ~(days <= self.index.first_day)

    def widening(self, zones: np.ndarray) -> np.ndarray:
        return np.exp(self.zone_widths[np.minimum(zones, len(self.zone_widths) - 1)])[:, None]


def shrunk(pull: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each zone's estimate, `pull / precision`, shrunk by empirical Bayes; then a zero for homes in no zone."""
    variances = np.array([[0.005], [0.01], [0.02], [0.04], [0.08], [0.16]]) ** 2
    gains = (pull**2 * variances / (1 + precision * variances) - np.log1p(precision * variances)).sum(1) / 2
    variance = variances[gains.argmax()] if gains.max() > 2 else 0  # zones differ only if the data show it
    return np.append(pull * variance / (1 + precision * variance), 0)


def _damped(days: np.ndarray, last: float) -> np.ndarray:
    return np.minimum(days, last) - DAMPING_DAYS * np.expm1(-np.maximum(days - last, 0) / DAMPING_DAYS)


def _period_means(
    period: np.ndarray,
    moves: np.ndarray,
    weights: np.ndarray,
    precision_times: Callable[[np.ndarray], np.ndarray] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each period's level, and the covariance of those estimates."""
    if precision_times:
        members = np.eye(period.max() + 1)[period]
        pulled = precision_times(members)
        information = members.T @ pulled
        doubt = np.linalg.inv((information + information.T) / 2 + np.eye(len(information)))
        means = doubt @ (moves @ pulled)
        left = moves - means[period]
        # The covariance's own scale is not trusted: it is set by what the periods leave unexplained.
        return means, doubt * (left @ precision_times(left[:, None]))[0] / max(len(left) - len(means), 1)
    totals = np.bincount(period, weights)
    means = np.bincount(period, weights * moves) / totals
    scatter = np.average((moves - means[period]) ** 2, weights=weights) * len(moves) / max(len(moves) - len(means), 1)
    return means, np.diag(scatter / totals + 1e-10)


def _smooth(
    middles: np.ndarray, means: np.ndarray, doubt: np.ndarray, first: float, last: float
) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian process on the periods' levels: steady drift, a trend that turns, a random walk and seasons.

    How much there is of each is averaged over a grid, by marginal likelihood.
    """
    knots = np.unique(np.concatenate([middles, [first, last], last + DAYS_AHEAD]))
    seen = np.searchsorted(knots, middles)

    years, drift = (knots - first) / YEAR, (_damped(knots, last) - first) / YEAR
    memory, apart, shared = 0.25, np.abs(years[:, None] - years), np.minimum(years[:, None], years)
    fading = np.exp(-years / memory)
    turns = memory * (2 * shared + memory * (fading[:, None] + fading - np.exp(-apart / memory) - 1))
    seasons = np.exp(-2 * np.sin(np.pi * apart) ** 2)
    shapes = np.stack([np.outer(drift, drift), turns, shared, seasons])
    # Markets also turn sharply, and a smooth trend would see the latest turn too late.
    kinks = KINK * np.maximum(_damped(knots, last) - (last - KINK_DAYS_AGO[:, None]), 0) / YEAR
    kinks = kinks[:, :, None] * kinks[:, None, seen]
    kink_odds = np.where(KINK_DAYS_AGO > 0, 1 / (len(KINK_DAYS_AGO) - 1), 1)
    seasonal = (0, 0.02) if last - first > 2 * YEAR else (0,)
    curves, likelihoods = [], []
    for *spreads, passing in product((0.05, 0.3), (0.01, 0.06, 0.25), (0, 0.03, 0.15), seasonal, (0, 0.01)):
        lasting = 1 + np.tensordot(np.square(spreads), shapes[:, :, seen], 1) + kinks
        # `passing` is what happens in one period alone, such as one agency's batch of ads.
        observed = lasting[:, seen] + doubt + passing**2 * np.eye(len(seen))
        dual_weights = np.linalg.solve(observed, means)
        curves += list((lasting @ dual_weights[:, :, None])[..., 0])
        likelihoods += list(np.log(kink_odds) - (dual_weights @ means + np.linalg.slogdet(observed)[1]) / 2)
    return knots, np.average(curves, axis=0, weights=np.exp(likelihoods - np.max(likelihoods)))


@dataclass
class Deflator:
    days: np.ndarray
    logs: np.ndarray  # zero for the average training home

    @classmethod
    def read(cls, path: Path | None, training_days: np.ndarray) -> "Deflator":
        """The first column holds dates and the second the index. Gaps are bridged, and it is flat past its ends."""
        if path is None:
            return cls(np.zeros(1), np.zeros(1))
        table = read_table(path, Config().read)
        if table.shape[1] < 2:
            raise InputError(f"{path}: a price index needs a column of dates and then a column of values")
        # An index is no price, whose third decimal would be taken for a thousands mark.
        series = ListingParser(path=str(path)).fit_transform(table.iloc[:, :2].set_axis(["date", "cpi"], axis=1))
        series = series.reindex(columns=["date", "cpi"])
        series = series[series["cpi"] > 0].dropna().sort_values("date") if series["cpi"].dtype == float else series[:0]
        if len(series) < 2:
            raise InputError(f"{path}: found no dates in its first column with positive numbers in its second")
        days, logs, dated = days_of(series), np.log(series["cpi"].to_numpy()), ~np.isnan(training_days)
        if not dated.any():
            raise InputError(f"{path}: the ads have no dates to deflate their prices by")
        if np.mean(np.abs(training_days - training_days.clip(days[0], days[-1]))[dated] > SLACK_DAYS) > 0.05:
            span = " to ".join(f"{date:%Y-%m}" for date in series["date"].iloc[[0, -1]])
            raise InputError(f"{path}: it runs from {span}, which does not cover the ads' dates")
        return cls(days, logs - np.interp(training_days[dated], days, logs).mean())

    def at(self, days: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(days), 0, np.interp(days, self.days, self.logs))
