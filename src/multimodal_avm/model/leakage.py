"""Finds, from the data, the columns that a model must not see: identifiers, and those that give the price away."""

import re

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.features.inputs import extras_of
from multimodal_avm.frames import numbers_in
from multimodal_avm.ingest.numbers import NumberCells
from multimodal_avm.model.trees import Trees

SAMPLE, MIN_ROWS = 4000, 15
SUSPECT_FROM = 0.6  # rank correlation with the price, or with the price per m²
# The next two are of what the other columns leave unexplained. A copy shares the price's surprises; a cause, few.
COPY_FROM, PROPORTIONAL_COPY_FROM = 0.6, 0.4
# The median error of a formula that is too good to be true. No market's prices are known to within this.
TOO_GOOD = 0.01
MULTIPLE_FROM = 0.3  # the share of rows, beyond chance, in which a column is an exact multiple of the price
FEW_MULTIPLES = 4  # rows; most ads ask for no key money

_MOST_TERMS = 8
_CARRIES = "it gives the price away"
_ID_NAME = re.compile(r"(^|[\W_])(id|ref|reference|code|index|uuid|no|nr)$|^unnamed|^id[\W_]", re.IGNORECASE)
_BOOSTING = {"rounds": 100, "learning_rate": 0.1, "num_leaves": 15, "min_data_in_leaf": 5, "objective": "huber"}


