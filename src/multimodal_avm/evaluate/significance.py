"""Tests for homes that err together in time or space: the blocked bootstrap, clustered tests and Moran's I."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial import KDTree

RESAMPLES = 1000
CONFIDENCE = 0.95
ALPHA = 0.05
NEIGHBOURS, MIN_HOMES = 8, 10  # for Moran's I


def resamples(blocks: np.ndarray, count: int = RESAMPLES, seed: int = 0) -> Iterator[np.ndarray]:
    """The rows of as many blocks as there are, drawn with replacement."""
    random, order = np.random.default_rng(seed), np.argsort(blocks, kind="stable")
    _, starts, sizes = np.unique(blocks[order], return_index=True, return_counts=True)
    for _ in range(count):
        drawn = random.integers(len(sizes), size=len(sizes))
        ends = np.cumsum(sizes[drawn])
        yield order[np.arange(ends[-1]) + np.repeat(starts[drawn] + sizes[drawn] - ends, sizes[drawn])]


def interval(
    statistic: Callable[[np.ndarray], np.ndarray | float], blocks: np.ndarray, count: int = RESAMPLES, seed: int = 0
) -> np.ndarray:
    """The lower and upper ends of the percentile interval of `statistic(rows)`; NaN for a single block."""
    drawn = np.array([statistic(rows) for rows in resamples(blocks, count, seed)])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a statistic that is never defined
        ends = np.nanquantile(drawn, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    return ends if len(np.unique(blocks)) > 1 else np.full_like(ends, np.nan)


def diebold_mariano(differences: np.ndarray, blocks: np.ndarray, in_time: bool) -> tuple[float, float]:
    """The statistic and its two-sided p, for the homes' differences in loss.

    Blocks are the observations. In time, they are numbered in order, and the variance is Newey and West's. Student's t
    and the factor for few blocks are Harvey, Leybourne and Newbold's correction.
    """
    return _test(differences.mean(), (differences - differences.mean()) / len(differences), blocks, in_time)


def difference_of_means(numbers: np.ndarray, is_in: np.ndarray, blocks: np.ndarray) -> tuple[float, float]:
    """The mean of some homes less that of the rest, and its two-sided p."""
    if is_in.all() or not is_in.any():
        return np.nan, np.nan
    inside, outside = numbers[is_in].mean(), numbers[~is_in].mean()
    influence = np.where(is_in, (numbers - inside) / is_in.sum(), (outside - numbers) / (~is_in).sum())
    # A group that lies in few blocks has only those to be judged by.
    fewest = min(len(np.unique(blocks[side])) for side in (is_in, ~is_in))
    return inside - outside, _test(inside - outside, influence, blocks, False, fewest)[1]


def compare(
    before: np.ndarray, after: np.ndarray, blocks: np.ndarray, in_time: bool, seed: int = 0
) -> dict[str, float]:
    """The `gain`: how much less the homes' losses are `after`, in percent; its bootstrap interval; and the test."""

    def gain(rows: np.ndarray) -> float:
        return 100 * (before[rows].sum() - after[rows].sum()) / max(before[rows].sum(), 1e-12)

    low, high = interval(gain, blocks, seed=seed)
    statistic, p = diebold_mariano(before - after, blocks, in_time)
    return {"gain": gain(np.arange(len(blocks))), "gain_low": low, "gain_high": high, "dm": statistic, "p": p}


def benjamini_hochberg(p: pd.Series) -> pd.Series:
    """For each test, the least false discovery rate at which it would count. Tests that could not be made stay NaN."""
    made = p.dropna()
    return pd.Series(stats.false_discovery_control(made) if len(made) else [], made.index, float).reindex(p.index)


def nearest_weights(points: np.ndarray, count: int = NEIGHBOURS) -> sparse.csr_array:
    """1 for each point's nearest others, on a flat map."""
    size, count = len(points), min(count, len(points) - 1)
    nearest = KDTree(points).query(points, list(range(1, count + 2)))[1]
    # Among homes on one spot, a home need not come first in its own list, or be in it at all.
    others = np.take_along_axis(nearest, np.argsort(nearest == np.arange(size)[:, None], axis=1, stable=True), axis=1)
    pairs = np.repeat(np.arange(size), count), others[:, :count].ravel()
    return sparse.csr_array((np.ones(size * count), pairs), shape=(size, size))


def morans_i(values: np.ndarray, weights: sparse.sparray) -> pd.Series:
    """`i` with rows standardised, its `expected` value, and its `z` and two-sided `p` under randomisation."""
    n = len(values)
    if n < MIN_HOMES or not np.ptp(values):
        return pd.Series(np.nan, ["i", "expected", "z", "p"])
    sums = np.asarray(weights.sum(axis=1), float).ravel()
    w, centred = sparse.diags_array(1 / np.where(sums, sums, 1)) @ weights, values - values.mean()
    s0, s1, s2 = w.sum(), (w + w.T).power(2).sum() / 2, np.square(w.sum(axis=0) + w.sum(axis=1)).sum()
    i, expected = n / s0 * (centred @ (w @ centred)) / (centred @ centred), -1 / (n - 1)
    kurtosis = n * np.sum(centred**4) / (centred @ centred) ** 2
    moment = n * ((n**2 - 3 * n + 3) * s1 - n * s2 + 3 * s0**2) - kurtosis * ((n**2 - n) * s1 - 2 * n * s2 + 6 * s0**2)
    z = (i - expected) / np.sqrt(moment / ((n - 1) * (n - 2) * (n - 3) * s0**2) - expected**2)
    return pd.Series({"i": i, "expected": expected, "z": z, "p": 2 * stats.norm.sf(abs(z))})


def moran_of(values: np.ndarray, points: np.ndarray) -> pd.Series:
    """`morans_i` among the nearest neighbours, over the rows that have both a value and a point."""
    known = np.isfinite(values + points.sum(axis=1))
    weights = nearest_weights(points[known]) if known.sum() >= MIN_HOMES else sparse.csr_array((0, 0))
    return morans_i(values[known], weights)


def _test(
    estimate: float, influence: np.ndarray, blocks: np.ndarray, in_time: bool, count: int | None = None
) -> tuple[float, float]:
    sums = np.bincount(np.unique(blocks, return_inverse=True)[1], influence)
    count = count or len(sums)
    if count < 2:
        return np.nan, np.nan
    lags = int(count ** (1 / 3)) - 1 if in_time else 0
    lagged = sum(2 * (1 - lag / (lags + 1)) * sums[lag:] @ sums[:-lag] for lag in range(1, lags + 1))
    variance = (sums @ sums + lagged) * count**2 / ((count - lags) * (count - lags - 1))
    statistic = estimate / np.sqrt(max(variance, 1e-24))
    return float(statistic), float(2 * stats.t.sf(abs(statistic), count - 1))
