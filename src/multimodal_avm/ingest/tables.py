"""Opens a file of any format as a table of cells, not yet parsed."""

import codecs
from pathlib import Path

import pandas as pd
import pyarrow as pa

from multimodal_avm.config.read import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.delimited import read_delimited
from multimodal_avm.ingest.layout import tidy
from multimodal_avm.ingest.records import read_json, read_json_lines

MAX_BYTES = 8 * 2**30

_TEXT = dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited)
_TEXT |= {".json": read_json, ".geojson": read_json, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(path: Path, config: ReadConfig) -> pd.DataFrame:
    try:
        if path.is_dir():
            raise InputError("a folder, not a file of ads")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES >> 30} GB; split it")
        table = tidy(_read(path, config))
        if table.empty:
            raise InputError("it holds no ads")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    table.attrs = {"path": str(path)}
    return table


def _read(path: Path, config: ReadConfig) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in _TEXT:
        return _TEXT[suffix](_as_utf8(path, config.encoding))
    if suffix == ".parquet":
        return _read_parquet(path)
    if suffix in _WORKBOOKS:
        from multimodal_avm.ingest.workbooks import read_workbook

        return read_workbook(path, config.sheet)
    if suffix == ".xml":
        from multimodal_avm.ingest.kyero import read_kyero

        return read_kyero(path)
    raise InputError(f"the extension must be one of {', '.join((*_TEXT, *_WORKBOOKS, '.parquet', '.xml'))}")


def _as_utf8(path: Path, encoding: str) -> bytes:
    advice = 'save it as UTF-8, or set `read.encoding` (such as "cp1252", "cp1253" or "utf-16") in a config file'
    content = path.read_bytes()
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not {encoding} text; {advice}") from error
    if "\0" in text[:4]:
        raise InputError(f"it is not {encoding} text; {advice}")
    if not text[:1000].strip("\ufeff \t\r\n"):
        raise InputError("it is empty")
    return (content if encoding == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(path).read().flatten()
        columns = [name for name in table.column_names if not name.startswith("__index_level_")]
        return table.select(columns).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"not a Parquet file that can be read: {error}") from error
