"""Quick ways in and out of pandas. Its general calls cost 0.1 ms or more each, and one ad needs hundreds."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

TEXT = pd.StringDtype(na_value=np.nan)  # `str`, without the look-up by name


def text_array(cells: Sequence[Any] | np.ndarray) -> pd.api.extensions.ExtensionArray:
    return pd.array(cells, dtype=TEXT)


def text_column(cells: Sequence[Any] | np.ndarray) -> pd.Series:
    return pd.Series(text_array(cells), copy=False)


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct cells, or -1 if it is empty, and those cells."""
    codes, distinct = column.array.factorize()
    return codes, distinct.tolist()


def numbers_in(table: pd.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Rows x names, NaN where a column is absent or a cell is no number."""
    names = list(names)
    numbers = np.full((len(names), len(table)), np.nan)
    for position, name in enumerate(names):
        if name in table:
            column = table[name]
            numbers[position] = (column if column.dtype == float else pd.to_numeric(column, errors="coerce")).to_numpy()
    return numbers.T
