"""Opens a file of any format as a table of cells, not yet parsed: whole, or piece by piece."""

import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.delimited import NoAdsError, read_delimited, utf8_blocks
from multimodal_avm.ingest.layout import HEAD_ROWS, find_header, tidy
from multimodal_avm.ingest.records import read_json, read_json_lines, read_kyero

MAX_BYTES = 8 * 2**30
MAX_UNPACKED = 4 * 2**30
PARQUET_ROWS = 50_000
STANDARD_INPUT = Path("-")
PAGES, LISTINGS = "pages.sqlite", "listings.csv"  # in a scrape's folder

_TEXT = dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited)
_TEXT |= {".json": read_json, ".geojson": read_json, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_READ_WHOLE = (*_WORKBOOKS, ".json", ".geojson", ".xml")
EXTENSIONS = (*_TEXT, *_WORKBOOKS, ".parquet", ".xml")


def scraped_ads(folder: Path) -> Path | None:
    """The table of ads, if this is a folder that `mavm scrape` wrote."""
    return folder / LISTINGS if (folder / PAGES).is_file() else None


def read_table(path: Path, config: ReadConfig) -> pd.DataFrame:
    with naming(path):
        _check_size(path)
        return whole_table(list(raw_pieces(path, config)))


def whole_table(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    if not pieces or (table := tidy(joined(pieces))).empty:
        raise NoAdsError("it holds no ads")
    return table


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name to whatever goes wrong in reading it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{name_of(path)}: {error.strerror or error}") from error
    except InputError as error:
        raise type(error)(f"{name_of(path)}: {error}") from error


def raw_pieces(path: Path, config: ReadConfig) -> Iterator[pd.DataFrame]:
    """The rows as they are in the file. A piece may lack the last columns of another."""
    suffix = path.suffix.lower()
    if path == STANDARD_INPUT:
        yield from read_json_lines(utf8_blocks(sys.stdin.buffer, config.encoding))
        return
    if path.is_dir():
        raise InputError("a folder, not a file of ads")
    if not path.stat().st_size and path.is_file() and suffix in EXTENSIONS:
        raise NoAdsError("it is empty")
    if suffix in _READ_WHOLE:
        _check_size(path)
    if suffix in _TEXT:
        with path.open("rb") as file:
            yield from _TEXT[suffix](utf8_blocks(file, config.encoding))
    elif suffix == ".parquet":
        yield from _read_parquet(path)
    elif suffix in _WORKBOOKS:
        yield _read_workbook(path, config.sheet)
    elif suffix == ".xml":
        yield read_kyero(path)
    else:
        raise InputError(f"the extension must be one of {', '.join(EXTENSIONS)}")


def joined(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    if len(pieces) == 1:
        return pieces[0]
    headers = max((piece.columns for piece in pieces), key=len)
    return pd.concat([widened(piece, len(headers)) for piece in pieces], ignore_index=True).set_axis(headers, axis=1)


def widened(piece: pd.DataFrame, width: int) -> pd.DataFrame:
    """With columns by position, as headers can repeat, and empty ones up to this width."""
    piece = piece.set_axis(range(piece.shape[1]), axis=1)
    for position in range(piece.shape[1], width):
        piece[position] = pd.Series(None, piece.index, "str")
    return piece


def from_arrow(table: pa.Table) -> pd.DataFrame:
    table = table.flatten()
    columns = [at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    for at, kind in enumerate(table.schema.types):
        if pa.types.is_nested(kind) and "string_view" in str(kind):  # polars' lists of text, which pandas can't take
            table = table.set_column(at, table.column_names[at], pa.array(table[at].to_pylist()))
    return table.select(columns).to_pandas(ignore_metadata=True, integer_object_nulls=True)


def _check_size(path: Path) -> None:
    if path != STANDARD_INPUT and path.stat().st_size > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES >> 30} GB; split it")


def _read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(PARQUET_ROWS):
                yield from_arrow(pa.Table.from_batches([batch]))
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"not a Parquet file that can be read: {error}") from error


def _read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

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
