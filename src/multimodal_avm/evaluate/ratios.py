"""The IAAO's ratio study."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.significance import RESAMPLES, interval

RATIOS = ("median_ratio", "cod", "prd", "prb")
# Of the Standard on Ratio Studies. COD's is that for older or more varied homes.
RANGES = {"median_ratio": (0.9, 1.1), "cod": (5.0, 15.0), "prd": (0.98, 1.03), "prb": (-0.05, 0.05)}


def ratio_study(values: ArrayLike, prices: ArrayLike, intervals: bool = False) -> pd.Series:
    """`median_ratio`, `cod`, `prd` and `prb`, over the pairs in which both numbers are positive.

    Parameters
    ----------
    values, prices : array-like
        Two Series that are indexed by the same text labels are paired by label, and anything else by position.
    intervals : bool
        Give each figure a 95% bootstrap interval too, as `cod_low` and `cod_high`.

    Examples
    --------
    >>> float(ratio_study([90, 100, 120], [100, 100, 100])["median_ratio"])
    1.0
    """
    if isinstance(values, pd.Series) and isinstance(prices, pd.Series) and _same_labels(values.index, prices.index):
        prices = prices.reindex(values.index)
    value, price = _numbers(values, "values"), _numbers(prices, "prices")
    if value.shape != price.shape:
        raise InputError(f"there are {value.size} values and {price.size} prices")
    both = is_amount(value) & is_amount(price)
    value, price = value[both], price[both]
    if len(value) < 2:
        raise InputError("a ratio study needs at least two homes with both a value and a price")
    study = dict(zip(RATIOS, ratio_figures(value, price), strict=True))
    return pd.Series(study | (ratio_intervals(value, price, np.arange(len(value))) if intervals else {}))


def ratio_figures(value: np.ndarray, price: np.ndarray) -> np.ndarray:
    """RATIOS, of positive numbers."""
    ratios = value / price
    median = np.median(ratios)
    worth = np.log2((value / median + price) / 2)
    centred = worth - worth.mean()
    prb = centred @ (ratios / median - 1) / (centred @ centred) if np.ptp(worth) else np.nan
    cod = 100 * np.abs(ratios - median).mean() / median
    return np.array([median, cod, ratios.mean() / (value.sum() / price.sum()), prb])


def ratio_intervals(
    value: np.ndarray, price: np.ndarray, blocks: np.ndarray, count: int = RESAMPLES, seed: int = 0
) -> dict[str, float]:
    """The bootstrap intervals of RATIOS, as `cod_low` and `cod_high`."""
    ends = interval(lambda rows: ratio_figures(value[rows], price[rows]), blocks, count, seed)
    return dict(zip((f"{name}_{end}" for name in RATIOS for end in ("low", "high")), ends.T.ravel(), strict=True))


def verdict(name: str, figure: float, low: float, high: float) -> str:
    """As in the standard, a figure fails only if its whole interval lies outside the range."""
    least, most = RANGES[name]
    if np.isnan(figure):
        return ""
    if least <= figure <= most:
        return "meets"
    return "fails" if high < least or low > most else "unclear"


def is_amount(numbers: np.ndarray) -> np.ndarray:
    return np.isfinite(numbers) & (numbers > 0)


def _same_labels(one: pd.Index, other: pd.Index) -> bool:
    # Numbers are no labels: two tables may each have numbered their rows afresh.
    is_text = one.inferred_type == other.inferred_type == "string"
    return is_text and one.is_unique and other.is_unique and len(one) == len(other) and bool(one.isin(other).all())


def _numbers(cells: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(cells).ravel()
    try:
        return np.where(pd.isna(array), np.nan, array).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} must be numbers: {error}") from error
