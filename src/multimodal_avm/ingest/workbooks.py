"""Spreadsheets, as a table."""

import zipfile
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from multimodal_avm.errors import InputError
from multimodal_avm.ingest.blocks import NoAdsError
from multimodal_avm.ingest.layout import HEAD_ROWS, find_header

MAX_UNPACKED = 4 * 2**30


def read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                    raise InputError(f"it unpacks to more than {MAX_UNPACKED >> 30} GB")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"`read.sheet` is {sheet!r}, but its sheets are {book.sheet_names}")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in ([sheet] if sheet else book.sheet_names)
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"not a workbook that can be read: {error}") from error
    found = {name: find_header(rows[:HEAD_ROWS]) for name, rows in sheets.items() if rows}
    if not found:
        raise NoAdsError("it is empty")
    most = max(recognised for _, recognised in found.values())
    best = [name for name, (_, recognised) in found.items() if recognised == most]
    if len(best) > 1:
        raise InputError(f"the sheets {best} could each hold the ads; set `read.sheet` to one in a config file")
    headers, *rows = sheets[best[0]][found[best[0]][0] :]
    table = pd.DataFrame(rows, columns=range(len(headers)), dtype=object)
    return table.mask(table == "").set_axis(headers, axis=1)
