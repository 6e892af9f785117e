"""What gates and drift share when they hold a model's values against prices."""

from typing import Any

import numpy as np
import pandas as pd

MAX_ADS = 50_000  # more would change no verdict
# An ad is valued at its own date and with no discount, as its price stands.
AS_PRICED: dict[str, Any] = {"as_of": None, "asking_discount": 0}
FAR_OFF = np.log(10)  # a price this far from its value is a placeholder, a rent or a slip


def draws_of(listings: pd.DataFrame, salt: str = "") -> np.ndarray:
    """For each ad a number from 0 to 1 that is as good as random, and the same in every file and process."""
    return pd.util.hash_array((salt + listings["listing_id"]).to_numpy(object), categorize=False) / 2.0**64


def sample_rows(listings: pd.DataFrame, count: int, priced_first: bool = False) -> np.ndarray:
    """At most `count` rows, whatever the order of the file."""
    keys = draws_of(listings) + (priced_first & np.isnan(prices_of(listings)))
    return np.sort(np.argsort(keys, kind="stable")[:count])


def prices_of(listings: pd.DataFrame) -> np.ndarray:
    return listings["price"].to_numpy() if "price" in listings else np.full(len(listings), np.nan)
