"""The groups of homes in which a model is checked apart: a good average can hide a district that is valued badly."""

import numpy as np
import pandas as pd

from multimodal_avm.evaluate.figures import OTHERS, UNKNOWN, groups_of

TRAITS = ("district", "postcode", "lat", "lon", "property_type", "area_m2", "year_built", "source")
_SECTORS = np.array(["south-west", "south-east", "north-west", "north-east"])


def subgroups(homes: pd.DataFrame) -> dict[str, pd.Series]:
    """Each way that splits these homes, with its labels. It takes `price`, `value` and whichever TRAITS are there."""
    ways = {"zone": zones_of(homes)}
    ways |= {name: groups_of(homes[name]) for name in TRAITS[4:] if name in homes}
    # By price alone, any model would seem to overvalue cheap homes.
    ways["price band"] = groups_of(np.sqrt(homes["price"] * homes["value"]).round())
    return {name: labels for name, labels in ways.items() if _splits(labels)}


def zones_of(homes: pd.DataFrame) -> pd.Series:
    """Districts or postcodes if their commonest hold most homes, and else the centre and four sectors around it."""
    named = [groups_of(homes[name].astype("str")) for name in ("district", "postcode") if name in homes]
    candidates = [labels for labels in (*named, groups_of(_sectors(homes))) if _splits(labels)]
    telling = [labels for labels in candidates if labels.isin([OTHERS, UNKNOWN]).mean() < 0.5]
    return next(iter(telling + candidates), groups_of(pd.Series(None, homes.index, "str")))


def _sectors(homes: pd.DataFrame) -> pd.Series:
    lat, lon = (column for _, column in homes.reindex(columns=["lat", "lon"]).astype(float).items())
    if not (placed := (lat + lon).notna()).any():
        return pd.Series(None, homes.index, "str")
    north, east = lat - lat.median(), (lon - lon.median()) * np.cos(np.radians(lat.median()))
    away = np.hypot(north, east)
    sectors = np.where(away <= away.quantile(0.2), "centre", _SECTORS[2 * (north > 0) + (east > 0)])
    return pd.Series(sectors, homes.index, "str").where(placed)


def _splits(labels: pd.Series) -> bool:
    return labels.nunique() > 1
