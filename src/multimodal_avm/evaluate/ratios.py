"""The IAAO's ratio study."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multimodal_avm.errors import InputError


def ratio_study(values: ArrayLike, prices: ArrayLike) -> pd.Series:
    """`median_ratio`, `cod`, `prd` and `prb`, over the pairs in which both numbers are positive."""
    value, price = np.asarray(values, float), np.asarray(prices, float)
    if value.shape != price.shape:
        raise InputError(f"there are {value.size} values and {price.size} prices")
    both = (value > 0) & (price > 0) & np.isfinite(value + price)
    value, price = value[both], price[both]
    if len(value) < 2:
        raise InputError("a ratio study needs at least two homes with both a value and a price")
    ratios = value / price
    median = np.median(ratios)
    return pd.Series(
        {
            "median_ratio": median,
            "cod": 100 * np.abs(ratios - median).mean() / median,
            "prd": ratios.mean() / (value.sum() / price.sum()),
            "prb": np.polyfit(np.log2((value / median + price) / 2), ratios / median - 1, 1)[0],
        }
    )
