"""Text files as blocks of UTF-8, and CSV as text cells. A broken row is rejected alone, and takes no other with it."""

import codecs
import csv
import io
import logging
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.headers import candidates
from multimodal_avm.ingest.layout import HEAD_ROWS, MAX_COLUMNS, NOTE, find_header, is_an_ad
from multimodal_avm.reasons import because, packed

BLOCK_BYTES = 4 * 2**20
MAX_ROW_BYTES = 128 * 2**20
MAX_CELL = 2**24

_ADVICE = 'save it as UTF-8, or set `read.encoding` (such as "cp1252", "cp1253" or "utf-16") in a config file'
_SEPARATORS = ",;\t|"
_HEAD = 2**20
# A piece of a broken description must not pass for an id.
_ID = re.compile(r"[^\s@]{1,64}")

Record = tuple[list[str], int, bool]
"""Its cells, the line after it, and whether its quotes are in order."""

log = logging.getLogger(__name__)


class NoAdsError(InputError):
    """The file can be read, and there is nothing in it."""


def utf8_blocks(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    texts = filter(None, _decoded(file, encoding))
    first = next(texts, "")
    if "\0" in first[:4]:
        raise InputError(f"it is not {encoding} text; {_ADVICE}")
    if not first.strip("\ufeff \t\r\n"):
        raise NoAdsError("it is empty")
    return (text.encode() for text in chain([first.removeprefix("\ufeff")], texts))


def in_whole_rows(
    blocks: Iterable[bytes], read: Callable[[bytes, bool], tuple[pd.DataFrame, int]]
) -> Iterator[pd.DataFrame]:
    """`read` is given whole lines and whether more will follow. It gives their table, and the bytes that it used."""
    rest = b""
    for block, following in pairwise(chain(blocks, [None])):
        rest += block or b""
        lines = rest if following is None else rest[: _last_line_end(rest)]
        table, used = read(lines, following is not None)
        yield table
        if len(rest := rest[used:]) > MAX_ROW_BYTES:
            raise InputError(f"a row is longer than {MAX_ROW_BYTES >> 20} MB")


def _last_line_end(content: bytes) -> int:
    # A carriage return at the very end may be the first half of a line's end.
    return max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1


def _decoded(file: BinaryIO, encoding: str) -> Iterator[str]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        while block := file.read(BLOCK_BYTES):
            yield decoder.decode(block)
            line += block.count(b"\n")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(f"line {line} is not {encoding} text; {_ADVICE}") from error


def read_delimited(blocks: Iterator[bytes]) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(MAX_CELL)
    opening = b""
    while len(opening) < _HEAD and (block := next(blocks, None)) is not None:
        opening += block
    head = _lines(opening[:_HEAD].decode(errors="ignore"))
    separator, headers, start = max((_try(head, separator) for separator in _SEPARATORS), key=lambda t: t[0])[1:]
    if len(headers) > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} columns")
    if is_an_ad(headers):
        headers, start = [f"column {number + 1}" for number in range(len(headers))], 0
    elif above := sum(bool(line.strip(f"{separator} \r\n")) for line in head[: start - 1]):
        log.info("passed over %d lines above the header, which ends on line %d", above, start)
    body = chain([opening[len("".join(head[:start]).encode()) :]], blocks)
    for table in in_whole_rows(body, lambda content, goes_on: _read(content, goes_on, separator, headers)):
        yield table.set_axis([*headers, schema.REJECTED][: table.shape[1]], axis=1)


def _read(content: bytes, goes_on: bool, separator: str, headers: list[str]) -> tuple[pd.DataFrame, int]:
    if (table := _read_quickly(content, separator, headers)) is not None:
        return table, len(content)
    end = _end_outside_quotes(content) if goes_on else 0
    if end and (table := _read_quickly(content[:end], separator, headers)) is not None:
        return table, end
    lines = _lines(content.decode())
    records = list(_records(lines, separator, goes_on))
    table = _fitted(((row, cells, sound) for row, (cells, _, sound) in enumerate(records)), headers)
    return table, len("".join(lines[: records[-1][1] if records else 0]).encode())


