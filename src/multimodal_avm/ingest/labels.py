"""Columns that stay text: ids, prose, places, worded facts and photos."""

import ast
import os
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_avm import schema
from multimodal_avm.frames import text_column
from multimodal_avm.ingest.cells import NOTHING, Cells, as_text, is_among
from multimodal_avm.ingest.words import word_list
from multimodal_avm.reasons import briefly, unpacked

URL = re.compile(r"https?://", re.IGNORECASE)
MAX_PHOTOS_CELL = 200_000

_UNTIDY = re.compile(r"[^ -~]|  ")
_SPLIT_POSTCODE = re.compile(r"^(\d{1,3})[ .,](\d{3})$|^(\d{3}) (\d\d)$", re.ASCII)
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0+$", re.ASCII)
_NONE_IS_A_VALUE = frozenset(word for word in NOTHING if word.lower() not in word_list("cells.none"))
_BETWEEN_PHOTOS = re.compile(r"\s*[|\n]\s*|[,; ]+(?=https?://)|(?<=\.jpg|\.png|jpeg|webp)\s*[,;]\s*", re.IGNORECASE)


def read_labels(name: str, column: pd.Series) -> pd.Series:
    if name in schema.PROSE or name in ("listing_id", "url"):
        texts = pc.utf8_trim_whitespace(pa.array(as_text(column).array))
        if name == "listing_id":
            # Our own CSV files put an apostrophe before what a spreadsheet would run.
            texts, nothing = pc.replace_substring_regex(texts, r"^'([-=+@])", r"\1"), frozenset({""})
        else:
            texts, nothing = pc.replace_substring(pc.replace_substring(texts, "\xa0", " "), "\0", ""), NOTHING
        return text_column(pc.if_else(is_among(texts, nothing), None, texts))
    cells = Cells.of(column, _NONE_IS_A_VALUE if name in schema.WORDED_FACTS else NOTHING)
    return cells.map(lambda text: _label(name, text))


def _label(name: str, text: str) -> str:
    if _UNTIDY.search(text):
        text = unicodedata.normalize("NFC", " ".join(text.replace("\0", " ").split()))
    if name == "postcode":
        text = _SPLIT_POSTCODE.sub(r"\1\2\3\4", text.upper())
    if name in ("postcode", "building_id") or name in schema.YES_OR_NO:
        text = _WHOLE_NUMBER.sub(r"\1", text)
    return text.lower() if name in schema.YES_OR_NO and text.lower() in ("true", "false") else text


def read_photo_lists(column: pd.Series, folder: Path) -> pd.Series:
    """A list a row of absolute paths, and of URLs as they are."""
    base = str(folder.absolute())
    cells = Cells.of(column)
    lists = [[p if URL.match(p) else _absolute(p, base) for p in _split(text)] for text in cells.texts.tolist()] + [[]]
    return pd.Series([list(lists[code]) for code in cells.codes.tolist()], dtype=object)


def ids_from_rows(listings: pd.DataFrame) -> pd.Series:
    """An id made of what the row says: the same in any file, at any position and at any price."""
    total = np.zeros(len(listings), np.uint64)
    for name in listings.columns.difference([schema.DOUBTS, "listing_id", "price", "deal", "currency"]):
        column = listings[name]
        if name in schema.PROSE:
            column = column.str.replace(r"[0-9 .,]+", "", regex=True)
        elif name == "photos":
            column = as_text(column).str.replace(r"[^|]*/", "", regex=True).replace("", None)
        elif name == schema.REJECTED and (column != "").any():
            column = column.map(lambda cell: briefly(unpacked(cell)))  # Ids must not depend on how reasons are packed.
        elif column.dtype == object:
            column = column.map(lambda vector: vector.tobytes().hex(), "ignore")
        salt = pd.util.hash_array(np.array([name.lower()], object)) | np.uint64(1)
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy() * salt
        total += np.where(column.notna(), hashes, np.uint64(0))
    digits = np.frombuffer(total.astype(">u8").tobytes().hex().encode(), "S16")
    return "ad-" + pd.Series(digits.astype("U16"), index=listings.index, dtype="str")


def _split(cell: str) -> list[str]:
    if cell.startswith("[") and len(cell) < MAX_PHOTOS_CELL:
        try:
            return [str(path).replace("\\/", "/") for path in ast.literal_eval(cell.replace("\\/", "/")) if path]
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            pass  # A file's name may start with a bracket.
    return [path for path in _BETWEEN_PHOTOS.split(cell) if path]


def _absolute(path: str, base: str) -> str:
    # Path objects cost ten times as much, and there may be millions.
    return os.path.normpath(os.path.join(base, path.replace("\\", "/").replace("\0", "")))  # noqa: PTH118
