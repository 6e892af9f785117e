"""Gives every ad a home: copies first, then weighed pairs, then clusters."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from multimodal_avm.frames import text_column
from multimodal_avm.link.clusters import MOST_COMPARED, cluster
from multimodal_avm.link.comparing import PairComparator, Population, comparisons
from multimodal_avm.link.hashing import (
    MOST_KINDS,
    Pairs,
    combine,
    counts,
    distinct_pairs,
    fingerprint,
    firsts,
    kinds_sharing,
)
from multimodal_avm.link.pictures import Photos, group_pictures
from multimodal_avm.link.records import Records, compared_fields, content_hashes, identifying
from multimodal_avm.link.scoring import PairScorer, candidates
from multimodal_avm.link.weights import Weights, learn_weights

PRICE_STEP = 0.12
# These cannot agree exactly by chance, unless an ad's place or text is a stand-in that many share.
_SPECIFIC = ("north", "text", "photos", "door")
LEAST_REPORTED = 0.05  # the probability from which a pair is shown, and kept on one side of a split


def find_copies(records: Records, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each ad's group of copies and each group's first ad, both in an order that depends only on content."""
    fingerprints, price, listing = fingerprint(records.fields, names), records.field("price"), records.field("listing")
    offer = fingerprints + fingerprint(records.fields, ["deal", "currency"])
    # An ad that says nothing but a price is a copy only of itself.
    offer = np.where(fingerprints == 0, combine(listing, offer), offer)
    order = np.lexsort((listing, price, offer))
    same, asked = ~firsts(offer[order]), np.log(price[order])
    step = np.diff(asked, prepend=np.nan)
    unchanged = same & ((step == 0) | np.isnan(asked) & np.isnan(np.roll(asked, 1)))
    repriced = same & ~(step > PRICE_STEP)
    if _repricing_is_the_rule(offer[order], asked):
        repriced = same & ~(step > 2 * PRICE_STEP)
    elif (repriced & ~unchanged).any():
        repriced &= expected_collisions(records, names, fingerprints)[order] < 1
    starts = ~(unchanged | repriced)
    group = np.empty(len(records), np.int64)
    group[order] = np.cumsum(starts) - 1
    return group, order[starts]


def expected_collisions(records: Records, names: list[str], fingerprints: np.ndarray) -> np.ndarray:
    """How many other homes would match each ad in every field by chance. A rough figure, on the high side."""
    _, rows, back = np.unique(fingerprints, return_index=True, return_inverse=True)
    twins = np.full(len(rows), float(len(fingerprints)))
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


@dataclass
class Past:
    """What earlier runs settled about the first `len(homes)` records."""

    homes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    weights: Weights | None = None


@dataclass
class Linkage:
    homes: np.ndarray  # for each record, its home's id
    probability: np.ndarray  # for each record, of its likeliest repost
    photos: Photos  # with their pictures
    group: np.ndarray  # for each record, its group of copies
    leaders: np.ndarray  # for each group, its first record
    left: np.ndarray  # pairs of groups that may be one home
    right: np.ndarray
    chances: np.ndarray  # that such a pair is one home, or -1 if it is vetoed
    relisted: np.ndarray  # whether such a pair is one listing, edited
    scorer: PairScorer  # of groups
    names: list[str]
    identity: list[str]


