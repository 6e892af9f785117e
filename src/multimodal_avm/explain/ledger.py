"""Adds up effects by the name of the input that they come from."""

import numpy as np
import pandas as pd

from multimodal_avm.features.describer import Describer
from multimodal_avm.model.fusion import BEARINGS

# With the parts' sum below this share of their sizes, they are taken to cancel, and their signs to say little.
CANCELLING = 0.25
KRIGED = "correction by comparables"


class Ledger:
    def __init__(self, describer: Describer, summaries: list[str]) -> None:
        self.numbers, self.categories = describer.number_columns, describer.categorical
        summaries = [KRIGED if name == "correction" else name for name in summaries]
        self.tree_columns = [*self.numbers, *["place"] * BEARINGS.shape[1], *self.categories, *summaries]
        self.names = list(dict.fromkeys(["area_m2", *self.tree_columns, "date"]))
        self._positions = {name: position for position, name in enumerate(self.names)}

    def spread(self, effects: np.ndarray, names: list[str]) -> np.ndarray:
        """From a column for each of `names`, which may repeat, to one for each of the ledger's."""
        table = np.zeros((len(effects), len(self.names)))
        for name, column in zip(names, effects.T, strict=True):
            table[:, self._positions[name]] += column
        return table

    def enter(self, **effects: np.ndarray) -> np.ndarray:
        return self.spread(np.column_stack(list(effects.values())), list(effects))

    def take(self, table: np.ndarray, name: str) -> np.ndarray:
        """Empty a column of the table, and give what it held."""
        held = table[:, self._positions[name]].copy()
        table[:, self._positions[name]] = 0
        return held

    def frame(self, table: np.ndarray) -> pd.DataFrame:
        """The correction is left out: by now it has gone back to what made it."""
        return pd.DataFrame(table, columns=self.names).drop(columns=KRIGED)


def shared_out(amounts: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Each row's amount, by the sizes of its parts; evenly if they have none."""
    sizes = np.abs(parts)
    sizes += ~sizes.any(axis=1, keepdims=True)
    return amounts[:, None] * sizes / sizes.sum(1, keepdims=True)


def passed_back(amounts: np.ndarray, parts: np.ndarray, usual_sizes: np.ndarray | float = 0) -> np.ndarray:
    """The effect of a summary, given to the parts that add up to it: one that lowered it gets the other sign.

    Where the parts cancel, or are all far below their usual sizes, it goes by their sizes alone.
    """
    total, sizes = parts.sum(1), np.abs(parts) + usual_sizes
    slopes = amounts * total / (total**2 + (CANCELLING * (sizes.sum(1) - np.abs(total))) ** 2).clip(min=1e-200)
    return slopes[:, None] * parts + shared_out(amounts - slopes * total, sizes)
