"""A person's decision that two listings are the same home or different ones. It outranks every weight and veto."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.tables import read_table
from multimodal_avm.link.hashing import combine, components
from multimodal_avm.link.linker import split_home
from multimodal_avm.link.records import Records
from multimodal_avm.store.database import Store

COLUMNS = ("listing_id_a", "listing_id_b", "decision")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decision:
    one: str
    other: str
    same: bool


def read_decisions(path: Path, config: Config) -> list[Decision]:
    """From a table such as that of `--pairs`. Rows with no decision are passed over."""
    table = read_table(path, config.read).rename(columns=lambda name: "_".join(str(name).lower().split()))
    if missing := [name for name in COLUMNS if list(table).count(name) != 1]:
        raise InputError(f"{path}: it needs one column `{missing[0]}`")
    decisions = []
    for row, cells in enumerate(table[list(COLUMNS)].astype("str").fillna("").itertuples(index=False), 1):
        one, other, verdict = (cell.strip() for cell in cells)
        if verdict.lower() not in ("", "same", "different"):
            raise InputError(f"{path}: row {row}, `decision`: {verdict[:40]!r} is neither same nor different")
        if verdict:
            decisions.append(Decision(one, other, verdict.lower() == "same"))
    return decisions


def decide(store: Store, decisions: list[Decision]) -> None:
    """A decision replaces an earlier one on the same two listings, made here or in a review."""
    follow_reviews(store)
    for decision in decisions:
        one, other = (_latest_ad(store, name) for name in (decision.one, decision.other))
        if one["listing"] == other["listing"]:
            raise InputError(f"{decision.one!r} and {decision.other!r} are one listing")
        _record(store, one, other, decision.same)
    keep_apart(store)


def follow_reviews(store: Store) -> None:
    """Take up each join and split of `mavm audit`, and each undoing of one, as soon as the store holds both ads."""
    query = """SELECT c.number, c.action, c.value, a.listing_id, a.source, b.listing_id, b.source
               FROM correction c JOIN reviewed a ON a.number = c.ad JOIN reviewed b ON b.number = c.other
               WHERE c.number NOT IN (SELECT correction FROM followed) ORDER BY c.number"""
    for number, action, same, *names in store.database.execute(query).fetchall():
        where = "listing_id = ? AND coalesce(source, '') = ?"
        sides = [store.ads("number, listing, home", where, *name).to_dict("records") for name in (names[:2], names[2:])]
        if not all(sides) or sides[0][-1]["listing"] == sides[1][-1]["listing"]:
            continue
        store.database.execute("SAVEPOINT review")
        try:
            made = _record(store, sides[0][-1], sides[1][-1], json.loads(same))
            keep_apart(store)
        except InputError as contradiction:
            store.database.execute("ROLLBACK TO review")
            log.warning("a review's decision was not followed: %s", contradiction)
            made = None
        if action == "undo":  # the homes are as they were, and nobody has decided that they must be
            store.database.execute("DELETE FROM decision WHERE number = ?", (made,))
        store.database.execute("INSERT INTO followed VALUES (?, ?)", (number, made))
        store.database.execute("RELEASE review")


def _record(store: Store, one: dict, other: dict, same: bool) -> int:
    values = (*sorted((one["listing"], other["listing"])), same)
    query = "SELECT number FROM decision WHERE (one, other, same) = (?, ?, ?)"
    if not store.database.execute(query, values).fetchone():
        store.database.execute("INSERT OR REPLACE INTO decision (one, other, same) VALUES (?, ?, ?)", values)
    if same:
        ads = store.ads_in("number, home", [one["home"], other["home"]])
        store.set_column("home", ads["number"].to_numpy(), np.full(len(ads), ads["home"].iloc[0]))
        store.set_column("probability", np.array([one["number"], other["number"]]), np.ones(2))
    return store.database.execute(query, values).fetchone()[0]


def keep_apart(store: Store) -> None:
    """Split each home that holds two listings said to be different. The part with its oldest ad keeps its id."""
    said = pd.read_sql("SELECT * FROM decision", store.database)
    apart, together = (said.loc[said["same"] == same, ["one", "other"]] for same in (0, 1))
    if apart.empty:
        return
    named = store.decided_ads("listing, home")
    clashes = apart.merge(named, left_on="one", right_on="listing")
    clashes = clashes.merge(named, left_on=["other", "home"], right_on=["listing", "home"])
    for home in clashes["home"].unique():
        ads = store.ads_in("number, listing_id, listing, home", [home])
        numbers, listing = ads["number"].to_numpy(), ads["listing"].to_numpy()
        which, distinct = pd.factorize(listing)
        start = components(len(distinct), *_positions(together, distinct))[which]
        group_of = start[np.unique(which, return_index=True)[1]]
        one, other = _positions(apart, distinct)
        for clash in np.flatnonzero(group_of[one] == group_of[other]):
            names = " and ".join(repr(ads["listing_id"][which == side[clash]].iloc[0]) for side in (one, other))
            raise InputError(f"{names} are said to be different, but other decisions make them the same")
        records = Records.join(store.records(numbers))
        part = split_home(records, store.weights()[1], start, group_of[one], group_of[other])
        oldest = ads["number"].groupby(part).transform("min").to_numpy(np.float64)
        renamed = combine(oldest, ads["home"].to_numpy().view(np.uint64), np.full(len(ads), said["number"].max() + 0.0))
        store.set_column("home", numbers[part != part[0]], renamed.view(np.int64)[part != part[0]])
        alone = np.bincount(part)[part] == 1
        store.set_column("probability", numbers[alone], np.zeros(alone.sum()))


def _positions(pairs: pd.DataFrame, listings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    one, other = (pd.Index(listings).get_indexer(pairs[side]) for side in ("one", "other"))
    both = (one >= 0) & (other >= 0)
    return one[both], other[both]


def _latest_ad(store: Store, name: str) -> dict:
    """`name` is a listing id, or `source:id` where two sources use that id."""
    columns, (source, _, bare) = "number, listing, home, source", name.partition(":")
    ads = store.ads(columns, "listing_id = ?", name)
    if ads.empty:
        # Tables that we write guard an id such as `-12a` with an apostrophe.
        ads = store.ads(columns, "listing_id = ? OR (listing_id = ? AND source = ?)", name.lstrip("'"), bare, source)
    if ads.empty:
        raise InputError(f"{store.path}: it holds no listing {name!r}")
    if ads["listing"].nunique() > 1:
        example = f"{ads['source'].dropna().iloc[0]}:{name}"
        raise InputError(f"{store.path}: several sources have a listing {name!r}; name one as in {example!r}")
    return ads.tail(1).to_dict("records")[0]
