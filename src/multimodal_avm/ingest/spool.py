"""A table's pieces, set aside on disk to be gone through more than once."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa

from multimodal_avm.files import naming_a_full_disk
from multimodal_avm.ingest.cells import as_text
from multimodal_avm.ingest.tables import widened


class Spool:
    """Its file has no name, so nothing of it outlasts the process, however that ends."""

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
            columns = [pa.array(cells if cells.dtype.kind in "iufM" else as_text(cells)) for _, cells in piece.items()]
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
            yield widened(pa.ipc.open_stream(self._file.read(size)).read_pandas(), len(self.headers))
