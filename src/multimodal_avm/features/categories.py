"""Gives each level of a text column a number, whatever its case, accents or spacing."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm.frames import distinct_cells, text_array

_MARKS = re.compile(r"[\u0300-\u036f]")
_HOUSE_NUMBER = re.compile(r"\b\d+[a-z]?\b")


@dataclass
class Levels:
    column: str
    names: list[str]  # commonest first

    @classmethod
    def fit(cls, column: str, cells: pd.Series) -> "Levels":
        counts = keys_of(column, cells).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return cls(column, counts.index.tolist())

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def codes(self, cells: pd.Series) -> np.ndarray:
        codes, distinct = distinct_cells(cells)
        return np.array([*(self._positions.get(_key(self.column, cell), -1) for cell in distinct), -1])[codes]


def look_up(tables: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """Each table's entry for a column of codes. Its last entry serves for the unknown."""
    found = np.zeros(codes.shape)
    for column, table in enumerate(tables):
        found[:, column] = table[np.minimum(codes[:, column], len(table) - 1)]
    return found


def keys_of(column: str, cells: pd.Series) -> pd.Series:
    codes, distinct = distinct_cells(cells)
    keys = text_array([_key(column, cell) or None for cell in distinct])
    return pd.Series(keys.take(codes, allow_fill=True))


def _key(column: str, cell: object) -> str:
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    text = _MARKS.sub("", unicodedata.normalize("NFD", text.casefold()))
    if column == "address":  # the street is what homes share
        text = " ".join(re.findall(r"\w+", _HOUSE_NUMBER.sub("", text)))
    return " ".join(text.split())
