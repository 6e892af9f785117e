"""Finds the table among a sheet's rows: past titles and notes above it, without empty, repeated or total rows."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.frames import TEXT
from multimodal_avm.ingest.cells import NOTHING, as_text, fold, text_of
from multimodal_avm.ingest.headers import candidates, key_of, named_in_part
from multimodal_avm.ingest.words import AREA_UNIT, CURRENCY, OTHER_DIGIT, pattern

MAX_COLUMNS = 2000
HEAD_ROWS = 50
# A line that is no ad: blank, a comment, or the fence of pasted Markdown.
NOTE = re.compile(r"\s*(?:$|#|//|```|\x1a)")

_BLANK = "^(?:[ \t\r\n\xa0\x1a]*|[-–—]|[-=_*]{3,})$"
_TOTAL = re.compile(rf"{pattern('cells.total')}\W*")
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_VALUE = re.compile(r"https?://.*|-?\d[\d.,' ]*|\d+[-/]\d+[-/]\d.*")

log = logging.getLogger(__name__)


def find_header(rows: Sequence[Sequence[Any]]) -> tuple[int, int]:
    """The header's position among a table's first rows, and how many of its names we recognise."""
    texts = [[text for cell in row[: MAX_COLUMNS + 1] if (text := (text_of(cell) or "").strip())] for row in rows]
    widths = sorted(len(row) for row in texts if row)
    if not widths:
        return 0, 0
    wide = [position for position, row in enumerate(texts) if 2 * len(row) > widths[len(widths) // 2]]
    best, most = wide[0], _recognised(texts[wide[0]])
    for position, row in enumerate(texts):
        if most >= 3 and position > best + 1:
            break
        # An ad may say `Garage` and `Piso`, under a header in a language that we lack.
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in row]
        count = 0 if any(numbers[:3]) or 4 * sum(numbers) > len(row) else _recognised(row)
        if count > most and (count > 1 or len(row) > len(texts[best]) or position < best or widths[-1] == 1):
            best, most = position, count
    return best, most


def is_an_ad(headers: list[str]) -> bool:
    """Whether what was taken for the header is the first row of a table that has none: it holds a price, or values."""
    values = {c for c in headers if _VALUE.fullmatch(c) or (re.match(r"\W*\d\d", c) and CURRENCY.search(fold(c)))}
    words = [cell for cell in headers if cell not in values]
    # Headers may be a run of numbers, or years or dates that are all written alike. An ad may say `for rent`.
    counted = set(map(str, range(len(headers) + 1)))
    kinds = len({re.sub(r"\d", "0", cell) for cell in values - counted})
    has_a_sum = any(re.fullmatch(r"\d{5,}(?:\.\d+)?", cell) for cell in values)
    return kinds + has_a_sum > max(_recognised(words), 1) + any("price" in named_in_part(cell) for cell in words)


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """The table with one distinct name a column, and only the rows that are ads."""
    if is_an_ad([text_of(header) or "" for header in table]):
        raise InputError("its first row is an ad; put a row of headers above it")
    ads = ads_of(table)
    log_passed_over(np.setdiff1d(np.arange(len(table)), ads.index, assume_unique=True) if len(ads) < len(table) else [])
    return ads.reset_index(drop=True)


def log_passed_over(rows: Collection[int]) -> None:
    if len(rows):
        named = ", ".join(str(row + 1) for row in islice(rows, 10)) + ", …" * (len(rows) > 10)
        log.info("passed over %d rows that are empty, or hold units, headers or totals: %s", len(rows), named)


def ads_of(table: pd.DataFrame) -> pd.DataFrame:
    """The same, indexed by each row's position in the table."""
    return next(tidy_pieces([table.set_axis(range(table.shape[1]), axis=1).reset_index(drop=True)], table.columns))


def tidy_pieces(pieces: Iterable[pd.DataFrame], columns: Collection[Any]) -> Iterator[pd.DataFrame]:
    """The same for a table in pieces, whose columns are numbered. They may be gone through several times."""
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} columns")
    written = [" ".join((text_of(header) or "").replace("\ufeff", "").split()) for header in columns]

    headers, ads = _ads(pieces, written)
    names = _names(headers, lambda: _ads(pieces, written)[1])
    return (piece.take(list(names), axis=1).set_axis(list(names.values()), axis=1) for piece in ads)


