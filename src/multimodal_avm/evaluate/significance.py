"""Tests that allow for homes in one block of time or space erring together."""

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.evaluate.bootstrap import interval

ALPHA = 0.05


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
