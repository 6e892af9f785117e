"""Puts what a store holds of appraisers' work onto a table of ads."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.explain.explanation import Signed
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.review.journal import ON_PAIRS, Entry, Journal
from multimodal_avm.store.database import Store

Corrections = dict[int, dict[str, Any]]  # by row, then by field

log = logging.getLogger(__name__)


def corrected(listings: pd.DataFrame, store_path: str | Path) -> pd.DataFrame:
    """The parsed listings, carrying their corrected facts, struck and added comparables, joins and splits."""
    journal = Journal(listings)
    with Store(store_path, reading=True) as store:
        journal.catch_up(store)
        corrections = pair_corrections(journal, store)
    for row in journal.entries:
        corrections[row] |= journal.corrections(row)
    if count := sum(map(bool, corrections.values())):
        log.info("%s has corrections for %d of these ads", store_path, count)
    return carrying(listings, corrections)


def for_training(listings: pd.DataFrame, store_path: str | Path) -> pd.DataFrame:
    """Corrected, and without the ads that were erased from the store."""
    with Store(store_path, reading=True) as store:
        is_erased = store.is_erased(listings["listing_id"])
    if is_erased.any():
        log.warning("%d ads were erased from the store, so they are left out", is_erased.sum())
    return corrected(listings[~is_erased].reset_index(drop=True), store_path)


def signed_value(ad: pd.DataFrame, store_path: str | Path) -> Signed | None:
    """The value that an appraiser has signed for a frame of one ad."""
    journal = Journal(ad.reset_index(drop=True))
    with Store(store_path, reading=True) as store:
        journal.catch_up(store)
    return signature_of(journal.latest(0, "sign"))


def signature_of(entry: Entry | None) -> Signed | None:
    return Signed(entry.value, entry.why, entry.who, entry.at) if entry else None


def carrying(listings: pd.DataFrame, corrections: Corrections) -> pd.DataFrame:
    cells = [(row, field, value) for row, fields in corrections.items() for field, value in fields.items()]
    return with_corrections(listings, pd.DataFrame(cells, columns=["row", "field", "value"], dtype=object))


def pair_corrections(journal: Journal, store: Store) -> Corrections:
    """Each side of a join or a split carries its rank, by which a later one outranks an earlier."""
    corrections: Corrections = defaultdict(dict)

    def add(rank: list[int], same: bool, sides: list[list[int]], trained: str = "") -> None:
        """`sides` has the rows of each ad, and `trained` the property id of a training home that one of them is."""
        for side, rows in enumerate(sides):
            for row in rows:
                said = {"pair": rank, "side": side, "trained": trained}
                corrections[row].setdefault(schema.SAME if same else schema.APART, []).append(said)

    entries = {e.number: e for row in journal.entries for e in journal.live(row) if e.action in ON_PAIRS}
    for number, entry in sorted(entries.items()):
        sides = [journal.rows_of.get(ad or 0, []) for ad in (entry.ad, entry.other)]
        add([0, number], entry.value, sides, entry.origin)
    # Those of `mavm dedup`. One that a review made and that still stands is left to the review's own entry.
    query = "SELECT * FROM decision WHERE number NOT IN (SELECT coalesce(decision, 0) FROM followed)"
    if decisions := store.database.execute(query).fetchall():
        rows_of = _decided_rows(journal.listings, store)
        for number, one, other, same in decisions:
            add([1, number], bool(same), [rows_of[one], rows_of[other]])
    return corrections


def _decided_rows(listings: pd.DataFrame, store: Store) -> dict[float, list[int]]:
    """For each of the store's listings that a decision names."""
    named = store.decided_ads("listing, listing_id, source").fillna("")
    ads, rows = listings.reindex(columns=["listing_id", "source"]), defaultdict(list)
    for row in np.flatnonzero(ads["listing_id"].isin(named["listing_id"])).tolist():
        name, source = ads.iloc[row]
        rows[name, source if isinstance(source, str) else ""].append(row)
    return {listing: rows[name, source] for listing, name, source in named.itertuples(index=False)}
