"""Links a table of ads, obeys appraisers' joins and splits, and reports the result in the table's own terms."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.evidence import carried
from multimodal_avm.link.clusters import bounded_groups
from multimodal_avm.link.hashing import combine, components
from multimodal_avm.link.linker import LEAST_REPORTED, Linkage, Past, home_ids, link_records, property_ids, split_home
from multimodal_avm.link.matcher import RepostMatcher
from multimodal_avm.link.offers import look_alikes_are_the_rule, split_offers
from multimodal_avm.link.records import Records, content_hashes
from multimodal_avm.link.weights import Weights, probability
from multimodal_avm.photos import PhotoResults

HOMES_A_FAMILY = 10

log = logging.getLogger(__name__)


def said_of_pairs(words: dict[int, dict]) -> dict[tuple[int, int], bool]:
    """For pairs of rows, the smaller first, whether they are one home."""
    sides: dict[tuple, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for row, word in words.items():
        for key in (schema.SAME, schema.APART):
            for said in word.get(key, ()):
                sides[*said["pair"], key == schema.SAME][said["side"]].append(row)
    return {
        (min(one, other), max(one, other)): pair[-1]
        for pair in sorted(sides)
        for one, other in product(*sides[pair])
        if one != other
    }


def overruled(homes: np.ndarray, pairs: dict[tuple[int, int], bool], records: Records, weights: Weights) -> np.ndarray:
    """The homes' ids. A split that the joins contradict is not made."""
    if not pairs:
        return homes
    homes, ends, same = homes.copy(), np.array(list(pairs)), np.array(list(pairs.values()))
    ids, numbers = np.unique(homes, return_inverse=True)
    joined = components(len(ids), *numbers[ends[same]].T)
    homes = pd.Series(ids).groupby(joined).transform("min").to_numpy()[numbers]
    tied = components(len(homes), *ends[same].T)
    apart = ends[~same & (homes[ends[:, 0]] == homes[ends[:, 1]]) & (tied[ends[:, 0]] != tied[ends[:, 1]])]
    for home in np.unique(homes[apart[:, 0]]):
        rows = np.flatnonzero(homes == home)
        ads = records.take(rows)
        content = content_hashes(ads.fields)
        order = np.argsort(content, kind="stable")  # so that the order of rows changes no home and no id
        rows, ads, content = rows[order], ads.take(order), content[order]
        start, groups = pd.factorize(tied[rows])
        one, other = (pd.Index(groups).get_indexer(tied[side]) for side in apart[homes[apart[:, 0]] == home].T)
        part = split_home(ads, weights, start, one, other)
        least = pd.Series(content).groupby(part).transform("min").to_numpy()
        homes[rows[part != part[0]]] = combine(least, homes[rows])[part != part[0]]
    return homes


@dataclass
class Links:
    listing_ids: pd.Series
    records: Records
    linkage: Linkage
    threshold: float
    are_distinct: bool  # whether only rows of one price are one offer
    properties: np.ndarray  # for each row, an id that all the offers of its home share

    @cached_property
    def homes(self) -> np.ndarray:
        """Each row's home, numbered from 0 in an order that does not depend on the rows'."""
        return np.unique(self.linkage.homes, return_inverse=True)[1].astype(np.int64)

    @cached_property
    def families(self) -> np.ndarray:
        """Each row's home together with those that might be the same one, to keep on one side of a split."""
        linkage = self.linkage
        doubtful = np.flatnonzero(linkage.chances >= LEAST_REPORTED)
        doubtful = doubtful[np.argsort(-linkage.chances[doubtful], kind="stable")]
        homes = np.unique(self.properties, return_inverse=True)[1].astype(np.int64)
        left, right = (homes[linkage.leaders[side[doubtful]]] for side in (linkage.left, linkage.right))
        return bounded_groups(homes.max(initial=-1) + 1, left, right, HOMES_A_FAMILY)[homes]

    def by_offer(self, days: np.ndarray, are_sales: bool) -> "Links":
        """With each sale or offer of a home as a home of its own, but in one family."""
        are_distinct = are_sales or self.are_distinct
        offers = split_offers(self.linkage.homes, self.records.field("price"), days, are_distinct)
        return replace(self, linkage=replace(self.linkage, homes=offers), are_distinct=are_distinct)

    @cached_property
    def table(self) -> pd.DataFrame:
        return link_table(self.listing_ids, self.linkage.homes, self.linkage.probability)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return pair_table(self.listing_ids, self.linkage)

    @cached_property
    def matcher(self) -> RepostMatcher:
        matcher = RepostMatcher.fit(self.records, self.linkage, self.threshold, self.are_distinct)
        # Every other file would have the same ids.
        return replace(matcher, listings=matcher.listings[:0]) if _are_row_numbers(self.listing_ids) else matcher


