"""Quick ways in and out of pandas. Its general calls cost 0.1 ms or more each, and one ad needs hundreds."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

TEXT = pd.StringDtype(na_value=np.nan)  # `str`, without the look-up by name

Column = Any  # an array, numpy's or pandas'
Columns = Mapping[str, Column] | pd.DataFrame


def text_array(cells: Sequence[Any] | np.ndarray) -> pd.api.extensions.ExtensionArray:
    return pd.array(cells, dtype=TEXT)


def picked(words: Sequence[str | None], codes: np.ndarray) -> Column:
    """Each code's word, and an empty cell for -1."""
    return pd.arrays.ArrowStringArray(
        pa.array([*words, None], pa.large_string()).take(codes % (len(words) + 1)), dtype=TEXT
    )


def text_column(cells: Sequence[Any] | np.ndarray) -> pd.Series:
    return pd.Series(text_array(cells), copy=False)


def table_from(columns: Mapping[str, Any], rows: int) -> pd.DataFrame:
    """Copies of these arrays or columns, with their types as they are."""
    arrays = [column.values if isinstance(column, pd.Series) else column for column in columns.values()]
    floats = [at for at, cells in enumerate(arrays) if isinstance(cells, np.ndarray) and cells.dtype == float]
    blocks = [(np.array([arrays[at] for at in floats]), np.array(floats))] if floats else []
    for at in sorted(set(range(len(arrays))) - set(floats)):
        cells = arrays[at].copy()
        blocks.append((cells[None] if isinstance(cells, np.ndarray) else cells, np.array([at])))
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(rows), _header(tuple(columns)).view())


@lru_cache(64)
def _header(names: tuple[str, ...]) -> pd.Index:
    """Its views share the table by which names are looked up, which is slow to make."""
    return pd.Index(names, dtype=TEXT)


def distinct_cells(column: pd.Series | Column) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct cells, or -1 if it is empty, and those cells."""
    codes, distinct = (column.array if isinstance(column, pd.Series) else column).factorize()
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


def with_index_of(given: Any, table: pd.DataFrame) -> pd.DataFrame:
    """`table` has a row for each row that the user gave. Only a pandas frame has an index to keep."""
    return table.set_axis(given.index) if isinstance(given, pd.DataFrame) else table


def vector_columns(listings: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each column of embeddings in a parsed table, as a matrix with a row of NaN where a cell is empty."""
    found = {}
    for name in listings.columns[listings.dtypes.to_numpy() == np.dtype(object)].drop("photos", errors="ignore"):
        cells, filled = listings[name].to_numpy(), listings[name].notna().to_numpy()
        found[name] = np.full((len(cells), len(cells[filled][0]) if filled.any() else 0), np.nan, np.float32)
        found[name][filled] = cells[filled].tolist()
    return found