def _end_outside_quotes(content: bytes) -> int:
    quotes, ends = (np.flatnonzero(np.frombuffer(content, np.uint8) == ord(mark)) for mark in '"\n')
    return int(ends[np.searchsorted(quotes, ends) % 2 == 0].max(initial=-1)) + 1


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _try(head: list[str], separator: str) -> tuple[tuple[float, ...], str, list[str], int]:
    """How well a separator does, with the header it finds and the line after that."""
    records = list(islice(_records(head, separator), HEAD_ROWS))
    position, recognised = find_header([cells for cells, _, _ in records])
    headers, start, _ = records[position]
    fitting = [len(cells) == len(headers) for cells, _, _ in records[position:] if cells]
    return (recognised, len(headers) > 1, sum(fitting) / max(len(fitting), 1), len(headers)), separator, headers, start


def _records(lines: list[str], separator: str, goes_on: bool = False) -> Iterator[Record]:
    start = 0
    while start < len(lines):
        rest = (lines[n] for n in range(start, len(lines)))
        reader, first = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True), start
        try:
            for cells in reader:
                start = first + reader.line_num
                yield cells, start, True
        except csv.Error:
            if goes_on and first + reader.line_num == len(lines):
                return  # The quote may close in the next block.
            start = yield from _mend(lines, start, first + reader.line_num, separator)


def _mend(lines: list[str], start: int, stop: int, separator: str) -> Generator[Record, None, int]:
    """A record with stray quotes. One left open would swallow the next rows, so then only its line is given up."""
    text = "".join(lines[start:stop])
    gap = re.escape(separator)
    padded = re.sub(rf'" +(?={gap}|\r|\n|$)', '"', text)
    if padded == text or text.count('"') % 2:
        padded, stop = lines[start], start + 1
    cells = next(csv.reader([padded[:MAX_CELL]], delimiter=separator, skipinitialspace=True), [])
    yield cells, stop, padded.count('"') % 2 == 0
    return stop


def _read_quickly(body: bytes, separator: str, headers: list[str]) -> pd.DataFrame | None:
    """Arrow's reader, or None where it would misread stray quotes without a word."""
    gap = re.escape(separator).replace("\\\t", "\\t")
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {gap}\r\n][^{gap}\r\n]*)?)'
    in_order = rf"\A{cell}(?:[{gap}\r\n]{cell})*\z"
    has_quotes = b'"' in body
    if has_quotes and not pc.match_substring_regex(pa.scalar(body, pa.large_binary()), in_order).as_py():
        return None
    names, odd = [str(position) for position in range(len(headers))], {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = next(csv.reader([row.text], delimiter=separator))
        return "skip"

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            arrow_csv.ReadOptions(column_names=names, block_size=MAX_CELL, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ).to_pandas()
    except pa.ArrowInvalid:
        return None
    if not odd:
        return table
    table.index = np.delete(np.arange(len(table) + len(odd)), list(odd))
    fitted = _fitted(((row, cells, True) for row, cells in odd.items()), headers)
    return pd.concat([table.set_axis(range(len(headers)), axis=1), fitted]).sort_index()


def _fitted(records: Iterable[tuple[int, list[str], bool]], headers: list[str]) -> pd.DataFrame:
    """Numbered records as rows of the header's width, and a last column that says why one is rejected."""
    width = len(headers)
    named = max((position + 1 for position, header in enumerate(headers) if header.strip()), default=0)
    # A broken row keeps only its id, and only if that comes before anything that could have shifted.
    starts_with_id = bool(headers) and "listing_id" in candidates(headers[0].strip())
    rows = {}
    for row, cells, sound in records:
        if sound and named <= len(cells) and not "".join(cells[width:]).strip():
            rows[row] = [*cells[:width], *[""] * (width - len(cells)), ""]
        elif (text := "".join(cells)).strip(" -=_") and not (len(cells) == 1 and NOTE.match(text)):
            cause = packed(
                because("cell_count", cells=len(cells), headers=named) if sound else because("unclosed_quote")
            )
            rows[row] = [cells[0] if starts_with_id and _ID.fullmatch(cells[0]) else "", *[""] * (width - 1), cause]
    table = pd.DataFrame(list(rows.values()), np.array(list(rows), int), range(width + 1), dtype="str")
    return table.mask(table == "")