def _are_row_numbers(ids: pd.Series) -> bool:
    numbers = pd.to_numeric(ids, errors="coerce")
    return bool(numbers.notna().all() and numbers.max() < 2 * numbers.nunique())


def link_listings(
    listings: pd.DataFrame, texts: list[str] | None, photo_results: PhotoResults | None, config: Config
) -> Links:
    """Learn weights from these ads, and find their homes."""
    records = Records.of(listings, texts, photo_results)
    linkage = link_records(records, config.link.threshold, Past())
    if are_distinct := look_alikes_are_the_rule(records, linkage.identity):
        log.info("like homes share their buildings here, so only ads of one price are taken for reposts")
        linkage.homes = split_offers(linkage.homes, records.field("price"), np.zeros(len(records)), are_distinct)
    linkage.homes = _reviewed(linkage.homes, listings, records, linkage.scorer.weights)
    ids = listings["listing_id"].reset_index(drop=True)
    return Links(ids, records, linkage, config.link.threshold, are_distinct, linkage.homes)


def find_homes(listings: pd.DataFrame, records: Records, weights: Weights, threshold: float) -> np.ndarray:
    """Each ad's home among these ads, as an id, by weights that are already learned and by appraisers' word."""
    return _reviewed(home_ids(records, threshold, weights), listings, records, weights)


def _reviewed(homes: np.ndarray, listings: pd.DataFrame, records: Records, weights: Weights) -> np.ndarray:
    report_repeated_ids(listings)
    return overruled(homes, said_of_pairs(carried(listings)), records, weights)


def report_repeated_ids(listings: pd.DataFrame) -> None:
    ids = listings["listing_id"]
    if len(ids) > 1 and len(repeated := ids[ids.duplicated()].unique()):
        examples = ", ".join(repr(name[:40]) for name in repeated[:5])
        log.warning("%d listing ids are repeated (%s); every row is kept", len(repeated), examples)


def link_table(listing_ids: pd.Series, homes: np.ndarray, chances: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {"listing_id": listing_ids.array, "property_id": property_ids(homes), "match_probability": chances.round(4)}
    )


def pair_table(listing_ids: pd.Series, linkage: Linkage, first_new: int = 0) -> pd.DataFrame:
    """Each copy beside the first of its group, then the likely pairs of groups, vetoed or not."""
    group, leaders = linkage.group, linkage.leaders
    likely = linkage.relisted | (
        probability(linkage.scorer.match_weights(linkage.left, linkage.right)) >= LEAST_REPORTED
    )
    copies = np.flatnonzero(leaders[group] != np.arange(len(group)))
    copies = copies[copies >= first_new]
    left, right = (np.concatenate([group[copies], side[likely]]) for side in (linkage.left, linkage.right))
    one, other = leaders[left], np.concatenate([copies, leaders[right[len(copies) :]]])
    basis = np.concatenate([np.full(len(copies), "copy"), np.where(linkage.relisted[likely], "listing id", "weights")])
    weights = linkage.scorer.explain(left, right)
    weighed = probability(weights["match_weight"].to_numpy()) * (weights["veto"] == "").to_numpy()
    pairs = pd.DataFrame(
        {
            "listing_id_a": listing_ids.array[one],
            "listing_id_b": listing_ids.array[other],
            "same_home": linkage.homes[one] == linkage.homes[other],
            "match_probability": np.where(basis == "weights", weighed, 1),
            "basis": basis,
            "decision": "",  # for a person to fill in
        }
    )
    return pairs.join(weights).round(4)
