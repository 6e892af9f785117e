"""Flagged homes, such as auctions: which of them teach the model, and what each flag takes off a price.

Flagged homes teach the model nothing. The finished model values them as ordinary homes, and the gap is the discount.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.model.kernel import spread_of

# A let home, or one with unpermitted works, is still a whole home at a market price. Where there are enough of them the
# flag is a feature, and they teach what it costs. The other flags' prices are not those of a whole home.
LEARNABLE_FLAGS, MIN_FLAGGED = ("sitting_tenant", "unpermitted_works"), 20


MIN_HOMES = 8  # with a flag, to learn its discount from


def flags_for(deal: str | None) -> dict[str, str]:
    """An ad to let says `let` of itself, and means no tenant."""
    return {flag: meaning for flag, meaning in schema.FLAGS.items() if (flag, deal) != ("sitting_tenant", "rent")}


def untaught_flags(facts: pd.DataFrame, homes: np.ndarray, deal: str | None) -> list[str]:
    """The flags whose homes must not teach a price, gravest first."""

    def is_common(flag: str) -> bool:
        return len(np.unique(homes[facts[flag].fillna(False).to_numpy(bool)])) >= MIN_FLAGGED

    return [flag for flag in flags_for(deal) if not (flag in LEARNABLE_FLAGS and is_common(flag))]


def flagged_out(facts: pd.DataFrame, homes: np.ndarray, deal: str | None) -> pd.Series:
    """For each ad, why it must not teach a price, or ""."""
    reasons = pd.Series("", facts.index, "str")
    for flag in reversed(untaught_flags(facts, homes, deal)):
        is_flagged = facts[flag].fillna(False).to_numpy(bool)
        # A home's other ads may keep quiet about it; only a price on request is the ad's own affair.
        reasons[is_flagged if flag == "price_on_request" else np.isin(homes, homes[is_flagged])] = schema.FLAGS[flag]
    return reasons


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
