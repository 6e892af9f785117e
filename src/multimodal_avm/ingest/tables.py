"""Opens a file of any format as a table of cells, not yet parsed: whole, or piece by piece."""

import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.delimited import NoAdsError, read_delimited, utf8_blocks
from multimodal_avm.ingest.layout import HEAD_ROWS, find_header, tidy
from multimodal_avm.ingest.records import MAX_DEPTH, read_json, read_json_lines, read_kyero

MAX_BYTES = 8 * 2**30
MAX_UNPACKED = 4 * 2**30
# Tables shrink some tens of times. Past this size, a file that grows more than that is refused, and so refused early.
ANY_GROWTH, MAX_GROWTH = 256 * 2**20, 100
PARQUET_ROWS = 50_000
STANDARD_INPUT = Path("-")
PAGES, LISTINGS = "pages.sqlite", "listings.csv"  # in a scrape's folder

_TEXT = dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited)
_TEXT |= {".json": read_json, ".geojson": read_json, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_READ_WHOLE = (*_WORKBOOKS, ".json", ".geojson", ".xml")
EXTENSIONS = (*_TEXT, *_WORKBOOKS, ".parquet", ".xml")
_CODECS = {".gz": "gzip", ".zst": "zstd"}


def scraped_ads(folder: Path) -> Path | None:
    """The table of ads, if this is a folder that `mavm scrape` wrote."""
    return folder / LISTINGS if (folder / PAGES).is_file() else None


def format_of(path: PurePath) -> str:
    """The extension that says how to read it: `.csv` for `ads.csv.gz` too."""
    return (path.with_suffix("") if path.suffix.lower() in _CODECS else path).suffix.lower()


def tables_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without hidden files, and without text files if there are others, as those are more likely notes."""
    shown = [part for part in archive.infolist() if not PurePath(part.filename).name.startswith((".", "~$"))]
    tables = [part for part in shown if part.filename.lower().endswith(EXTENSIONS)]
    return [part for part in tables if not part.filename.lower().endswith(".txt")] or tables


def read_table(path: Path, config: ReadConfig) -> pd.DataFrame:
    with naming(path):
        return whole_table(list(raw_pieces(path, config, is_kept_whole=True)))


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


def raw_pieces(path: Path, config: ReadConfig, is_kept_whole: bool = False) -> Iterator[pd.DataFrame]:
    """The rows as they are in the file. A piece may lack the last columns of another."""
    if path == STANDARD_INPUT:
        yield from read_json_lines(utf8_blocks(sys.stdin.buffer, config.encoding))
        return
    if path.is_dir():
        raise InputError("a folder, not a file of ads")
    size, suffix = path.stat().st_size, format_of(path)
    if suffix not in (*EXTENSIONS, ".zip"):
        raise InputError(f"the extension must be one of {', '.join(EXTENSIONS)}, alone or before .gz or .zst; or .zip")
    if not size and path.is_file():
        raise NoAdsError("it is empty")
    if size > MAX_BYTES and (is_kept_whole or suffix in _READ_WHOLE):
        raise InputError(f"larger than {MAX_BYTES >> 30} GB; split it")
    with ExitStack() as stack:
        file: BinaryIO = stack.enter_context(path.open("rb"))
        if path.suffix.lower() not in EXTENSIONS:
            # On disk, as some formats are read from their end. It has no name, so it can't outlast the process.
            file = stack.enter_context(tempfile.TemporaryFile())
            suffix = _unpack(path, file)
            file.seek(0)
        if suffix in _TEXT:
            yield from _TEXT[suffix](utf8_blocks(file, config.encoding))
        elif suffix == ".parquet":
            yield from _read_parquet(file)
        else:
            yield read_kyero(file) if suffix == ".xml" else _read_workbook(file, config.sheet)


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


def from_arrow(table: pa.Table, depth: int = 0) -> pd.DataFrame:
    if depth > MAX_DEPTH:
        raise InputError(f"a column is nested more than {MAX_DEPTH} levels deep")
    if any(map(pa.types.is_struct, table.schema.types)):
        return from_arrow(table.flatten(), depth + 1)
    columns = [at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    for at, kind in enumerate(table.schema.types):
        if pa.types.is_nested(kind) and "string_view" in str(kind):  # polars' lists of text, which pandas can't take
            table = table.set_column(at, table.column_names[at], pa.array(table[at].to_pylist()))
    return table.select(columns).to_pandas(ignore_metadata=True, integer_object_nulls=True)


def _unpack(path: Path, target: BinaryIO) -> str:
    """Gives the extension of what was in it."""
    limit = min(max(ANY_GROWTH, MAX_GROWTH * path.stat().st_size), MAX_UNPACKED)
    try:
        with ExitStack() as stack:
            if codec := _CODECS.get(path.suffix.lower()):
                name, source = path, stack.enter_context(pa.input_stream(path, codec))
            else:
                archive = stack.enter_context(zipfile.ZipFile(path))
                if len(tables := tables_in(archive)) != 1:
                    names = [table.filename for table in tables[:5]]
                    raise InputError(f"it must hold one file of ads, and holds {names or 'none'}")
                # Python unpacks the other methods with no bound on memory.
                if tables[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError("it is packed by another method than deflate; unpack it first")
                name, source = Path(tables[0].filename), stack.enter_context(archive.open(tables[0].filename))
            while block := source.read(2**20):
                target.write(block)
                if target.tell() > limit:
                    raise InputError(f"it unpacks to more than {limit >> 20:,} MB; unpack it first")
    except (OSError, EOFError, UnicodeError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it can't be unpacked: {error}") from error
    return format_of(name)


def _read_parquet(source: BinaryIO) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(PARQUET_ROWS):
                yield from_arrow(pa.Table.from_batches([batch]))
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"not a Parquet file that can be read: {error}") from error


def _read_workbook(file: BinaryIO, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                    raise InputError(f"it unpacks to more than {MAX_UNPACKED >> 30} GB")
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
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
