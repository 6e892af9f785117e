"""Finds ads that are copies: the same in all but their id, date, portal and a small change of price.

They need no weights, and setting them aside first makes a file posted three times teach what it teaches once.
"""

import numpy as np

from multimodal_avm.link.hashing import combine, counts, fingerprint, firsts
from multimodal_avm.link.records import Records

PRICE_STEP = 0.12
# These cannot agree exactly by chance, unless an ad's place or text is a stand-in that many share.
_SPECIFIC = ("north", "text", "photos", "door")


def find_copies(records: Records, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each ad's group of copies and each group's first ad, both in an order that depends only on content."""
    prints, price, listing = fingerprint(records.fields, names), records.field("price"), records.field("listing")
    offer = prints + fingerprint(records.fields, ["deal", "currency"])
    # An ad that says nothing but a price is a copy only of itself.
    offer = np.where(prints == 0, combine(listing, offer), offer)
    order = np.lexsort((listing, price, offer))
    same, asked = ~firsts(offer[order]), np.log(price[order])
    step = np.diff(asked, prepend=np.nan)
    unchanged = same & ((step == 0) | np.isnan(asked) & np.isnan(np.roll(asked, 1)))
    repriced = same & ~(step > PRICE_STEP)
    if _repricing_is_the_rule(offer[order], asked):
        repriced = same & ~(step > 2 * PRICE_STEP)
    elif (repriced & ~unchanged).any():
        repriced &= chance_twins(records, names, prints)[order] < 1
    starts = ~(unchanged | repriced)
    group = np.empty(len(records), np.int64)
    group[order] = np.cumsum(starts) - 1
    return group, order[starts]


def chance_twins(records: Records, names: list[str], prints: np.ndarray) -> np.ndarray:
    """How many other homes would match each ad in every field by chance. A rough figure, on the high side."""
    _, rows, back = np.unique(prints, return_index=True, return_inverse=True)
    twins = np.full(len(rows), float(len(prints)))
    for name in names:
        values = records.field(name)[rows]
        share = counts(values) / len(rows)
        # The square root allows for fields that go together, such as area and rooms.
        twins *= np.where(np.isnan(values), 1, share / 10 if name in _SPECIFIC else share**0.5 * 0.8)
    return twins[back]


def _repricing_is_the_rule(offers: np.ndarray, asked: np.ndarray) -> bool:
    """Whether most ads have a twin at nearly their price, beyond those that have one at an unrelated price."""
    if firsts(offers).sum() >= 0.75 * len(offers):
        return False
    line = np.sort((np.cumsum(firsts(offers)) * 100 + asked)[~np.isnan(asked)])

    def within(middle: float) -> np.ndarray:
        return np.searchsorted(line, line + middle + PRICE_STEP) - np.searchsorted(line, line + middle - PRICE_STEP)

    if not len(line):
        return False
    twins, strangers = within(0) - 1, within(2.5 * PRICE_STEP)
    near, far = (twins > 0).mean(), (strangers > 0).mean()
    # In a table of few columns, different homes look alike too, but their prices are not so bunched.
    return bool(near - far > max(0.5 * (1 - far), 0.1) and twins.sum() > 2 * strangers.sum())
