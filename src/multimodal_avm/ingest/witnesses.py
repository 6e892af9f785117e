"""The few rows of a large table that decide how all of it is read.

One `12,5` settles a column's decimal mark, and one `31/01/2024` its order of day and month. Parsed beside the first row
that shows each such thing, any piece of the table is read as it is in the whole.
"""

import re
from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.ingest.cells import Cells
from multimodal_avm.ingest.columns import Conventions
from multimodal_avm.ingest.dates import read_date
from multimodal_avm.ingest.extras import figures_if_numeric
from multimodal_avm.ingest.numbers import Figures
from multimodal_avm.ingest.units import area_unit_in

SAMPLE_ROWS = 5000
CELLS_A_COLUMN = 25

Signs = Iterator[tuple[Hashable, int]]
"""Each thing that a column shows, with the first row to show it."""


def sample_rows(pieces: Iterable[pd.DataFrame], total: int) -> pd.DataFrame:
    """For what goes by the majority: rows from all along, and some for each column, however sparse it is."""
    parts = []
    wanted: dict[Hashable, int] = {}
    for piece in pieces:
        chosen = pd.util.hash_array(piece.index.to_numpy()) % (total // SAMPLE_ROWS + 1) == 0
        for header, column in piece.items():
            if wanted.setdefault(header, CELLS_A_COLUMN):
                rows = np.flatnonzero(column.notna())[: wanted[header]]
                chosen[rows], wanted[header] = True, wanted[header] - len(rows)
        parts.append(piece[chosen])
    return pd.concat(parts)


def witness_rows(
    pieces: Iterable[pd.DataFrame], sample: pd.DataFrame, columns: dict[str, str], known: Conventions
) -> pd.DataFrame:
    """`columns` says what each header is."""

    def is_numeric(header: str, name: str) -> bool:
        if name in schema.COLUMNS or name in known.columns.values() or name in known.numeric:
            return name in schema.NUMBERS or name in known.numeric or f"{name}_count" in known.numeric
        return figures_if_numeric(sample[header]) is not None

    seen: dict[str, set[Hashable]] = {h: set() for h, name in columns.items() if name == "date" or is_numeric(h, name)}
    parts = []
    for piece in pieces:
        rows = set()
        for header, shown in seen.items():
            column, name = piece[header].reset_index(drop=True), columns[header]
            for sign, row in _date_signs(column) if name == "date" else _number_signs(column, name, shown):
                if sign not in shown:
                    shown.add(sign)
                    rows.add(row)
        parts.append(piece.take(sorted(rows)))
    return pd.concat(parts)


def _date_signs(column: pd.Series) -> Signs:
    if column.dtype.kind == "M":
        return
    cells = Cells.of(column)
    texts = cells.texts[~cells.texts.str.match("[0-9]{4}")]
    firsts: dict[Hashable, int] = {}
    for code, text in zip(texts.index.tolist(), texts.tolist(), strict=True):
        day, month = read_date(text)
        firsts.setdefault((day is None, month is None, day == month, bool(re.match(r"\d+\.", text))), code)
    yield from ((sign, int((cells.codes == code).argmax())) for sign, code in firsts.items())


def _number_signs(column: pd.Series, name: str, shown: set[Hashable]) -> Signs:
    figures = Figures.of(column)
    for sign, rows in {"filled": figures.words.filled, "large": figures.numbers >= 1000, **figures.unsure}.items():
        if rows.any():
            yield sign, int(rows.argmax())
    for mark in figures.proven:
        if ("proves", mark) not in shown:
            yield ("proves", mark), _first_proof(column, mark)
    if name in ("area_m2", "lot_m2"):
        units = figures.by_words(lambda words: area_unit_in(words) or "", "")
        yield from ((("unit", unit), row) for unit, row in zip(*np.unique(units, return_index=True), strict=True))
        # Whether a home could be that large, or that small, tells an area's mark.
        for mark, unsure in figures.unsure.items():
            rows = np.flatnonzero(unsure)
            sizes = pd.Series(np.floor(figures.numbers[rows]) + np.ceil(figures.numbers[rows]), rows)
            for row, size in sizes[~pd.DataFrame({"size": sizes, "unit": units[rows]}).duplicated()].items():
                yield (mark, units[row], size), row


def _first_proof(column: pd.Series, mark: str) -> int:
    start, stop = 0, len(column)
    while stop - start > 1:
        middle = (start + stop) // 2
        is_in_first_half = mark in Figures.of(column.iloc[start:middle].reset_index(drop=True)).proven
        start, stop = (start, middle) if is_in_first_half else (middle, stop)
    return start
