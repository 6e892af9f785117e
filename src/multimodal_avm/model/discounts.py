"""What a flag, such as a life annuity or an auction, takes off a price.

Flagged homes teach the model nothing. The finished model values them as ordinary homes, and the gap is the discount.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm.model.likelihood import spread_of

MIN_HOMES = 8


@dataclass
class Discounts:
    # The median gap in log price: without the even homes, without the odd ones, and with all.
    gaps: dict[str, list[float]] = field(default_factory=dict)
    variances: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, table: pd.DataFrame, flags: list[str], homes: np.ndarray, errors: np.ndarray) -> "Discounts":
        discounts = cls()
        for flag, rows in _by_first_flag(table, flags):
            parts = [errors[rows & (homes % 2 != parity)] for parity in (0, 1)] + [errors[rows]]
            if rows.sum() >= MIN_HOMES and all(map(len, parts)):
                discounts.gaps[flag] = [float(np.median(part)) for part in parts]
                discounts.variances[flag] = spread_of(parts[-1] - discounts.gaps[flag][-1]) ** 2
        return discounts

    def of(self, table: pd.DataFrame, homes: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each ad's discount by flag, and the variance that it adds. `homes` is -1 for a home new to the model."""
        gaps, variances = {}, np.zeros(len(table))
        without_own = np.where(homes >= 0, homes % 2, -1)
        for flag, rows in _by_first_flag(table, list(self.gaps)):
            gaps[flag] = rows * np.array(self.gaps[flag])[without_own]
            variances[rows] = self.variances[flag]
        return gaps, variances


def _by_first_flag(table: pd.DataFrame, flags: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Discounts don't add up: a life annuity has a sitting tenant too."""
    taken = np.zeros(len(table), bool)
    for flag in flags:
        rows = (table[flag].to_numpy() == 1) & ~taken
        taken |= rows
        yield flag, rows
