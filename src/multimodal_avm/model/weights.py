"""How much each training home counts."""

import numpy as np
import pandas as pd

from multimodal_avm.errors import InputError
from multimodal_avm.features.arrays import Features
from multimodal_avm.model.fusion import bearings
from multimodal_avm.model.trees import Trees

MAX_RATIO = 10
_CLASSIFIER = {"objective": "binary", "rounds": 60, "num_leaves": 8, "min_data_in_leaf": 20, "learning_rate": 0.1}


def row_weights(listings: pd.DataFrame, column: str | None) -> np.ndarray:
    """An empty cell counts as the usual weight."""
    if column is None:
        return np.ones(len(listings))
    source = listings.attrs.get("path", "the listings")
    if column not in listings or listings[column].dtype != float or listings[column].isna().all():
        raise InputError(f"{source}: `model.weight_column` is {column!r}, but no column of numbers has that name")
    cells = listings[column]
    if (cells <= 0).any():
        bad = listings[cells <= 0].iloc[0]
        raise InputError(
            f"{source}: listing {bad['listing_id']}: {column}: a weight must be above 0, not {bad[column]:g}"
        )
    return cells.fillna(cells.median()).to_numpy()


def mix_weights(homes: Features, target: Features, seed: int) -> np.ndarray:
    """How much likelier each home is among the target's than among its own, by a cross-fitted classifier."""
    both = np.vstack([np.hstack([side.numbers, bearings(side), side.categories]) for side in (homes, target)])
    is_target = np.arange(len(both)) >= len(homes)
    fold, chances = np.random.default_rng(seed).integers(3, size=len(both)), np.zeros(len(both))
    for left_out in (fold == k for k in range(3)):
        chances[left_out] = Trees.fit(both[~left_out], is_target[~left_out], None, _CLASSIFIER).predict(both[left_out])
    odds = (chances / (1 - chances).clip(1e-6))[~is_target]
    return (odds * len(homes) / len(target)).clip(1 / MAX_RATIO, MAX_RATIO)
