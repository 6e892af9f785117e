"""CSV and its kin, as text cells. A row that is broken is rejected alone, and takes no other row with it."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.headers import candidates
from multimodal_avm.ingest.layout import HEAD_ROWS, MAX_COLUMNS, NOTE, find_header

MAX_CELL = 2**24
_SEPARATORS = ",;\t|"
_HEAD = 2**20

Record = tuple[list[str], int, bool]
"""Its cells, the line after it, and whether its quotes are in order."""


def read_delimited(text: str) -> pd.DataFrame:
    csv.field_size_limit(MAX_CELL)
    head = _lines(text[:_HEAD])
    separator, headers, start = max((_try(head, separator) for separator in _SEPARATORS), key=lambda t: t[0])[1:]
    if len(headers) > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} columns")
    body = text[sum(map(len, head[:start])) :]
    table = _read_regular(body, separator, len(headers))
    if table is None:
        return _read_irregular(body, separator, headers, start)
    return table.set_axis(headers, axis=1)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _try(head: list[str], separator: str) -> tuple[tuple[float, ...], str, list[str], int]:
    """How well a separator does, with the header it finds and the line after that."""
    records = list(islice(_records(head, separator), HEAD_ROWS))
    position, recognised = find_header([cells for cells, _, _ in records])
    headers, start, _ = records[position]
    fitting = [len(cells) == len(headers) for cells, _, _ in records[position:] if cells]
    return (recognised, len(headers) > 1, sum(fitting) / max(len(fitting), 1), len(headers)), separator, headers, start


def _records(lines: list[str], separator: str) -> Iterator[Record]:
    start = 0
    while start < len(lines):
        rest = (lines[n] for n in range(start, len(lines)))
        reader, first = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True), start
        try:
            for cells in reader:
                start = first + reader.line_num
                yield cells, start, True
        except csv.Error:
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


def _read_regular(body: str, separator: str, width: int) -> pd.DataFrame | None:
    """Arrow's reader, for a file in which every row is well formed; otherwise None."""
    content = body.encode()
    gap = re.escape(separator).replace("\\\t", "\\t")
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {gap}\r\n][^{gap}\r\n]*)?)'
    whole = pa.array([content], pa.large_binary()) if b'"' in content else None
    if whole and not pc.match_substring_regex(whole, rf"\A{cell}(?:[{gap}\r\n]{cell})*\z")[0].as_py():
        return None
    names = [str(position) for position in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, block_size=MAX_CELL, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=whole is not None),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ).to_pandas()
    except pa.ArrowInvalid:
        return None


def _read_irregular(body: str, separator: str, headers: list[str], line: int) -> pd.DataFrame:
    width = len(headers)
    named = max((position + 1 for position, header in enumerate(headers) if header.strip()), default=0)
    id_at = next((n for n, header in enumerate(headers) if "listing_id" in candidates(header.strip())), width)
    rows, first = [], line + 1
    for cells, after, sound in _records(_lines(body), separator):
        fits = named <= len(cells) and not "".join(cells[width:]).strip()
        is_note = len(cells) <= 1 and bool(NOTE.match("".join(cells)))
        if sound and fits:
            rows.append([*cells[:width], *[""] * (width - len(cells)), ""])
        elif not is_note and "".join(cells).strip(" -=_"):
            cause = f"has {len(cells)} cells for {named} headers" if sound else "has a quote that is not closed"
            # Only the id is kept, and only if it comes before anything that could have shifted.
            kept = cells[0][:64] if id_at == 0 else ""
            rows.append([kept, *[""] * (width - 1), f"line {first} {cause}"])
        first = line + after + 1
    table = pd.DataFrame(rows, columns=range(width + 1), dtype="str")
    return table.mask(table == "").set_axis([*headers, schema.REJECTED], axis=1)
