"""Writes a table in the format that its extension names. Text never becomes a spreadsheet's formula."""

import codecs
import datetime as dt
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic, naming_a_full_disk
from multimodal_avm.ingest.cells import is_number_list, text_of

FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
MAX_SHEET_ROWS = 1_048_575

_FORMULA = "[\x01- \xa0]*[-=+@＝＋－＠]"
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?"
# Where the list separator is `;`, a spreadsheet splits our lines there, whatever the quotes.
_FORMULA_WITHIN = r'([;\t\r\n][ "]*)([=@]|[-+][^ \n]*[(|!])'

Write = Callable[[pd.DataFrame], None]


def check_output(path: str | Path) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the extension must be one of {', '.join(FORMATS)}")
    if Path(path).is_dir():
        raise InputError(f"{path}: a folder is there")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    with table_writer(Path(path)) as write:
        write(frame)


@contextmanager
def table_writer(path: Path) -> Iterator[Write]:
    """Takes a table in one or more parts with the same columns. The file appears when the block succeeds."""
    check_output(path)
    writer = {".parquet": _parquet, ".xlsx": _sheet, ".json": _json, ".jsonl": _json}.get(path.suffix.lower(), _csv)
    with atomic(path) as scratch, writer(scratch, path) as write:
        yield naming_a_full_disk(path)(write)


@contextmanager
def _csv(path: Path, target: Path) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", newline="") as file:

        def add(frame: pd.DataFrame) -> None:
            headers = not file.tell() and _inert(pd.Series(frame.columns, dtype="str")).tolist()
            separator = "\t" if target.suffix.lower() == ".tsv" else ","
            _by_column(frame, _for_csv).to_csv(file, sep=separator, header=headers, index=False, lineterminator="\r\n")

        yield add
    # Excel takes a file for UTF-8 only if it starts with this mark. ASCII needs none, and some programs trip on it.
    with path.open("rb") as written:
        is_ascii = all(map(bytes.isascii, written))
    if not is_ascii:
        with path.rename(path.with_suffix(".unmarked")).open("rb") as unmarked, path.open("wb") as marked:
            marked.write(codecs.BOM_UTF8)
            shutil.copyfileobj(unmarked, marked)


@contextmanager
def _json(path: Path, target: Path) -> Iterator[Write]:
    as_lines = target.suffix.lower() == ".jsonl"
    with path.open("w", encoding="utf-8", newline="") as file:

        def add(frame: pd.DataFrame) -> None:
            if len(frame):
                options = {"force_ascii": False, "date_format": "iso", "double_precision": 15}
                text = frame.to_json(orient="records", lines=as_lines, **options)
                file.write(text if as_lines else "," * (file.tell() > 1) + text[1:-1])

        file.write("" if as_lines else "[")
        yield add
        file.write("" if as_lines else "]")


@contextmanager
def _parquet(path: Path, _: Path) -> Iterator[Write]:
    from pyarrow import Table, parquet

    writer = None
    with ExitStack() as stack:

        def add(frame: pd.DataFrame) -> None:
            nonlocal writer
            table = Table.from_pandas(_by_column(frame, _one_type), writer and writer.schema, preserve_index=False)
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, table.schema))
            writer.write_table(table)

        yield add


@contextmanager
def _sheet(path: Path, target: Path) -> Iterator[Write]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True}
    book = Workbook(path, options | {"tmpdir": path.parent})
    sheet, rows = book.add_worksheet(), 0
    sheet.freeze_panes(1, 0)

    def add(frame: pd.DataFrame) -> None:
        nonlocal rows
        if rows + len(frame) > MAX_SHEET_ROWS:
            raise InputError(f"{target}: a sheet holds at most {MAX_SHEET_ROWS:,} rows; write CSV or Parquet")
        if not rows:
            _write_row(sheet, 0, frame.columns)
        for cells in frame.itertuples(index=False):
            _write_row(sheet, rows := rows + 1, cells)

    try:
        yield add
        book.close()
    except FileCreateError as error:
        raise error.args[0] from error
    finally:
        with suppress(OSError):
            sheet.row_data_fh.close()


def _by_column(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    return pd.DataFrame({name: change(column) for name, column in frame.items()}, copy=False)


def _one_type(column: pd.Series) -> pd.Series:
    is_mixed = column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")
    return _as_written(column) if is_mixed and not isinstance(column.dropna().iloc[0], list | np.ndarray) else column


def _as_written(column: pd.Series) -> pd.Series:
    return column.astype(object).map(lambda v: str(v) if isinstance(v, float) else _text(v), "ignore").astype("str")


def _text(cell: Any) -> str | None:
    is_vector = isinstance(cell, np.ndarray) and is_number_list(cell)
    return f"[{', '.join(map(str, cell))}]" if is_vector else text_of(cell)


def _for_csv(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iufM":
        return column
    if column.dtype == object:
        return _inert(_as_written(column))
    codes, distinct = column.array.factorize()
    cells = _inert(pd.Series(distinct) if column.dtype == "str" else _as_written(pd.Series(distinct)))
    return pd.Series(np.append(cells.to_numpy(object), "")[codes], column.index, object)


def _inert(texts: pd.Series) -> pd.Series:
    live = texts.str.match(_FORMULA) & ~texts.str.fullmatch(_NUMBER)
    return texts.mask(live, "'" + texts).str.replace(_FORMULA_WITHIN, r"\1'\2", regex=True)


def _write_row(sheet: Any, row: int, cells: Iterable[Any]) -> None:
    for position, cell in enumerate(cells):
        if isinstance(cell, bool | np.bool_):
            sheet.write_boolean(row, position, bool(cell))
        elif isinstance(cell, int | float | np.number) and np.isfinite(cell):
            sheet.write_number(row, position, cell)
        elif isinstance(cell, dt.date) and cell is not pd.NaT:
            sheet.write_datetime(row, position, cell)
        elif text := _text(cell):
            # The library would write `<r>…</r>` into the sheet as markup.
            sheet.write_string(row, position, re.sub("^<r>", " <r>", text))
