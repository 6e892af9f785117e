"""Puts what a store holds of appraisers' work onto a table of ads."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.report.home import Signed
from multimodal_avm.review.journal import ON_PAIRS, Entry, Journal
from multimodal_avm.store.database import Store

Words = dict[int, dict[str, Any]]  # by row, then by field

log = logging.getLogger(__name__)


def corrected(listings: pd.DataFrame, store_path: str | Path) -> pd.DataFrame:
    """The parsed listings, carrying their corrected facts, struck and added comparables, joins and splits."""
    journal = Journal(listings)
    with Store(store_path, reading=True) as store:
        journal.catch_up(store)
        words = pair_words(journal, store)
    for row in journal.entries:
        words[row] |= journal.word_on(row)
    if count := sum(map(bool, words.values())):
        log.info("%s has corrections for %d of these ads", store_path, count)
    return with_words(listings, words)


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


def with_words(listings: pd.DataFrame, words: Words) -> pd.DataFrame:
    said = [(row, field, value) for row, word in words.items() for field, value in word.items()]
    return with_corrections(listings, pd.DataFrame(said, columns=["row", "field", "value"], dtype=object))


def pair_words(journal: Journal, store: Store) -> Words:
    """Each side of a pair carries the pair's rank, by which a later word outranks an earlier."""
    words: Words = defaultdict(dict)
    for rank, same, sides, trained in (*_reviewed_pairs(journal), *_decided_pairs(journal, store)):
        for side, rows in enumerate(sides):
            for row in rows:
                said = {"pair": rank, "side": side, "trained": trained}
                words[row].setdefault(schema.SAME if same else schema.APART, []).append(said)
    return words


class _Pair(NamedTuple):
    rank: list[int]
    same: bool
    sides: list[list[int]]  # the rows of each ad
    trained: str = ""  # the property id of the training home that one of them is


def _reviewed_pairs(journal: Journal) -> Iterator[_Pair]:
    entries = {e.number: e for row in journal.entries for e in journal.live(row) if e.action in ON_PAIRS}
    for number, entry in sorted(entries.items()):
        sides = [journal.rows_of.get(ad or 0, []) for ad in (entry.ad, entry.other)]
        yield _Pair([0, number], entry.value, sides, entry.origin)


def _decided_pairs(journal: Journal, store: Store) -> Iterator[_Pair]:
    """Those of `mavm dedup`. One that a review made and that still stands is left to the review's own entry."""
    query = (
        "SELECT number, same, one, other FROM decision WHERE number NOT IN (SELECT coalesce(decision, 0) FROM followed)"
    )
    if not (decisions := store.database.execute(query).fetchall()):
        return
    named = store.ads(
        "listing, listing_id, source", "listing IN (SELECT one FROM decision UNION SELECT other FROM decision)"
    )
    names = {listing: (name, source) for listing, name, source in named.fillna("").itertuples(index=False)}
    ads, rows = journal.listings.reindex(columns=["listing_id", "source"]), defaultdict(list)
    for row in np.flatnonzero(ads["listing_id"].isin(named["listing_id"])).tolist():
        name, source = ads.iloc[row]
        rows[name, source if isinstance(source, str) else ""].append(row)
    for number, same, *sides in decisions:
        yield _Pair([1, number], bool(same), [rows.get(names[side], []) for side in sides])
