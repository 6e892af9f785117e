"""Puts what a store holds of appraisers' work onto a table of ads."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.ops.review.journal import ON_PAIRS, Entry, Journal
from multimodal_avm.ops.store import Store
from multimodal_avm.report.home import Signed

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
    return entry and Signed(entry.value, entry.why, entry.who, entry.at)


def with_words(listings: pd.DataFrame, words: Words) -> pd.DataFrame:
    said = [(row, field, value) for row, word in words.items() for field, value in word.items()]
    return with_corrections(listings, pd.DataFrame(said, columns=["row", "field", "value"], dtype=object))


def pair_words(journal: Journal, store: Store) -> Words:
    """Each side of a pair carries the pair's rank, by which a later word outranks an earlier, and the other's id."""
    words: Words = defaultdict(dict)
    for rank, same, side, rows, other_id in (*_reviewed_pairs(journal, store), *_decided_pairs(journal, store)):
        for row in rows:
            key = schema.SAME if same else schema.APART
            words[row].setdefault(key, []).append({"pair": rank, "side": side, "with": other_id})
    return words


_Side = tuple[list[int], bool, int, Iterable[int], str]


def _reviewed_pairs(journal: Journal, store: Store) -> Iterator[_Side]:
    entries = {
        entry.number: entry for row in journal.entries for entry in journal.live(row) if entry.action in ON_PAIRS
    }
    query = (
        "SELECT number, listing_id FROM reviewed WHERE number IN (SELECT ad FROM correction WHERE other IS NOT NULL)"
    )
    ids = dict(store.database.execute(query))
    for number, entry in sorted(entries.items()):
        yield [0, number], entry.value, 0, journal.rows_of.get(entry.ad, ()), str(entry.other_id)
        yield [0, number], entry.value, 1, journal.rows_of.get(entry.other or 0, ()), ids[entry.ad]


def _decided_pairs(journal: Journal, store: Store) -> Iterator[_Side]:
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
        for side in (0, 1):
            yield [1, number], bool(same), side, rows.get(names[sides[side]], ()), names[sides[1 - side]][0]