def _ads(pieces: Iterable[pd.DataFrame], headers: list[str]) -> tuple[list[str], Iterator[pd.DataFrame]]:
    """The headers with their units, and the pieces without the rows that are no ads."""
    rest = (_filled(piece, headers) for piece in pieces)
    first, named = next(rest), headers
    while len(first) < 2 and (more := next(rest, None)) is not None:
        first = pd.concat([first, more])
    if len(first) < 2:
        return headers, iter([first])
    if _is_units(units := _texts(first, 0, headers), _texts(first, 1, headers)):
        named = [_with_unit(header, unit) for header, unit in zip(headers, units, strict=True)]
        first = first.iloc[1:]

    def without_total(last: pd.DataFrame) -> Iterator[pd.DataFrame]:
        for piece in filter(len, rest):
            yield last
            last = piece
        yield last.iloc[:-1] if _is_total(_texts(last, -1, headers), pieces, named) else last

    return named, without_total(first)


def _filled(table: pd.DataFrame, headers: list[str]) -> pd.DataFrame:
    """Without empty rows and repeated headers."""
    kept = ~_rows_that(table, lambda _, cells: pc.match_substring_regex(cells, _BLANK))
    if len(headers) > 1:
        kept &= ~_rows_that(table, lambda n, cells: pc.equal(pc.utf8_trim_whitespace(cells), _repeated(headers[n])))
    return table if kept.all() else table[kept]


def _recognised(row: list[str]) -> int:
    return len({next(iter(found)) for cell in row if (found := candidates(cell))})


def _repeated(header: str) -> str:
    return "" if header == schema.REJECTED else header


def _rows_that(table: pd.DataFrame, test: Any) -> np.ndarray:
    """Rows whose every cell passes. The first column rules out nearly all, so the rest cost little."""
    rows = np.arange(len(table))
    for position in np.argsort([kind != TEXT for kind in table.dtypes], kind="stable").tolist():
        column = table[position] if len(rows) == len(table) else table[position].iloc[rows]
        rows = rows[np.asarray(test(position, pa.array(as_text(column).array).fill_null("")))]
        if not len(rows):
            break
    return np.bincount(rows, minlength=len(table)) > 0


def _texts(table: pd.DataFrame, row: int, headers: list[str]) -> list[str]:
    cells = zip(table.iloc[row], headers, strict=True)
    return ["" if header == schema.REJECTED else (text_of(cell) or "").strip() for cell, header in cells]


def _is_units(row: list[str], next_row: list[str]) -> bool:
    if any(re.search(OTHER_DIGIT, fold(cell)) and not _is_unit(cell) for cell in row):
        return False
    # A second header, in another language: several names above numbers, or the area's among them.
    labels = {cell for cell, below in zip(row, next_row, strict=True) if _NUMBER.fullmatch(below)} - NOTHING
    if len(labels) > 3 or (len(labels) > 1 and any("area_m2" in named_in_part(cell) for cell in labels)):
        return True
    said = [fold(cell) for cell, below in zip(row, next_row, strict=True) if cell and cell != below]
    others = [cell for cell in said if not _is_unit(cell)]
    if len(said) > 1 and all(re.fullmatch(r"[(\[]\D*[)\]]", cell) for cell in others):
        return True
    return len(others) < len(said) and not any(len(cell) > 10 for cell in others)


def _is_unit(cell: str) -> bool:
    bare = fold(cell).strip("()[].")
    return bool(AREA_UNIT.fullmatch(bare) or (CURRENCY.match(bare) and not re.search(OTHER_DIGIT, bare)))


def _with_unit(header: str, unit: str) -> str:
    takes_one = candidates(header).keys() & {"area_m2", "lot_m2", "price"}
    return f"{header} ({unit.strip('()[]')})" if takes_one and _is_unit(unit) else header


def _is_total(row: list[str], pieces: Iterable[pd.DataFrame], headers: list[str]) -> bool:
    at, label = next(((at, cell) for at, cell in enumerate(row) if cell), (0, ""))
    # A renovation can be `total`, and a condition `average`.
    is_a_value = candidates(headers[at]).keys() & {"renovation", "condition"}
    is_a_label = bool(_TOTAL.fullmatch(fold(label))) and not is_a_value
    return is_a_label and sum((piece[at] == label).sum() for piece in pieces) <= 1


def _names(headers: list[str], ads: Callable[[], Iterator[pd.DataFrame]]) -> dict[int, str]:
    """A name for the position of each column that does not merely repeat another."""
    names: dict[int, str] = {}
    firsts: dict[str, int] = {}
    seen: Counter[str] = Counter()
    for position, header in enumerate(headers):
        first = firsts.setdefault(key_of(header) if 0 in candidates(header).values() else header, position)
        if header and first != position and all(as_text(p[position]).equals(as_text(p[first])) for p in ads()):
            continue
        if first != position and 0 in candidates(header).values():
            raise InputError(f"columns {first + 1} and {position + 1} are both {header!r}, and differ; rename one")
        seen[header] += 1
        names[position] = f"Unnamed: {position}" if not header else header + f" ({seen[header]})" * (seen[header] > 1)
    return names
