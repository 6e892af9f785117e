"""Finds the one ad that a report is asked for."""

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process, utils

from multimodal_avm.errors import InputError
from multimodal_avm.ingest import source_of

NAMED = 5


def row_of(listings: pd.DataFrame, listing_id: str | None, number: int | None = None) -> int:
    """By its id, or by its `number` in the file, from 1. A file of one ad needs neither."""
    source, ids = source_of(listings), listings["listing_id"]
    if not len(ids):
        raise InputError(f"{source}: it holds no ads")
    if number is not None and not 1 <= number <= len(ids):
        raise InputError(f"{source}: there is no row {number}; it holds {len(ids):,} ads")
    if listing_id is None:
        if number is None and len(ids) > 1:
            raise InputError(f"{source}: it holds {len(ids):,} ads; choose one with --id, such as {ids.iloc[0]!r}")
        return (number or 1) - 1

    rows = np.flatnonzero(ids == listing_id.strip())
    if not len(rows):  # A spreadsheet drops an id's leading zeros.
        rows = np.flatnonzero(ids.str.lstrip("0") == listing_id.strip().lstrip("0"))
    if not len(rows):
        nearest = process.extract(listing_id, ids.tolist(), scorer=fuzz.ratio, processor=utils.default_process)[0]
        raise InputError(f"{source}: no ad has the id {listing_id!r}; the nearest is {nearest[0]!r}")
    if number is not None:
        if number - 1 not in rows:
            raise InputError(f"{source}: row {number} has the id {ids.iloc[number - 1]!r}, not {listing_id!r}")
        return number - 1
    if len(listings.iloc[rows].astype("str").drop_duplicates()) > 1:
        named = ", ".join(map(str, rows[:NAMED] + 1)) + ", …" * (len(rows) > NAMED)
        raise InputError(f"{source}: the id {listing_id!r} is on different ads, in rows {named}; choose with --row")
    return int(rows[0])
