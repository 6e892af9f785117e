"""Columns outside the schema: numbers if nearly all their cells are numbers in one unit, vectors, or else text."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.ingest.cells import NOTHING, cells_along, fold, is_number_list, is_numeric, sample_of
from multimodal_avm.ingest.numbers import BARE, NumberCells, parse_number
from multimodal_avm.ingest.words import METRE, area_unit_in, currency_in, word_list

MAX_VECTOR = 16_384

_SHARE = 0.8
_CATEGORIES = 12
_UNIT = re.compile(rf"(?:r?[$€£] ?)?# ?(?:[^\d\s]{{0,12}}|{METRE}2|sq\.? ?(?:m|ft)\.?)")
ANSWERS = dict.fromkeys(word_list("cells.no"), 0.0) | dict.fromkeys(word_list("cells.yes"), 1.0)


def figures_if_numeric(column: pd.Series) -> tuple[NumberCells, str] | None:
    """The column's figures and the unit they carry, or None if it is text."""
    if not is_numeric(column):
        sample = sample_of(column)
        is_a_code = any(cell[0] == "0" and cell[1:].isdigit() for cell in sample)
        readable = sum(count for cell, count in Counter(sample).items() if _is_number(cell))
        if is_a_code or (len(sample) > 10 and readable < len(sample) / 2):
            return None
    figures = NumberCells.of(column)
    counts = np.bincount(figures.words.codes[figures.words.filled], minlength=len(figures.words.texts))
    wordings = figures.words.texts.tolist()
    units = [(count, words) for count, words in zip(counts[1:], wordings[1:], strict=True) if _UNIT.fullmatch(words)]
    unit = max(units)[1] if units else ""
    readable_count = counts[[words in (BARE, unit) or words in ANSWERS for words in wordings]].sum()
    # `1Fam` and `3 ROOM` beside `Duplex` are a few categories, and no measure.
    is_a_measure = not unit or currency_in(unit) or area_unit_in(unit)
    if not is_a_measure and readable_count < counts.sum() and len(set(sample)) <= _CATEGORIES:
        return None
    # One stray word in a short column is a dirty cell too.
    enough = readable_count >= _SHARE * counts.sum() or readable_count == counts.sum() - 1 > 1
    return (figures, unit) if enough else None


def read_extra(figures: NumberCells, unit: str, mark: str | None) -> np.ndarray:
    def scale(words: str) -> float:
        same = words == BARE or fold(words).replace(" ", "") == unit.replace(" ", "")
        return 1.0 if same or (not unit and _UNIT.fullmatch(words)) else np.nan

    answers = figures.by_words(lambda words: ANSWERS.get(words, np.nan))
    return np.where(np.isnan(answers), figures.read(mark) * figures.by_words(scale), answers)


def _is_number(cell: str) -> bool:
    words = BARE if cell.replace(".", "").isdigit() else parse_number(cell).words
    return bool(_UNIT.fullmatch(words)) or words in ANSWERS


def vector_length(column: pd.Series) -> int | None:
    """The length that most cells have, if they are lists of numbers."""
    cells = cells_along(column) if column.dtype.kind == "O" else []
    if all(isinstance(cell, str) and "[" not in cell for cell in cells):
        return None
    vectors = [_vector(cell) for cell in cells if not _is_empty(cell)]
    lengths = Counter(len(vector) for vector in vectors if vector is not None)
    return next((length for length, count in lengths.items() if length > 1 and 2 * count > len(vectors)), None)


def read_vectors(column: pd.Series, length: int) -> tuple[np.ndarray, np.ndarray]:
    """An array a row, or None, and the rows that hold something else than so many finite numbers."""
    vectors, unreadable = np.full(len(column), None), np.zeros(len(column), bool)
    for row, cell in enumerate(column.tolist()):
        vector = _vector(cell)
        if vector is not None and len(vector) == length and np.isfinite(vector).all():
            vectors[row] = vector
        else:
            unreadable[row] = not _is_empty(cell)
    return vectors, unreadable


def _vector(cell: Any) -> np.ndarray | None:
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        # As JSON writes it, or between spaces as numpy does.
        cell = text[1:-1].replace("null", "nan").split("," if "," in text else None)
    elif not is_number_list(cell):
        return None
    try:
        with np.errstate(over="ignore"):
            return np.array(cell, np.float32)
    except (ValueError, OverflowError):
        return None


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in NOTHING or cell.strip() == "[]"
    return len(cell) == 0 if isinstance(cell, list | tuple | np.ndarray) else pd.isna(cell) is True
