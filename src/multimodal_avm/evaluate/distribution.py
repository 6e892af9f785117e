"""Judges a whole predictive distribution rather than one interval: the PIT and the CRPS."""

import numpy as np
import pandas as pd

QUANTILES = 100  # on each side of the value


def pit_and_crps(table: pd.DataFrame, scores: np.ndarray, level: float) -> pd.DataFrame:
    """For each row of `price`, `value`, `low` and `high`, with the CRPS on the logs, times 100.

    The distribution is the one that conformal `scores` imply: half of it lies on each side of the value, shaped like
    the scores, and stretched so that `level` of it is from `low` to `high`.
    """
    price, value, low, high = np.log(table[["price", "value", "low", "high"]].to_numpy(float).T)
    shape = np.sort(scores) / max(np.quantile(scores, level), 1e-12)
    error, below, above = price - value, (value - low).clip(min=1e-12), (high - value).clip(min=1e-12)
    inside = np.searchsorted(shape, np.maximum(-error / below, error / above)) / len(shape)
    shares, pinball = (np.arange(QUANTILES) + 0.5) / QUANTILES, np.zeros(len(table))
    for share, reach in zip(shares, np.quantile(shape, shares), strict=True):
        for chance, miss in ((0.5 - share / 2, error + reach * below), (0.5 + share / 2, error - reach * above)):
            pinball += miss * (chance - (miss < 0))
    return pd.DataFrame({"pit": 0.5 + np.sign(error) * inside / 2, "crps": 100 * pinball / QUANTILES}, table.index)
