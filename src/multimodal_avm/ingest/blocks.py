"""A text file as blocks of UTF-8, for readers that take whole rows from each and leave the rest for the next."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import BinaryIO

import pandas as pd

from multimodal_avm.errors import InputError

BLOCK_BYTES = 4 * 2**20
MAX_ROW_BYTES = 128 * 2**20

_ADVICE = 'save it as UTF-8, or set `read.encoding` (such as "cp1252", "cp1253" or "utf-16") in a config file'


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
