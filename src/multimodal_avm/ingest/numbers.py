"""Numbers as people write them. `1.200` alone could be two numbers, so the rest of its column and file decides."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_avm.frames import text_column
from multimodal_avm.ingest.cells import Cells, as_text, fold, is_numeric, sole
from multimodal_avm.ingest.words import OTHER_DIGIT

MAX_CELL = 200
BARE = "#"
OTHER_MARK = {".": ",", ",": "."}

_ONLY_BARE = text_column([BARE])
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w.,])-)?(?:"
    r"(?P<grouped>[1-9]\d{0,2}(?P<gap>[.,' ])\d{3}(?:(?P=gap)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})"
    r"(?:(?!(?P=gap))(?P<mark>[.,])(?P<part>\d+))?(?!\d|e[+-]?\d)"
    r"|(?P<plain>(?:\d+(?:[.,]\d+)?|(?<![\w.,])[.,]\d+)(?:e[+-]?\d{1,3})?))"
)
_PLAIN = r"-?[0-9]{1,15}(?:[.,][0-9]{1,30})?"
_LOOSE = re.compile(rf"# ?[km]\b|#.*{OTHER_DIGIT}")
_SPELLINGS = str.maketrans({"−": "-", "–": "-", "’": "'", "½": ".5", "#": "№", "٬": ",", "،": ",", "٫": "."})
# Arabic, Persian, Devanagari, Bengali and Thai digits, by where their zero is in Unicode.
_SPELLINGS |= {zero + digit: str(digit) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for digit in range(10)}


class ParsedNumber(NamedTuple):
    number: float
    """The first number in the cell, with an unsure mark taken as decimal. NaN if there is none."""
    words: str
    """The folded cell, with `#` in the number's place."""
    proves: str = ""
    """The decimal mark that this spelling proves."""
    unsure: str = ""
    """The mark, if it could be either decimal or grouping."""


def parse_number(cell: str) -> ParsedNumber:
    if len(cell) > MAX_CELL:
        return ParsedNumber(np.nan, "")
    text = " ".join(fold(cell.replace(" ½", "½").translate(_SPELLINGS)).split())
    found = _NUMBER.search(text)
    if not found:
        return ParsedNumber(np.nan, text)
    words = f"{text[: found.start()]}{BARE}{text[found.end() :]}"
    sign = -1 if found["minus"] else 1
    if words in ("(#)", "#-"):  # As accountants write negatives.
        sign, words = -1, BARE
    if plain := found["plain"]:
        mark = next((mark for mark in ".," if mark in plain), "")
        return ParsedNumber(sign * float(plain.replace(",", ".")), words, mark)
    digits, gap = re.sub(r"\D", "", found["grouped"]), found["gap"] or ","
    if gap in OTHER_MARK and not found["mark"] and found["grouped"].count(gap) == 1:
        return ParsedNumber(sign * int(digits) / 1000, words, unsure=gap)
    return ParsedNumber(sign * float(f"{digits}.{found['part'] or 0}"), words, found["mark"] or OTHER_MARK.get(gap, ""))


@dataclass
class NumberCells:
    """A column's figures, row by row."""

    numbers: np.ndarray
    words: Cells
    unsure: dict[str, np.ndarray]
    """Mark -> the rows in which it could be either decimal or grouping."""
    proven: set[str]

    @classmethod
    def of(cls, column: pd.Series) -> "NumberCells":
        if is_numeric(column):
            return cls._bare(column.to_numpy(float, na_value=np.nan), {}, set())
        column = as_text(column)
        with suppress(pa.ArrowInvalid):
            if len(column) > 1000:  # A cast that fails takes as long as one that works.
                _read_plain(column.iloc[:100])
            return cls._bare(*_read_plain(column))
        return cls._spelled(Cells.of(column))

    @classmethod
    def _bare(cls, numbers: np.ndarray, unsure: dict[str, np.ndarray], proven: set[str]) -> "NumberCells":
        words = Cells(_ONLY_BARE, -np.isnan(numbers).view(np.int8))
        return cls(np.where(np.isinf(numbers), np.nan, numbers), words, unsure, proven)

    @classmethod
    def _spelled(cls, cells: Cells) -> "NumberCells":
        plain = cells.texts.str.fullmatch(_PLAIN).to_numpy()
        others = [parse_number(text) for text in cells.texts[~plain].tolist()]
        numbers = np.empty(len(plain))
        numbers[plain], plain_unsure, proven = _read_plain(cells.texts[plain])
        numbers[~plain] = [figure.number for figure in others]
        numbers[np.isinf(numbers)] = np.nan
        wordings = {BARE: 0}
        wording, marks = np.zeros(len(plain), int), np.full(len(plain), "")
        wording[~plain] = [wordings.setdefault(figure.words, len(wordings)) for figure in others]
        marks[~plain] = [figure.unsure for figure in others]
        for mark, rows in plain_unsure.items():
            marks[np.flatnonzero(plain)[rows]] = mark
        # `1.2M` is written so in countries of either mark, and a number in a sentence proves nothing.
        proven |= {figure.proves for figure in others if figure.proves and not _LOOSE.search(figure.words)}
        unsure = {mark: cells.spread(marks == mark, False) for mark in ".," if (marks == mark).any()}
        words = Cells(text_column(list(wordings)), cells.spread(wording, -1))
        return cls(cells.spread(numbers), words, unsure, proven)

    @property
    def has_thousands(self) -> bool:
        return bool((self.numbers >= 1000).any())

    def by_words(self, read: Callable[[str], Any], empty: Any = np.nan) -> np.ndarray:
        """For each row, what `read` makes of the words round its number."""
        return self.words.spread([read(words) for words in self.words.texts.tolist()], empty)

    def read(self, decimal: str | None) -> np.ndarray:
        """The numbers, with every unsure mark but `decimal` taken as grouping."""
        numbers = self.numbers.copy()
        for mark, rows in self.unsure.items():
            if mark != decimal:
                numbers[rows] = np.round(numbers[rows] * 1000)
        return numbers


