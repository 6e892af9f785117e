"""Finds, from the data, the columns that a model must not see: identifiers, and those that give the price away."""

import re

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.features.inputs import extras_of
from multimodal_avm.model.trees import Trees

SAMPLE, MIN_ROWS = 4000, 15
SUSPECT_FROM = 0.6  # rank correlation with the price, or with the price per m²
# The next two are of what the other columns leave unexplained. A copy shares the price's surprises; a cause, few.
COPY_FROM, PROPORTIONAL_COPY_FROM = 0.6, 0.4

_ID_NAME = re.compile(r"(^|[\W_])(id|ref|reference|code|index|uuid|no|nr)$|^unnamed|^id[\W_]", re.IGNORECASE)
_BOOSTING = {"rounds": 100, "learning_rate": 0.1, "num_leaves": 15, "min_data_in_leaf": 5, "objective": "huber"}


def find_giveaways(listings: pd.DataFrame, keep: tuple[str, ...]) -> dict[str, str]:
    """Column to why it must go."""
    extras = [name for name in extras_of(listings) if name not in keep]
    if not extras:
        return {}
    same_home = [name for name in ("price", *schema.NUMERIC_FACTS, "lat", "lon") if name in listings]
    homes = listings.iloc[:: len(listings) // (5 * SAMPLE) + 1].drop_duplicates(same_home)
    homes = homes.iloc[:: len(homes) // SAMPLE + 1].reset_index(drop=True)
    found = {name: "it is an identifier" for name in extras if _is_identifier(name, homes[name])}

    log_price = np.log(homes["price"])
    log_area = np.log(homes["area_m2"]) if "area_m2" in homes else pd.Series(np.nan, homes.index)
    suspects = {}
    for name in (name for name in extras if name not in found):
        readings = [_Reading(homes[name], log_price, offset) for offset in (0 * log_price, log_area)]
        if abs((best := max(readings, key=lambda reading: abs(reading.agreement))).agreement) > SUSPECT_FROM:
            suspects[name] = best
    if suspects:
        skipped = {"price", "date", "photos", "listing_id", "url", *schema.PROSE, *found, *suspects}
        others = np.column_stack([_ordered(homes[name], log_price) for name in sorted(set(homes) - skipped)])
        for name, reading in suspects.items():
            if reading.is_a_copy(others, has_area=log_area.notna().mean() > 0.3):
                found[name] = "it gives the price away"
    return found


class _Reading:
    """A column read as a guess at the log price less `offset`."""

    def __init__(self, cells: pd.Series, log_price: pd.Series, offset: pd.Series) -> None:
        self.cells, self.offset, self.goal = cells, offset, log_price - offset
        values = _ordered(cells, self.goal)
        # Zero often stands for `unknown` in a column of amounts.
        self.values = values.where((values > 0) | (cells.dtype != float) | (values.min() < 0)).where(self.goal.notna())
        self.rows = self.values.notna()
        enough = self.rows.sum() >= MIN_ROWS and self.values.nunique() > 2 and self.goal[self.rows].nunique() > 2
        self.agreement = _rank_correlation(self.values[self.rows], self.goal[self.rows]) if enough else 0.0

    def is_a_copy(self, others: np.ndarray, has_area: bool) -> bool:
        values, goal, rows = self.values[self.rows], self.goal[self.rows], self.rows.to_numpy()
        guesses = np.quantile(goal, (np.sign(self.agreement) * values).rank(pct=True))
        offset = self.offset[self.rows].to_numpy()
        ours, theirs = (_unexplained(others[rows], target + offset) for target in (goal.to_numpy(), guesses))
        shared = _rank_correlation(pd.Series(ours), pd.Series(theirs))
        # Where no area is known, an area under a name that we don't know looks much like a noisy price.
        if has_area and self._is_proportional(values, goal):
            return shared > PROPORTIONAL_COPY_FROM
        return shared > COPY_FROM and abs(self.agreement) > (0.93 if has_area else 0.98)

    def _is_proportional(self, values: pd.Series, goal: pd.Series) -> bool:
        """A zone's average price is too, but it takes few values."""
        is_amount = self.cells.dtype == float and values.min() > 0 and values.nunique() > min(0.3 * len(values), 200)
        return bool(is_amount and 0.85 < np.polyfit(goal, np.log(values), 1)[0] < 1.15)


def _is_identifier(name: str, cells: pd.Series) -> bool:
    filled = cells.dropna()
    if len(filled) < MIN_ROWS or filled.nunique() < 0.9 * len(filled):
        return False
    return cells.dtype != float or bool(_ID_NAME.search(name) and (filled % 1 == 0).all())


def _ordered(cells: pd.Series, goal: pd.Series) -> pd.Series:
    """Numbers as they are, and each word as the mean goal of its rows in other folds."""
    if cells.dtype == float:
        return cells
    fold, means = np.arange(len(cells)) % 5, pd.Series(np.nan, cells.index)
    for left_out in range(5):
        table = goal[fold != left_out].groupby(cells[fold != left_out]).mean()
        means[fold == left_out] = table.reindex(cells[fold == left_out]).to_numpy()
    return means


def _unexplained(others: np.ndarray, goal: np.ndarray) -> np.ndarray:
    fold, left = np.arange(len(goal)) % 3, goal - goal.mean()
    fits = [Trees.fit(others[fold != k], left[fold != k], None, _BOOSTING) for k in range(3)]
    return left - np.choose(fold, [trees.predict(others) for trees in fits])


def _rank_correlation(left: pd.Series, right: pd.Series) -> float:
    return float(np.nan_to_num(left.rank().corr(right.rank())))
