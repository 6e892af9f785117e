"""Chooses the fields to compare. Of a file's own columns, some only repeat the price or the coordinates."""

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.link.hashing import fingerprint
from multimodal_avm.link.records import OTHER_NUMBER, OTHER_WORD, Records

MOST_OTHER_COLUMNS = 100
MONEY = ("price", "currency", "deal", "price_on_request")  # all may have been read from the price's cell
_SAMPLE = 20_000
_FEW_VALUES = 12


def compared_fields(records: Records) -> list[str]:
    filled = sorted(name for name in records.fields if name != "listing" and records.fields[name].notna().any())
    others = [name for name in filled if is_other(name)]
    table = _sample(records, [name for name in filled if name not in others]) if others else records.fields
    kept = [name for name in others if not _follows_price(table, name) and not _follows_place(table, name)]
    kept.sort(key=lambda name: -table[name].count())
    return sorted({*filled} - {*others} | {*kept[:MOST_OTHER_COLUMNS]})


def is_other(name: str) -> bool:
    return name.startswith((OTHER_NUMBER, OTHER_WORD))


def describing(names: list[str]) -> list[str]:
    """The fields that say what the home is like, besides its size."""
    return [name for name in names if name.startswith(OTHER_NUMBER) or (name in schema.FACTS and name != "area_m2")]


def identifying(records: Records, names: list[str]) -> list[str]:
    """The fields that a copy of an ad repeats: not its price, nor a reference or a time stamp new on every row."""

    def is_serial(name: str) -> bool:
        values = records.fields[name].dropna().to_numpy()
        return len(pd.unique(values)) == len(values) > 1 and bool((values % 1 == 0).all())

    return [name for name in names if name not in MONEY and not (is_other(name) and is_serial(name))]


def _sample(records: Records, names: list[str]) -> pd.DataFrame:
    """Distinct ads, chosen by content and not by position."""
    hashed = fingerprint(records.fields, names)
    order = np.lexsort((records.field("listing"), hashed))
    return records.fields.take(order[np.unique(hashed[order], return_index=True)[1][:_SAMPLE]])


def _follows_price(table: pd.DataFrame, name: str) -> bool:
    """An earlier price, a price per m², a deposit."""
    if not name.startswith(OTHER_NUMBER) or "price" not in table or table[name].nunique() < 3:
        return False
    share = np.log(table[name].where(table[name] > 0) / table["price"])
    for ratio in (share, share + np.log(table.get("area_m2", np.nan))):
        prices = np.log(table["price"][ratio.notna()])
        if len(prices) >= 3 and _spread(ratio) < 0.15 * _spread(prices):
            return True
    return False


def _spread(values: pd.Series) -> float:
    return (values - values.median()).abs().median()


def _follows_place(table: pd.DataFrame, name: str) -> bool:
    """A distance to the centre, or anything else that is smooth over the map."""
    if not name.startswith(OTHER_NUMBER) or "north" not in table or table[name].nunique() <= _FEW_VALUES:
        return False
    placed = table[["north", "east", name]].dropna().drop_duplicates(["north", "east"]).to_numpy()
    if len(placed) < 100:
        return False
    from scipy.spatial import KDTree

    # The nearest few ads may be the same home's.
    nearby, values = KDTree(placed[:, :2]).query(placed[:2000, :2], k=[5])[1][:, 0], placed[:, 2]
    return np.abs(values[:2000] - values[nearby]).mean() < 0.3 * np.abs(np.diff(values)).mean()