def _read_plain(column: pd.Series) -> tuple[np.ndarray, dict[str, np.ndarray], set[str]]:
    """`parse_number` for a whole column of bare numbers at once. Any other cell raises ArrowInvalid."""
    texts = pa.chunked_array(pa.array(column.array))
    # Looking at all the bytes together is many times quicker than looking cell by cell.
    content = b"".join(chunk.buffers()[2] or b"" for chunk in texts.chunks)
    marks = [mark for mark in ".," if mark.encode() in content]
    pointed = pc.replace_substring(texts, ",", ".") if "," in marks else texts
    numbers = pc.cast(pointed, pa.float64()).to_numpy()
    unsure: dict[str, np.ndarray] = {}
    proven: set[str] = set()
    for mark in marks:
        at = pc.find_substring(texts, mark).fill_null(-1).to_numpy()
        size = np.abs(numbers)
        rows = (at > 0) & (pc.binary_length(texts).fill_null(0).to_numpy() == at + 4) & (size >= 1) & (size < 1000)
        if rows.any() and (b"e" in content or b"E" in content):
            rows &= ~pc.match_substring(texts, "e", ignore_case=True).fill_null(False).to_numpy()
        unsure |= {mark: rows} if rows.any() else {}
        proven |= {mark} if (~rows & (at >= 0)).any() else set()
    return numbers, unsure, proven


@dataclass
class MarkEvidence:
    """What a column of numbers has shown, in all its pieces so far."""

    proven: set[str] = field(default_factory=set)
    unsure: set[str] = field(default_factory=set)
    has_thousands: bool = False

    def add(self, figures: NumberCells) -> None:
        self.proven |= figures.proven
        self.unsure |= figures.unsure.keys()
        self.has_thousands = self.has_thousands or figures.has_thousands


def settle_marks(
    columns: Mapping[str, NumberCells | MarkEvidence], given: str | None, known: dict[str, str] | None
) -> dict[str, str | None]:
    """Each column's decimal mark: by its own cells, the config, the rest of the file, then what training saw."""
    shown = {name: mark for name, figures in columns.items() if (mark := sole(figures.proven))}
    if known is not None:
        shown.pop("price", None)  # A price must not change how the rest of a scored ad is read.
    elif "price" in columns and (grouping := sole(columns["price"].unsure)):
        shown.setdefault("price", OTHER_MARK[grouping])  # Money has no third decimal.
    learned = known or {}
    # Neighbouring columns overrule training only by showing that this file is written another way.
    changed = _agreed({name: mark for name, mark in shown.items() if learned.get(name, mark) != mark})
    return {
        name: sole(figures.proven)
        or given
        or changed
        or learned.get(name)
        or _agreed(shown)
        or _agreed(learned)
        # A column that writes 1500 does not write 12.500 for 12500.
        or (sole(figures.unsure) if figures.has_thousands and not figures.proven else None)
        for name, figures in columns.items()
    }


def _agreed(marks: dict[str, str]) -> str | None:
    # Coordinates often keep their point in a file of decimal commas, so they speak last.
    return sole({mark for name, mark in marks.items() if name not in ("lat", "lon")} or set(marks.values()))