def link_records(records: Records, threshold: float, past: Past) -> Linkage:
    old = np.arange(len(records)) < len(past.homes)
    records = replace(records, photos=group_pictures(records.photos, old[records.photos.row]))
    names = compared_fields(records)
    identity = identifying(records, names)
    group, leaders = _groups(records, identity, past.homes)
    population = Population.of(records.take(leaders), comparisons(names))
    settled, fresh = (np.bincount(group[rows], minlength=len(leaders)) > 0 for rows in (old, ~old))
    if past.weights and set(comparisons(names)) <= set(past.weights.names):
        weights, (left, right) = past.weights, candidates(population.records, names, fresh)
    else:
        left, right = candidates(population.records, names, np.ones(len(leaders), bool))
        weights = learn_weights(population, names, (left, right))
        left, right = left[fresh[left] | fresh[right]], right[fresh[left] | fresh[right]]
    scorer = PairScorer(PairComparator(population.records, population), weights, len(leaders))
    plausible = scorer.prefilter(left, right)
    relistings = _relistings(records, group, old, scorer)

    def predict_proba(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(_among(one, other, relistings), 1, scorer.predict_proba(one, other))

    left, right = distinct_pairs([plausible, relistings])
    chances = predict_proba(left, right)
    best = (np.bincount(group) > 1).astype(np.float64)
    np.maximum.at(best, left, chances)
    np.maximum.at(best, right, chances)
    relisted = _among(left, right, relistings)
    links = np.flatnonzero(chances >= threshold)
    links = links[np.lexsort((-chances[links], ~relisted[links]))]
    known = np.zeros(len(leaders), np.uint64)
    known[group[old]] = past.homes
    start = pd.factorize(np.where(settled, known, np.arange(len(leaders), dtype=np.uint64)))[0]
    clusters = cluster(start, settled, left[links], right[links], predict_proba, threshold)
    shown = (chances >= LEAST_REPORTED) | (chances < 0)
    homes = _home_ids(records, clusters[group], past.homes)
    pairs = left[shown], right[shown], chances[shown], relisted[shown]
    return Linkage(homes, best[group], records.photos, group, leaders, *pairs, scorer, names, identity)


def home_ids(records: Records, threshold: float, weights: Weights) -> np.ndarray:
    """`link_records` for a caller that wants only the homes, and may well bring one ad."""
    if len(records) == 1:
        return content_hashes(records.fields)
    return link_records(records, threshold, Past(weights=weights)).homes


def _groups(records: Records, identity: list[str], old_homes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups of copies, split where their earlier ads are in different homes."""
    group, leaders = find_copies(records, identity)
    if not len(old_homes):
        return group, leaders
    count, listing = len(old_homes), combine(group.astype(np.uint64), records.field("listing"))
    home = np.zeros(len(records), np.uint64)
    home[:count] = old_homes
    # A new copy follows the earlier ad with its own listing id, if there is one.
    for key in (group, listing):
        known = np.flatnonzero(pd.Series(key[:count]).isin(key[count:]))[::-1]
        found = dict(zip(key[known].tolist(), old_homes[known].tolist(), strict=True))
        home[count:] = [found.get(*pair) for pair in zip(key[count:].tolist(), home[count:].tolist(), strict=True)]
    order = np.lexsort((home, group))
    starts = firsts(group[order]) | firsts(home[order])
    group[order] = np.cumsum(starts) - 1
    return group, order[starts]


def _relistings(records: Records, group: np.ndarray, old: np.ndarray, scorer: PairScorer) -> Pairs:
    """Groups that hold versions of one listing. A later night's version may even correct the floor."""
    listing = records.field("listing")
    rows = np.flatnonzero(pd.Series(listing).isin(listing[~old]) & (counts(listing) > 1) & (listing > 0))
    rows = rows[old[rows] | (kinds_sharing(listing[rows], records.take(rows).kinds()) <= MOST_KINDS)]
    rows = rows[np.lexsort((group[rows], np.where(old[rows], rows, len(old)), listing[rows]))]
    one, other = rows[:-1], rows[1:]
    versions = (listing[one] == listing[other]) & (group[one] != group[other]) & ~old[other]
    one, other = one[versions], other[versions]
    left, right = np.minimum(group[one], group[other]), np.maximum(group[one], group[other])
    same = scorer.relisted(left, right) & (old[one] | (scorer.comparator.vetoes(left, right) == 0))
    return left[same], right[same]


def _among(left: np.ndarray, right: np.ndarray, pairs: Pairs) -> np.ndarray:
    return pd.Series(left << 32 | right).isin(pairs[0] << 32 | pairs[1]).to_numpy()


def _home_ids(records: Records, clusters: np.ndarray, old_homes: np.ndarray) -> np.ndarray:
    """A home keeps its earlier id, or takes the least hash of its ads. Price is in it only where two would clash."""
    count, new = len(old_homes), records.fields[len(old_homes) :]
    clusters, distinct = pd.factorize(clusters)
    ids, priced = np.full((2, len(distinct)), np.iinfo(np.uint64).max)
    np.minimum.at(ids, clusters[count:], content_hashes(new))
    np.minimum.at(priced, clusters[count:], fingerprint(new, list(new)))
    ids[clusters[:count]] = priced[clusters[:count]] = old_homes
    return np.where(counts(ids) > 1, priced, ids)[clusters]


def property_ids(homes: np.ndarray) -> pd.Series:
    return text_column([f"p{home:016x}" for home in homes.tolist()])


def split_home(
    records: Records, weights: Weights | None, start: np.ndarray, one: np.ndarray, other: np.ndarray
) -> np.ndarray:
    """Part one home's ads, which begin in the groups `start`, only so far that no groups `one` and `other` meet."""
    weights = weights or Weights.prior([])
    population = Population.of(records, weights.names)
    scorer = PairScorer(PairComparator(population.records, population), weights, len(records))
    # Every pair in a home of usual size; in a huge one, each ad with the first few.
    left, right = np.triu_indices(min(len(records), MOST_COMPARED), 1, len(records))
    scorer.prefilter(left[:0], right[:0])
    strongest = np.argsort(-scorer.match_weights(left, right), kind="stable")
    part = np.arange(start.max() + 1)
    for first, second in zip(start[left[strongest]], start[right[strongest]], strict=True):
        joined = np.where(part == part[second], part[first], part)
        if (joined[one] != joined[other]).all():
            part = joined
    return part[start]
