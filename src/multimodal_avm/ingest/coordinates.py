"""Latitudes and longitudes: decimal, or in degrees, minutes and seconds."""

import re

import numpy as np
import pandas as pd

from multimodal_avm.ingest.cells import as_text
from multimodal_avm.ingest.numbers import NumberCells

_PART = r"(\d+(?:[.,]\d+)?)"
_ROUND_DEGREES = re.compile(rf"([nsewo]?) ?# ?[°o]? ?(?:{_PART} ?['′] ?(?:{_PART} ?(?:\"|''|′′|”)?)?)? ?([nsewo]?)")
_DEGREES = r"-?\d{1,3}\.\d+"
PAIR = rf"^[(\[]?\s*({_DEGREES})\s*[,; ]\s*({_DEGREES})\s*[)\]]?$"


def read_degrees(figures: NumberCells) -> np.ndarray:
    parts = figures.by_words(_minutes)
    flipped = figures.by_words(_is_flipped, False)
    return np.where(flipped | np.signbit(figures.numbers), -1, 1) * (np.abs(figures.numbers) + parts)


def split_pairs(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """`38.0, 23.7` as latitude and longitude. Other cells stay whole, to be found unreadable."""
    cells = as_text(column).str.strip()
    return cells.str.replace(PAIR, r"\1", regex=True), cells.str.replace(PAIR, r"\2", regex=True)


def put_right(lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Empty the placeholder 0, 0, and swap a pair that is only possible the other way round."""
    nowhere = (lat == 0) & (lon == 0)
    swapped = (np.abs(lat) > 90) & (np.abs(lat) <= 180) & (np.abs(lon) <= 90) & (lat % 1 != 0)
    lat, lon = np.where(swapped, lon, lat), np.where(swapped, lat, lon)
    return np.where(nowhere, np.nan, lat), np.where(nowhere, np.nan, lon)


def _minutes(words: str) -> float:
    if not (found := _ROUND_DEGREES.fullmatch(words)):
        return np.nan
    minutes, seconds = (float((part or "0").replace(",", ".")) for part in found.group(2, 3))
    return minutes / 60 + seconds / 3600


def _is_flipped(words: str) -> bool:
    return (found := _ROUND_DEGREES.fullmatch(words)) is not None and (found[1] or found[4]) in ("s", "w", "o")
