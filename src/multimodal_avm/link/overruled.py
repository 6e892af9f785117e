"""Joins and splits homes as the appraiser's word in the listing table says. It outranks every weight and veto."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.link.columns import MONEY
from multimodal_avm.link.hashing import combine, components, fingerprint
from multimodal_avm.link.linker import split_home
from multimodal_avm.link.records import Records
from multimodal_avm.link.weights import Weights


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
        content = fingerprint(ads.fields, [name for name in ads.fields if name not in MONEY])
        order = np.argsort(content, kind="stable")  # so that the order of rows changes no home and no id
        rows, ads, content = rows[order], ads.take(order), content[order]
        start, groups = pd.factorize(tied[rows])
        one, other = (pd.Index(groups).get_indexer(tied[side]) for side in apart[homes[apart[:, 0]] == home].T)
        part = split_home(ads, weights, start, one, other)
        least = pd.Series(content).groupby(part).transform("min").to_numpy()
        homes[rows[part != part[0]]] = combine(least, homes[rows])[part != part[0]]
    return homes
