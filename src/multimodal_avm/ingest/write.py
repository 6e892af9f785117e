"""Writes a table in the format that its extension names. Text never becomes a spreadsheet's formula."""

import datetime as dt
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.ingest.cells import text_of

FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
MAX_SHEET_ROWS = 1_048_575

_FORMULA = "[\x01- \xa0]*[-=+@＝＋－＠]"
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?"
# Where the list separator is `;`, a spreadsheet splits our lines there, whatever the quotes.
_FORMULA_WITHIN = r'([;\t\r\n][ "]*)([=@]|[-+][^ \n]*[(|!])'


def check_output(path: str | Path) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the extension must be one of {', '.join(FORMATS)}")
    if Path(path).is_dir():
        raise InputError(f"{path}: a folder is there")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    check_output(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx" and len(frame) > MAX_SHEET_ROWS:
        raise InputError(f"{path}: a sheet holds at most {MAX_SHEET_ROWS:,} rows; write CSV or Parquet")
    frame = frame.copy(deep=False)
    frame.attrs = {}
    with atomic(Path(path)) as scratch:
        if suffix == ".parquet":
            _by_column(frame, _one_type).to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            _write_sheet(frame, scratch)
        elif suffix in (".json", ".jsonl"):
            options = {"force_ascii": False, "date_format": "iso", "double_precision": 15}
            frame.to_json(scratch, orient="records", lines=suffix == ".jsonl", **options)
        else:
            headers = _inert(pd.Series(frame.columns, dtype="str")).tolist()
            separator = "\t" if suffix == ".tsv" else ","
            _by_column(frame, _for_csv).to_csv(
                scratch, sep=separator, header=headers, index=False, lineterminator="\r\n"
            )


def _by_column(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    return pd.DataFrame({name: change(column) for name, column in frame.items()}, copy=False)


def _one_type(column: pd.Series) -> pd.Series:
    is_mixed = column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")
    return _as_written(column) if is_mixed and not isinstance(column.dropna().iloc[0], list) else column


def _as_written(column: pd.Series) -> pd.Series:
    return column.astype(object).map(lambda v: str(v) if isinstance(v, float) else text_of(v), "ignore").astype("str")


def _for_csv(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iufM":
        return column
    return _inert(column if column.dtype == "str" else _as_written(column))


def _inert(texts: pd.Series) -> pd.Series:
    live = texts.str.match(_FORMULA) & ~texts.str.fullmatch(_NUMBER)
    return texts.mask(live, "'" + texts).str.replace(_FORMULA_WITHIN, r"\1'\2", regex=True)


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True}
    with Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate([frame.columns, *frame.itertuples(index=False)]):
            for position, cell in enumerate(cells):
                if isinstance(cell, bool | np.bool_):
                    sheet.write_boolean(row, position, bool(cell))
                elif isinstance(cell, int | float | np.number) and np.isfinite(cell):
                    sheet.write_number(row, position, cell)
                elif isinstance(cell, dt.date) and cell is not pd.NaT:
                    sheet.write_datetime(row, position, cell)
                elif text := text_of(cell):
                    # The library would write `<r>…</r>` into the sheet as markup.
                    sheet.write_string(row, position, re.sub("^<r>", " <r>", text))
