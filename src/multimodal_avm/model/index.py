"""The market index: how log prices moved over time, for the market and for each zone, carried forward with damping."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

MAX_PERIODS = 150
MIN_DATED = 30
YEAR = 365.25
DAMPING_DAYS = 180  # a trend is carried for this long, in all, past the last date
DAYS_AHEAD = np.array([7, 15, 30, 45, 60, 90, 120, 180, 270, 365, 550, 730])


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
    def fit(cls, days: np.ndarray, zones: np.ndarray, moves: np.ndarray, weights: np.ndarray) -> "MarketIndex":
        """`moves` are log prices less all that is not time."""
        dated = ~np.isnan(days)
        days, zones, moves, weights = days[dated], zones[dated], moves[dated], weights[dated]
        first, last = (float(days.min()), float(days.max())) if dated.any() else (np.nan, np.nan)
        index = cls.flat(first, last)
        if len(days) >= MIN_DATED and last > first:
            moves = moves - np.average(moves, weights=weights)
            index.days, index.levels = _smooth(days, moves, weights)
            index.levels -= np.average(index.at(days, zones), weights=weights)
            index.zone_trends, index.zone_middles = _zone_trends(days, zones, moves - index.at(days, zones), weights)
        return index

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


def _smooth(days: np.ndarray, moves: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian process on period means: steady drift, a trend that turns, a random walk and seasons.

    How much there is of each is averaged over a grid, by marginal likelihood.
    """
    first, last = days.min(), days.max()
    period = np.unique((last - days) // max(7, (last - first) / MAX_PERIODS), return_inverse=True)[1]
    totals = np.bincount(period, weights)
    middles, means = np.bincount(period, weights * days) / totals, np.bincount(period, weights * moves) / totals
    scatter = np.average((moves - means[period]) ** 2, weights=weights) * len(days) / max(len(days) - len(totals), 1)
    knots = np.unique(np.concatenate([middles, [first, last], last + DAYS_AHEAD]))
    seen = np.searchsorted(knots, middles)

    years, drift = (knots - first) / YEAR, (_damped(knots, last) - first) / YEAR
    memory, apart, shared = 0.25, np.abs(years[:, None] - years), np.minimum(years[:, None], years)
    fading = np.exp(-years / memory)
    turns = memory * (2 * shared + memory * (fading[:, None] + fading - np.exp(-apart / memory) - 1))
    seasons = np.exp(-2 * np.sin(np.pi * apart) ** 2) * (last - first > 2 * YEAR)
    shapes = np.stack([np.outer(drift, drift), turns, shared, seasons, np.eye(len(knots))])
    grid = product((0.05, 0.3), (0.01, 0.05, 0.12, 0.3), (0, 0.02, 0.06, 0.2), (0, 0.02), (0, 0.005, 0.015))
    curves, likelihoods = [], []
    for spreads in grid:
        variances = np.square(spreads)
        lasting = 1 + np.tensordot(variances[:-1], shapes[:-1, :, seen], 1)
        # The last spread is of what happens in one period alone, such as one agency's batch of ads.
        observed = lasting[seen] + np.diag(scatter / totals + variances[-1] + 1e-10)
        pulls = np.linalg.solve(observed, means)
        curves.append(lasting @ pulls)
        likelihoods.append(-(means @ pulls + np.linalg.slogdet(observed)[1]) / 2)
    return knots, np.average(curves, axis=0, weights=np.exp(likelihoods - np.max(likelihoods)))


def _zone_trends(
    days: np.ndarray, zones: np.ndarray, moves: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    days, moves, weights, zones = (values[zones >= 0] for values in (days, moves, weights, zones))
    if not len(zones):
        return np.zeros(1), np.zeros(1)
    middles = np.bincount(zones, weights * days) / np.bincount(zones, weights).clip(1e-9)
    years = (days - middles[zones]) / YEAR
    noise = np.average(moves**2, weights=weights) + 1e-9
    precision, pull = (
        np.bincount(zones, weights * years**2) / noise,
        np.bincount(zones, weights * years * moves) / noise,
    )
    return shrunk(pull, precision), np.append(middles, 0)
