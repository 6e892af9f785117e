"""Point, ratio and interval figures of values against prices, whole and by group."""

import numpy as np
import pandas as pd

from multimodal_avm.evaluate.ratios import RATIOS, is_amount, ratio_figures

POINT = ("error", "mae", "rmse", "mape", "median_error", "r2", "within10", "bias")
INTERVAL = ("coverage", "width", "interval_score")
OTHERS, UNKNOWN = "others", "unknown"
MAX_GROUPS, MIN_GROUP = 12, 20


def figures(table: pd.DataFrame, level: float = 0.95) -> pd.Series:
    """Of the columns `price` and `value`, and of `low` and `high` if there; NaN where there are too few homes.

    Rows without a price are left out, and those without a value only lower `hit_rate`. `mae` and `rmse` are in money,
    `r2` is of the logs, and the rest but the ratios are percentages or logs times 100.
    """
    price, value, low, high = table.reindex(columns=["price", "value", "low", "high"]).to_numpy(float).T
    priced = is_amount(price)
    valued = priced & is_amount(value)
    bounded = valued & is_amount(low) & is_amount(high)
    found = {"homes": priced.sum(), "hit_rate": 100 * valued.sum() / priced.sum() if priced.any() else np.nan}
    found |= dict.fromkeys((*POINT, *RATIOS, *INTERVAL), np.nan)
    if valued.any():
        found |= _point(value[valued], price[valued])
    if valued.sum() > 1:
        found |= zip(RATIOS, ratio_figures(value[valued], price[valued]), strict=True)
    if bounded.any():
        price, low, high = price[bounded], low[bounded], high[bounded]
        found["coverage"] = 100 * np.mean((low <= price) & (price <= high))
        found["width"] = 100 * np.log(high / low).mean()
        found["interval_score"] = interval_scores(price, low, high, level).mean()
    return pd.Series(found, dtype=float)


def by_group(table: pd.DataFrame, groups: pd.Series, level: float = 0.95) -> pd.DataFrame:
    """`figures` in a row for each `group`. `groups` holds a label for each row of the table, in order."""
    parts = table.groupby(groups.array, observed=True, dropna=False)
    return pd.DataFrame([{"group": label, **figures(part, level)} for label, part in parts])


def groups_of(cells: pd.Series, bands: int = 5, most: int = MAX_GROUPS) -> pd.Series:
    """Ordered labels: bands of about equal size for numbers, else the commonest levels, `others` and `unknown`."""
    if cells.dtype.kind in "iuf" and cells.nunique() > bands + 1:
        numbers = pd.qcut(cells, bands, labels=False, duplicates="drop")
        ends = cells.groupby(numbers).agg(["min", "max"])
        names = {number: f"{_short(low)} to {_short(high)}" for number, low, high in ends.itertuples()}
        labels, order = numbers.map(names), list(names.values())
    else:
        texts = cells.map(_short if cells.dtype.kind in "iuf" else str, na_action="ignore")
        counts = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        order = sorted(counts[counts >= MIN_GROUP].index[:most])
        labels = texts.where(texts.isin(order) | texts.isna(), OTHERS)
    categories = list(dict.fromkeys([*order, OTHERS, UNKNOWN]))
    return pd.Series(pd.Categorical(labels.astype(object).fillna(UNKNOWN), categories), cells.index)


def interval_scores(price: np.ndarray, low: np.ndarray, high: np.ndarray, level: float) -> np.ndarray:
    """Winkler's score on the logs, times 100: the width, and a penalty for a miss."""
    missed = np.maximum(np.log(low / price), np.log(price / high)).clip(min=0)
    return 100 * (np.log(high / low) + 2 / (1 - level) * missed)


def _point(value: np.ndarray, price: np.ndarray) -> dict[str, float]:
    logs, off = np.log(value / price), value / price - 1
    return {
        "error": 100 * np.abs(logs).mean(),
        "mae": np.abs(value - price).mean(),
        "rmse": np.sqrt(np.mean((value - price) ** 2)),
        "mape": 100 * np.abs(off).mean(),
        "median_error": 100 * np.median(np.abs(off)),
        "r2": 1 - np.mean(logs**2) / np.log(price).var() if np.ptp(price) else np.nan,
        "within10": 100 * np.mean(np.abs(value - price) <= 0.1 * price),
        "bias": 100 * np.median(off),
    }


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.4g}"
