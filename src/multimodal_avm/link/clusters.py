"""Joins linked ads into homes, strongest link first. Two groups join only if they agree as wholes."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from multimodal_avm.link.hashing import components, counts, distinct_pairs, firsts, ranges

# Two groups are judged on this many ads of each, so that the work stays linear.
MOST_COMPARED = 24

# The probability that each pair is one home, or -1 where it can't be.
PredictProba = Callable[[np.ndarray, np.ndarray], np.ndarray]


def cluster(
    start: np.ndarray,
    settled: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    predict_proba: PredictProba,
    threshold: float,
) -> np.ndarray:
    """A group for each ad. Ads begin in the groups `start`, and two groups that hold `settled` ads never join.

    `left` and `right` are the links, strongest first.
    """
    groups = int(start.max(initial=-1)) + 1
    fixed = np.zeros(groups, bool)
    fixed[start[settled]] = True
    open_link = (start[left] != start[right]) & ~(fixed[start[left]] & fixed[start[right]])
    left, right = start[left[open_link]], start[right[open_link]]
    component = components(groups, left, right)
    ads = np.flatnonzero(counts(component)[start] > 1)
    one, other = _pairs_within(ads, component[start[ads]])
    chances = predict_proba(one, other)
    # Most components are small and agree throughout: those are homes as they stand.
    doubtful = np.bincount(component, fixed) > 1
    doubtful[component[start[one[chances < threshold]]]] = True
    doubtful |= np.bincount(component[start]) > MOST_COMPARED
    ads, wanted = ads[doubtful[component[start[ads]]]], doubtful[component[start[one]]]
    known = dict(zip(zip(one[wanted].tolist(), other[wanted].tolist(), strict=True), chances[wanted], strict=True))
    members = {group: ads[at].tolist() for group, at in pd.Series(ads).groupby(start[ads]).indices.items()}
    links = np.stack([left, right], axis=1)[doubtful[component[left]]]
    home = groups + component[start]
    for group, joined in _agglomerate(members, fixed, links, _memoised(predict_proba, known), threshold).items():
        home[joined] = group
    return home


def _pairs_within(ads: np.ndarray, component: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    small = counts(component) <= 4 * MOST_COMPARED
    order = np.argsort(component[small], kind="stable")
    ads, component = ads[small][order], component[small][order]
    begins = np.flatnonzero(firsts(component))[np.cumsum(firsts(component)) - 1]
    later, earlier = ranges(begins, np.arange(len(ads)) - begins)
    return distinct_pairs([(ads[earlier], ads[later])])


def _memoised(
    predict_proba: PredictProba, known: dict[tuple[int, int], float]
) -> Callable[[list[int], list[int]], list[float]]:
    def across(ones: list[int], others: list[int]) -> list[float]:
        pairs = [(min(pair), max(pair)) for pair in product(ones[:MOST_COMPARED], others[:MOST_COMPARED])]
        if new := [pair for pair in pairs if pair not in known]:
            known.update(zip(new, predict_proba(*np.array(new).T), strict=True))
        return [known[pair] for pair in pairs]

    return across


def _agglomerate(
    members: dict[int, list[int]],
    fixed: np.ndarray,
    links: np.ndarray,
    across: Callable[[list[int], list[int]], list[float]],
    threshold: float,
) -> dict[int, list[int]]:
    leader = {group: group for group in members}

    def lead(group: int) -> int:
        while leader[group] != group:
            group = leader[group]
        return group

    for link in links.tolist():
        small, large = sorted(map(lead, link), key=lambda group: len(members[group]))
        if small == large or (fixed[small] and fixed[large]):
            continue
        chances = across(members[small], members[large])
        if min(chances) >= 0 and sum(chances) >= threshold * len(chances):
            members[large] += members.pop(small)
            leader[small] = large
            fixed[large] |= fixed[small]
    return members


def bounded_groups(count: int, left: np.ndarray, right: np.ndarray, most: int) -> np.ndarray:
    """Join `count` items along links, strongest first, into groups of at most `most`, numbered from 0."""
    group = components(count, left, right)
    large = counts(group) > most
    members = {item: [item] for item in np.flatnonzero(large).tolist()}
    links = np.stack([left, right], axis=1)[large[left]]

    def fits(ones: list[int], others: list[int]) -> list[float]:
        return [len(ones) + len(others) <= most]

    for leader, joined in _agglomerate(members, np.zeros(count, bool), links, fits, 1).items():
        group[joined] = count + leader
    return np.unique(group, return_inverse=True)[1].astype(np.int64)
