"""What a flag, such as a life annuity or an auction, takes off a price.

Flagged homes teach the model nothing. The finished model values them as ordinary homes, and the gap is the discount.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.model.likelihood import spread_of

MIN_HOMES = 8


@dataclass
class Discounts:
    # The median gap in log price: without the even homes, without the odd ones, and with all.
    gaps: dict[str, list[float]] = field(default_factory=dict)
    variances: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, table: pd.DataFrame, homes: np.ndarray, errors: np.ndarray) -> "Discounts":
        discounts = cls()
        for flag in schema.FLAGS:
            rows = (table[flag] == 1).to_numpy()
            parts = [errors[rows & (homes % 2 != parity)] for parity in (0, 1)] + [errors[rows]]
            if rows.sum() >= MIN_HOMES and all(map(len, parts)):
                discounts.gaps[flag] = [float(np.median(part)) for part in parts]
                discounts.variances[flag] = spread_of(parts[-1] - discounts.gaps[flag][-1]) ** 2
        return discounts

    def of(self, table: pd.DataFrame, homes: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """Each ad's discount, under its deepest flag, and the variance that adds. `homes` is -1 for a new home."""
        gaps, variances = pd.DataFrame(index=table.index), np.zeros(len(table))
        without_own = np.where(homes >= 0, homes % 2, -1)
        open_rows = np.ones(len(table), bool)
        for flag in sorted(self.gaps, key=lambda flag: self.gaps[flag][-1]):
            rows = open_rows & (table[flag] == 1).to_numpy()
            gaps[flag] = rows * np.array(self.gaps[flag])[without_own]
            variances[rows], open_rows[rows] = self.variances[flag], False
        return gaps, variances