def find_leaks(listings: pd.DataFrame, keep: tuple[str, ...]) -> dict[str, str]:
    """Column to why it must go."""
    # A plot's area is the one fact large enough to hold a price under a wrong header.
    extras = [name for name in (*extras_of(listings), "lot_m2") if name in listings and name not in keep]
    if not extras:
        return {}
    same_home = [name for name in ("price", *schema.NUMERIC_FACTS, "lat", "lon") if name in listings]
    homes = listings.iloc[:: len(listings) // (5 * SAMPLE) + 1].drop_duplicates(same_home)
    homes = homes.iloc[:: len(homes) // SAMPLE + 1].reset_index(drop=True)
    found = {name: "it is an identifier" for name in extras if _is_identifier(name, homes[name])}

    found |= dict.fromkeys(_formula_columns(homes, [name for name in extras if name not in found]), _CARRIES)

    for is_made_from in (_is_a_multiple, _is_a_band):
        found |= {name: _CARRIES for name in extras if name not in found and is_made_from(homes[name], homes["price"])}

    log_price, log_area = np.log(numbers_in(homes, ["price", "area_m2"])).T
    suspects = {}
    for name in (name for name in extras if name not in found):
        readings = [_Reading(homes[name], log_price, offset) for offset in (0 * log_price, log_area)]
        if abs((best := max(readings, key=lambda reading: abs(reading.agreement))).agreement) > SUSPECT_FROM:
            suspects[name] = best
    if suspects:
        skipped = {"price", "date", "photos", "listing_id", "url", *schema.PROSE, *found, *suspects}
        others = np.column_stack([_ordered(homes[name], log_price) for name in sorted(set(homes) - skipped)])
        for name, reading in suspects.items():
            if reading.is_a_copy(others, has_area=np.isfinite(log_area).mean() > 0.3):
                found[name] = _CARRIES
    return found


def _formula_columns(homes: pd.DataFrame, suspects: list[str]) -> list[str]:
    """The columns to take away until no product or sum of the numbers left gives the price."""
    names = [name for name in homes if name in (*suspects, "area_m2") and homes[name].dtype != object]
    amounts = pd.DataFrame({name: _amounts(homes[name]) for name in names})
    amounts = amounts.loc[:, (amounts > 0).mean() > 0.5]
    price, found = homes["price"].to_numpy(), list[str]()
    for is_product in (True, False):
        while shares := _shares_of_formula(amounts.drop(columns=found), price, is_product):
            needed = [name for name in suspects if shares.get(name, 0) > 0.2 and amounts[name].nunique() > MIN_ROWS]
            if not needed:
                break
            # If no area is known one of them may be it, and the one that was worked out takes more values.
            found += needed if "area_m2" in amounts else [max(needed, key=lambda name: amounts[name].nunique())]
    return found


def _shares_of_formula(amounts: pd.DataFrame, price: np.ndarray, is_product: bool) -> dict[str, float]:
    """Each column's spread in a formula for the price, over the price's own. Empty unless it is too good to be true."""
    if amounts.empty or len(price) < MIN_ROWS:
        return {}
    terms = np.log(amounts.where(amounts > 0)) if is_product else amounts / np.median(price)
    goal = np.log(price) if is_product else price / np.median(price)
    # Enough columns fit any few rows.
    terms = _most_telling(terms.fillna(terms.median()), goal, len(price) // 5 - 1)
    design = np.column_stack([terms, np.ones(len(goal))])
    weights = np.ones(len(goal))
    for _ in range(10):  # Least absolute errors, as some rows lack the column or contradict it.
        slopes = np.linalg.lstsq(design * weights[:, None], goal * weights)[0]
        errors = np.abs(goal - design @ slopes)
        weights = (errors + TOO_GOOD / 10) ** -0.5
    if np.median(errors) > min(TOO_GOOD, goal.std() / 20):
        return {}
    return dict(zip(terms, np.abs(slopes[:-1]) * design[:, :-1].std(axis=0) / goal.std(), strict=True))


def _most_telling(terms: pd.DataFrame, goal: np.ndarray, count: int) -> pd.DataFrame:
    """So many columns at most, each the one that adds most to those before it."""
    if terms.shape[1] <= count:
        return terms
    chosen: list[str] = []

    def error_with(name: str) -> float:
        design = np.column_stack([terms[[*chosen, name]], np.ones(len(goal))])
        return float(np.abs(goal - design @ np.linalg.lstsq(design, goal)[0]).sum())

    for _ in range(min(count, _MOST_TERMS)):
        chosen.append(min(terms.columns.difference(chosen), key=error_with))
    return terms[chosen]


def _is_a_multiple(cells: pd.Series, prices: pd.Series) -> bool:
    """A deposit is one, two or three rents: no one formula gives it, but a few exact ratios do."""
    if cells.dtype == object:
        return False
    amounts = _amounts(cells)
    rows = (amounts > 0) & prices.notna().to_numpy()
    amounts, price = amounts[rows], prices.to_numpy()[rows]
    # Rooms let at one rate are a cause of the rent.
    if len(amounts) < FEW_MULTIPLES or np.isin(amounts, range(20)).all():
        return False
    if (share := _share_in_few_ratios(amounts, price)) <= MULTIPLE_FROM:
        return False
    # Round sums meet in a few ratios by chance too.
    random = np.random.default_rng(0)
    by_chance = np.mean([_share_in_few_ratios(random.permutation(amounts), price) for _ in range(10)])
    return bool(share - by_chance > MULTIPLE_FROM)


def _is_a_band(cells: pd.Series, prices: pd.Series) -> bool:
    """`cheap`, `middling` and `dear` cut the prices into ranges that don't overlap, as no cause of a price does."""
    if cells.dtype == object:
        return False
    bands = prices.groupby(cells).agg(["min", "max", "nunique"]).sort_values("min")
    is_apart = (bands["max"].to_numpy()[:-1] <= bands["min"].to_numpy()[1:]).all()
    # A few dear homes may happen to be the only ones with a pool.
    beyond_chance = bands["nunique"].sum() - bands["nunique"].max() - len(bands)
    return bool(is_apart and beyond_chance >= MIN_ROWS / 2)


def _share_in_few_ratios(amounts: np.ndarray, price: np.ndarray) -> float:
    """Twin flats share a ratio too, so one counts only if it holds at several prices."""
    groups = pd.Series(price).groupby(np.log(amounts / price).round(4))
    return float(groups.size()[groups.nunique() > 2].nlargest(3).sum() / len(price))


def _amounts(cells: pd.Series) -> np.ndarray:
    """A column of text may quote a sum too."""
    return cells.to_numpy() if cells.dtype == float else NumberCells.of(cells).read(None)


class _Reading:
    """A column read as a guess at the log price less `offset`."""

    def __init__(self, cells: pd.Series, log_price: np.ndarray, offset: np.ndarray) -> None:
        values, self.is_number = _ordered(cells, log_price - offset), cells.dtype == float
        self.rows = ~np.isnan(values + log_price - offset)
        if self.is_number and not (values < 0).any():
            self.rows &= values > 0  # zero often stands for `unknown` in a column of amounts
        self.values, self.offset, self.goal = values[self.rows], offset[self.rows], (log_price - offset)[self.rows]
        enough = len(self.values) >= MIN_ROWS and min(len(np.unique(self.values)), len(np.unique(self.goal))) > 2
        self.agreement = _rank_correlation(self.values, self.goal) if enough else 0.0

    def is_a_copy(self, others: np.ndarray, has_area: bool) -> bool:
        guesses = np.quantile(self.goal, pd.Series(np.sign(self.agreement) * self.values).rank(pct=True))
        shared = _rank_correlation(
            *(_unexplained(others[self.rows], one + self.offset) for one in (self.goal, guesses))
        )
        # Where no area is known, an area under a name that we don't know looks much like a noisy price.
        if has_area and self._is_proportional(self.values, self.goal):
            return shared > PROPORTIONAL_COPY_FROM
        return shared > COPY_FROM and abs(self.agreement) > (0.93 if has_area else 0.98)

    def _is_proportional(self, values: np.ndarray, goal: np.ndarray) -> bool:
        """A zone's average price is too, but it takes few values."""
        is_amount = self.is_number and values.min() > 0 and len(np.unique(values)) > min(0.3 * len(values), 200)
        return bool(is_amount and 0.85 < np.polyfit(goal, np.log(values), 1)[0] < 1.15)


def _is_identifier(name: str, cells: pd.Series) -> bool:
    filled = cells.dropna()
    if len(filled) < MIN_ROWS or filled.nunique() < 0.9 * len(filled):
        return False
    return cells.dtype != float or bool(_ID_NAME.search(name) and (filled % 1 == 0).all())


def _ordered(cells: pd.Series, goal: np.ndarray) -> np.ndarray:
    """Numbers as they are, and each word as the mean goal of its rows in other folds."""
    if cells.dtype == float:
        return cells.to_numpy()
    codes, words = pd.factorize(cells)
    fold, means = np.arange(len(cells)) % 5, np.full(len(cells), np.nan)
    for left_out in range(5):
        seen, unseen = (codes >= 0) & (fold != left_out) & ~np.isnan(goal), (codes >= 0) & (fold == left_out)
        sums, counts = (np.bincount(codes[seen], weights, len(words)) for weights in (goal[seen], None))
        means[unseen] = (sums / np.where(counts, counts, np.nan))[codes[unseen]]
    return means


def _unexplained(others: np.ndarray, goal: np.ndarray) -> np.ndarray:
    fold, left = np.arange(len(goal)) % 3, goal - goal.mean()
    fold_models = [Trees.fit(others[fold != k], left[fold != k], None, _BOOSTING) for k in range(3)]
    return left - np.choose(fold, [trees.predict(others) for trees in fold_models])


def _rank_correlation(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.nan_to_num(pd.Series(left).rank().corr(pd.Series(right).rank())))
