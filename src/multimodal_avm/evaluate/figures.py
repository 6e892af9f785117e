"""Point, ratio, interval and distribution figures of values against prices, whole and by subgroup."""

import numpy as np
import pandas as pd

from multimodal_avm.evaluate.ratios import RATIOS, is_amount, ratio_figures

POINT = ("error", "mae", "rmse", "mape", "median_error", "r2", "within10", "bias")
INTERVAL = ("coverage", "width", "interval_score")
OTHERS, UNKNOWN = "others", "unknown"
MAX_GROUPS, MIN_GROUP = 12, 20
QUANTILES = 100  # on each side of the value
TRAITS = ("district", "postcode", "lat", "lon", "property_type", "area_m2", "year_built", "source")
_SECTORS = np.array(["south-west", "south-east", "north-west", "north-east"])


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
        missed = np.maximum(np.log(low / price), np.log(price / high)).clip(min=0)
        found["coverage"] = 100 * np.mean((low <= price) & (price <= high))
        found["width"] = 100 * np.log(high / low).mean()
        found["interval_score"] = found["width"] + 200 / (1 - level) * missed.mean()  # Winkler's
    return pd.Series(found, dtype=float)


def by_group(table: pd.DataFrame, groups: pd.Series, level: float = 0.95) -> pd.DataFrame:
    """`figures` in a row for each `group`. `groups` holds a label for each row of the table, in order."""
    parts = table.groupby(groups.array, observed=True, dropna=False)
    return pd.DataFrame([{"group": label, **figures(part, level)} for label, part in parts])


def pit_and_crps(table: pd.DataFrame, scores: np.ndarray, level: float) -> pd.DataFrame:
    """For each row of `price`, `value`, `low` and `high`, with the CRPS on the logs, times 100.

    The distribution is the one that conformal `scores` imply: half of it lies on each side of the value, shaped like
    the scores, and stretched so that `level` of it is from `low` to `high`.
    """
    price, value, low, high = np.log(table[["price", "value", "low", "high"]].to_numpy(float).T)
    shape = np.sort(scores) / max(np.quantile(scores, level), 1e-12)
    error, below, above = price - value, (value - low).clip(min=1e-12), (high - value).clip(min=1e-12)
    inside = np.searchsorted(shape, np.maximum(-error / below, error / above)) / len(shape)
    shares, pinball = (np.arange(QUANTILES) + 0.5) / QUANTILES, np.zeros(len(table))
    for share, reach in zip(shares, np.quantile(shape, shares), strict=True):
        for chance, miss in ((0.5 - share / 2, error + reach * below), (0.5 + share / 2, error - reach * above)):
            pinball += miss * (chance - (miss < 0))
    return pd.DataFrame({"pit": 0.5 + np.sign(error) * inside / 2, "crps": 100 * pinball / QUANTILES}, table.index)


def groups_of(cells: pd.Series, bands: int = 5, most: int = MAX_GROUPS) -> pd.Series:
    """Ordered labels: bands of about equal size for numbers, else the commonest levels, `others` and `unknown`."""
    if cells.dtype.kind in "iuf" and cells.nunique() > bands + 1:
        numbers = pd.qcut(cells, bands, labels=False, duplicates="drop")
        ends = cells.groupby(numbers).agg(["min", "max"])
        names = {number: f"{short_number(low)} to {short_number(high)}" for number, low, high in ends.itertuples()}
        labels, order = numbers.map(names), list(names.values())
    else:
        texts = cells.map(short_number if cells.dtype.kind in "iuf" else str, na_action="ignore")
        counts = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        order = sorted(counts[counts >= MIN_GROUP].index[:most])
        labels = texts.where(texts.isin(order) | texts.isna(), OTHERS)
    categories = list(dict.fromkeys([*order, OTHERS, UNKNOWN]))
    return pd.Series(pd.Categorical(labels.astype(object).fillna(UNKNOWN), categories), cells.index)


def subgroups(homes: pd.DataFrame) -> dict[str, pd.Series]:
    """Each way that splits these homes, with its labels. It takes `price`, `value` and whichever TRAITS are there."""
    ways = {"zone": zones_of(homes)}
    ways |= {name: groups_of(homes[name]) for name in TRAITS[4:] if name in homes}
    # By price alone, any model would seem to overvalue cheap homes.
    ways["price band"] = groups_of(np.sqrt(homes["price"] * homes["value"]).round())
    return {name: labels for name, labels in ways.items() if labels.nunique() > 1}


def zones_of(homes: pd.DataFrame) -> pd.Series:
    """Districts or postcodes if their commonest hold most homes, and else the centre and four sectors around it."""
    named = [groups_of(homes[name].astype("str")) for name in ("district", "postcode") if name in homes]
    candidates = [labels for labels in (*named, groups_of(_sectors(homes))) if labels.nunique() > 1]
    telling = [labels for labels in candidates if labels.isin([OTHERS, UNKNOWN]).mean() < 0.5]
    return next(iter(telling + candidates), groups_of(pd.Series(None, homes.index, "str")))


def short_number(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.4g}"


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


def _sectors(homes: pd.DataFrame) -> pd.Series:
    lat, lon = (column for _, column in homes.reindex(columns=["lat", "lon"]).astype(float).items())
    if not (placed := (lat + lon).notna()).any():
        return pd.Series(None, homes.index, "str")
    north, east = lat - lat.median(), (lon - lon.median()) * np.cos(np.radians(lat.median()))
    away = np.hypot(north, east)
    sectors = np.where(away <= away.quantile(0.2), "centre", _SECTORS[2 * (north > 0) + (east > 0)])
    return pd.Series(sectors, homes.index, "str").where(placed)
