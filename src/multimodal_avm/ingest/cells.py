"""A column as its distinct cells, so that each spelling is read once however many rows hold it."""

import datetime as dt
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_avm.frames import picked, text_column
from multimodal_avm.ingest.words import unaccented, word_list

URL = re.compile(r"https?://", re.IGNORECASE)
_NOTHING = (
    *word_list("cells.nothing"),
    *("", "-", "--", "---", "–", "—", "?", ".", "nan", "nat", "null", "<na>", "\\n"),
    *("#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"),
)
NOTHING = frozenset(spell(word) for word in _NOTHING for spell in (str.lower, str.upper, str.title, str.capitalize))
_SAMPLE = 100
_PERSONAL = re.compile(r"\S+@\S+|\d(?:[ -]?\d){8,}")


@dataclass
class Cells:
    texts: pd.Series
    """The distinct cells that say something, trimmed."""
    codes: np.ndarray
    """For each row, its position in `texts`, or -1."""

    @classmethod
    def of(cls, column: pd.Series, nothing: frozenset[str] = NOTHING) -> "Cells":
        codes, distinct = as_text(column).array.factorize()
        texts = pc.utf8_trim_whitespace(pa.array(distinct))
        said = ~np.asarray(is_among(texts, nothing))
        if not said.all():
            codes, texts = np.append(np.where(said, said.cumsum() - 1, -1), -1)[codes], texts.filter(said)
        return cls(text_column(texts), codes)

    @property
    def filled(self) -> np.ndarray:
        return self.codes >= 0

    def spread(self, values: Any, empty: Any = np.nan) -> np.ndarray:
        """One value a distinct cell -> one a row."""
        return np.append(values, empty)[self.codes]

    def map(self, read: Callable[[str], str | None]) -> pd.Series:
        return pd.Series(picked([read(text) for text in self.texts.tolist()], self.codes))


def sole[T](items: Collection[T]) -> T | None:
    """What they agree on: the item, if there is just one."""
    return next(iter(items)) if len(items) == 1 else None


def is_among(texts: pa.Array, words: frozenset[str]) -> pa.Array:
    return pc.is_in(texts, _as_arrow(words))


@cache
def _as_arrow(words: frozenset[str]) -> pa.Array:
    return pa.array(words, pa.large_string())


def cells_along(column: pd.Series) -> list[Any]:
    """Some of the cells that are not missing, from all along the column."""
    cells = column.array.take(np.arange(0, len(column), len(column) // _SAMPLE + 1))
    if cells.isna().any():
        filled = np.flatnonzero(column.array.isna() == 0)
        cells = column.array.take(filled[:: len(filled) // _SAMPLE + 1])
    return np.asarray(cells).tolist() if column.dtype == "str" else cells.tolist()


def sample_of(column: pd.Series) -> list[str]:
    """Those of them that say something, as text."""
    texts = cells_along(column) if column.dtype == "str" else map(text_of, cells_along(column))
    return [text for text in map(str.strip, filter(None, texts)) if text not in NOTHING]


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def is_number_list(cell: Any) -> bool:
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return cell.ndim == 1 and len(cell) > 0 and cell.dtype.kind in "iuf"
    kinds = set(map(type, cell)) - {type(None)} if isinstance(cell, list | tuple | np.ndarray) else set()
    return bool(kinds) and all(issubclass(kind, Real) and kind is not bool for kind in kinds)


def as_text(column: pd.Series) -> pd.Series:
    if column.dtype == "str":
        return column
    if is_numeric(column) or column.dtype.kind in "bM":
        codes, distinct = pd.factorize(column)
        return pd.Series(picked([text_of(value) for value in distinct], codes))
    return text_column([text_of(value) for value in column.tolist()])


def text_of(value: Any) -> str | None:
    """A typed value as a cell that reads back as the same value."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        return text_of(next((value[key] for key in ("url", "path", "src") if key in value), list(value.values())))
    if pd.isna(value):
        return None
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, Real) and not isinstance(value, int) and math.isfinite(value) and value == math.floor(value):
        return str(math.floor(value))
    # Three decimals would look like a group of thousands.
    return re.sub(r"^-?\d{1,3}\.\d{3}$", r"\g<0>0", str(value))


def fold(text: str) -> str:
    """Lower case, without accents or compatibility forms: `Étage`, `m²` -> `etage`, `m2`."""
    return unaccented(text).casefold()


def quoted(cell: Any) -> str:
    """A cell for a message: short, on one line, and with nothing that could be a contact."""
    text = _PERSONAL.sub("…", " ".join(str(text_of(cell))[:200].split()))
    return repr(text if len(text) <= 24 else text[:23] + "…")
