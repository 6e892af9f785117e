"""Reads a file of any size in pieces, which together are what `read_listings` gives for the whole."""

import pickle
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from multimodal_avm.config import Config
from multimodal_avm.files import naming_a_full_disk
from multimodal_avm.ingest.cells import as_text, is_number_list
from multimodal_avm.ingest.conventions import Conventions
from multimodal_avm.ingest.delimited import NoAdsError
from multimodal_avm.ingest.layout import log_passed_over, tidy_pieces
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.tables import name_of, naming, raw_pieces, whole_table, widened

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
        table = whole_table(opening) if len(opening) < 2 else None
    if table is not None:
        yield parser.fit_transform(table)
        return
    with closing(Spool(scratch)) as spool:
        with naming(path):
            spool.extend(chain(opening, pieces))
            opening.clear()
            if not len(spool.headers) or (sample := _sample(spool.tidied(), spool.rows)).empty:
                raise NoAdsError("it holds no ads")
        yield from map(parser.fit(sample, spool.tidied).transform, filter(len, spool.tidied()))
        log_passed_over(np.flatnonzero(~spool.is_ad))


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
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        self._starts: list[int] = []
        self.headers = pd.Index([])
        self.rows = 0
        self.is_ad = np.zeros(0, bool)

    def close(self) -> None:
        with suppress(OSError):  # On a full disk, closing tries again to write.
            self._file.close()

    def extend(self, pieces: Iterable[pd.DataFrame]) -> None:
        for piece in pieces:
            self.headers, self.rows = max(self.headers, piece.columns, key=len), self.rows + len(piece)
            columns = [_spelled(cells) for _, cells in piece.reset_index(drop=True).items()]
            content = pickle.dumps(pd.DataFrame(dict(enumerate(columns)), copy=False))
            self._starts.append(self._file.tell())
            with naming_a_full_disk(self._folder):
                pickle.dump((pa.compress(content, "lz4", asbytes=True), len(content)), self._file)
                self._file.flush()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """The pieces, with numbered columns, all of one width."""
        row = 0
        for start in self._starts:
            self._file.seek(start)
            piece = widened(pickle.loads(pa.decompress(*pickle.load(self._file), "lz4")), len(self.headers))
            yield piece.set_axis(pd.RangeIndex(row, row := row + len(piece)))

    def tidied(self) -> Iterator[pd.DataFrame]:
        """The pieces' ads, indexed by their positions in the whole table."""
        start, self.is_ad = 0, np.zeros(self.rows, bool)
        for table in tidy_pieces(self, self.headers):
            self.is_ad[table.index] = True
            yield table.set_axis(pd.RangeIndex(start, start := start + len(table)))


def _spelled(cells: pd.Series) -> pd.Series:
    """Loose cells as text, made once and not at each pass. Vectors stay as they are."""
    has_vectors = cells.dtype == object and any(map(is_number_list, cells.tolist()))
    return cells if has_vectors or cells.dtype.kind in "iufM" else as_text(cells)
