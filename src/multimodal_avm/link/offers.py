"""Tells one offer that was posted again from distinct sales or offers, whose prices must all be kept."""

import numpy as np
import pandas as pd

from multimodal_avm.link.hashing import combine, counts, fingerprint, firsts
from multimodal_avm.link.records import Records

NEW_OFFER_DAYS = 180  # after so long a silence, another price is another offer
LEAST_PAIRS = 100
SAME_PRICE = 0.2  # reposts keep their price far more often than this


def look_alikes_are_the_rule(records: Records, identity: list[str]) -> bool:
    """Whether ads that agree in everything are, in this file, mostly other flats of one block.

    Ads that differ in their floor alone are surely other homes. Where those outnumber the pairs that agree in full,
    and these seldom agree in price, chance explains them too.
    """
    floor, price = records.field("floor"), records.field("price")
    known = ~np.isnan(floor + price)
    alike = fingerprint(records.fields, [name for name in identity if name != "floor"])
    stacked, same, priced = (
        (counts(keys[known]) - 1).sum() / 2 for keys in (alike, combine(alike, floor), combine(alike, floor, price))
    )
    return bool(LEAST_PAIRS <= same <= stacked - same and priced < SAME_PRICE * same)


def split_offers(homes: np.ndarray, prices: np.ndarray, days: np.ndarray, are_distinct: bool) -> np.ndarray:
    """An id for each offer of each home, of which the latest keeps the home's own.

    If prices `are_distinct` events, only rows of one price and date are one offer.
    """
    order = np.lexsort((prices, days, homes))[::-1]
    order = order[~np.isnan(prices[order])]
    gaps, is_repriced = -np.diff(days[order], prepend=np.nan), np.diff(prices[order], prepend=np.nan) != 0
    starts = is_repriced | (gaps > 0) if are_distinct else is_repriced & (gaps > NEW_OFFER_DAYS)
    earlier = pd.Series(starts & ~firsts(homes[order])).groupby(homes[order]).cumsum().to_numpy(float)
    offers = homes.copy()
    offers[order] = np.where(earlier > 0, combine(homes[order], earlier), homes[order])
    return offers
