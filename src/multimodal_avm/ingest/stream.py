"""Reads a file of any size in pieces, which together are what `read_listings` gives for the whole."""

import pickle
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from multimodal_avm.config import Config
from multimodal_avm.files import naming_a_full_disk
from multimodal_avm.ingest.blocks import NoAdsError
from multimodal_avm.ingest.cells import as_text, is_number_list
from multimodal_avm.ingest.conventions import Conventions
from multimodal_avm.ingest.layout import tidy, tidy_pieces
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.tables import name_of, naming, raw_pieces, widened

SAMPLE_ROWS = 5000
CELLS_A_COLUMN = 25


def stream_listings(
    path: Path, config: Config, known: Conventions, scratch: Path | None = None
) -> Iterator[pd.DataFrame]:
    """Whatever is wrong with the file is raised before its first piece. Photos' URLs are not fetched.

    A file of several pieces is read once, and kept meanwhile in the folder `scratch`.
    """
    parser = ListingParser(config, known, name_of(path))
    with naming(path):
        pieces = raw_pieces(path, config.read)
        opening = list(islice(pieces, 2))
        if len(opening) < 2 and (not opening or (table := tidy(opening.pop())).empty):
            raise NoAdsError("it holds no ads")
    if not opening:
        yield parser.fit_transform(table)
        return
    with Spool(scratch) as spool:
        with naming(path):
            spool.extend(chain(opening, pieces))
            opening.clear()
            tables = partial(_numbered, spool)
            sample = _sample(tables(), spool.rows) if len(spool.headers) else pd.DataFrame()
            if sample.empty:
                raise NoAdsError("it holds no ads")
        yield from map(parser.fit(sample, tables).transform, filter(len, tables()))


def _numbered(spool: "Spool") -> Iterator[pd.DataFrame]:
    """Tidy pieces, indexed by their rows' positions in the whole table."""
    start = 0
    for table in tidy_pieces(spool, spool.headers):
        yield table.set_axis(pd.RangeIndex(start, start := start + len(table)))


def _sample(pieces: Iterable[pd.DataFrame], total: int) -> pd.DataFrame:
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


class Spool:
    """A table's pieces, set aside on disk to be gone through more than once.

    Its file has no name, so nobody else can write it, and nothing of it outlasts the process, however that ends.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path(tempfile.gettempdir())
        self._sizes: list[int] = []
        self.headers = pd.Index([])
        self.rows = 0

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile(dir=self._folder)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # On a full disk, closing tries again to write.
            self._file.close()

    def extend(self, pieces: Iterable[pd.DataFrame]) -> None:
        for piece in pieces:
            self.headers, self.rows = max(self.headers, piece.columns, key=len), self.rows + len(piece)
            columns = [_stored(cells) for _, cells in piece.items()]
            table = pa.table(columns, list(map(str, range(len(columns)))))
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            with pa.ipc.new_stream(packed := pa.BufferOutputStream(), table.schema, options=options) as stream:
                stream.write_table(table)
            with naming_a_full_disk(self._folder):
                self._sizes.append(self._file.write(packed.getvalue()))
                self._file.flush()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """The pieces, with numbered columns, all of one width."""
        start = 0
        for size in self._sizes:
            self._file.seek(start)
            start += size
            piece = pa.ipc.open_stream(self._file.read(size)).read_pandas()
            for name in piece.columns[piece.dtypes == "object"]:
                piece[name] = pd.Series(map(pickle.loads, piece[name]), dtype=object)
            yield widened(piece, len(self.headers))


def _stored(cells: pd.Series) -> pa.Array:
    if cells.dtype == object and any(map(is_number_list, cells.tolist())):
        return pa.array(map(pickle.dumps, cells.tolist()), pa.large_binary())  # As text, they would be no vectors.
    return pa.array(cells if cells.dtype.kind in "iufM" else as_text(cells))
