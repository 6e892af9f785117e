"""Shapley interaction values between groups, for the whole blend.

Each home is turned into another, a group at a time, in every order. Two groups interact by how much the one's
step depends on whether the other has been taken.
"""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from multimodal_avm.explain.effects import by_group
from multimodal_avm.explain.groups import group_of
from multimodal_avm.explain.overview.sample import Sample
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import Describer

PLAYERS, PAIRS_OF_HOMES = 5, 150
_ARRAYS = {"size": ("log_area",), "location": ("place", "vagueness", "zone"), "market_date": ("day",)}


def interactions_of(sample: Sample) -> pd.DataFrame:
    """Mean sizes, in logs: on the diagonal each main group's own effect, and elsewhere each pair's joint one."""
    groups = by_group(sample.effects).abs().mean().drop("comparables", errors="ignore").nlargest(PLAYERS).index.tolist()
    # The two homes of a pair share a fold, so that neither's price is known to the fit.
    rows = np.argsort(sample.folds[:PAIRS_OF_HOMES], kind="stable")
    partners = np.concatenate([np.roll(rows[sample.folds[rows] == fold], 1) for fold in np.unique(sample.folds[rows])])
    homes, others, describer = sample.homes[rows], sample.homes[partners], sample.trained.describer
    taken = [[group for bit, group in enumerate(groups) if mask >> bit & 1] for mask in range(2 ** len(groups))]
    worth = np.array([sample.log_values(rows, _mixed(homes, others, some, describer)) for some in taken])
    return pd.DataFrame(np.abs(shapley_interactions(worth)).mean(axis=2), groups, groups)


def shapley_interactions(worth: np.ndarray) -> np.ndarray:
    """From each coalition's worth, by its bits. The diagonal and one triangle add up to the worth of all."""
    masks, count = np.arange(len(worth)), len(worth).bit_length() - 1
    found = np.zeros((count, count, *worth.shape[1:]))

    def mean_over(without: np.ndarray, players: int, gains: np.ndarray) -> np.ndarray:
        return np.array([1 / (players + 1) / comb(players, int(mask).bit_count()) for mask in without]) @ gains

    for one, other in combinations(range(count), 2):
        a, b = 1 << one, 1 << other
        rest = masks[masks & (a | b) == 0]
        gains = worth[rest | a | b] - worth[rest | a] - worth[rest | b] + worth[rest]
        found[one, other] = found[other, one] = mean_over(rest, count - 2, gains)
    for one in range(count):
        rest = masks[masks >> one & 1 == 0]
        found[one, one] = mean_over(rest, count - 1, worth[rest | 1 << one] - worth[rest]) - found[one].sum(axis=0) / 2
    return found


def _mixed(homes: Features, others: Features, groups: list[str], describer: Describer) -> Features:
    """The homes, with these groups as the others have them."""

    def columns(array: str, names: list[str]) -> np.ndarray:
        is_taken = np.array([group_of(name) in groups for name in names], bool)
        return np.where(is_taken, getattr(others, array), getattr(homes, array))

    return replace(
        homes,
        numbers=columns("numbers", describer.number_columns),
        gaps=columns("gaps", describer.numeric),
        categories=columns("categories", describer.categorical),
        vectors={name: (others if group_of(name) in groups else homes).vectors[name] for name in homes.vectors},
        **{array: getattr(others, array) for group in groups for array in _ARRAYS.get(group, ())},
    )
