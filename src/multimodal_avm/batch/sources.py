"""The ads that a run is given, as files, folders, patterns or standard input, in windows of a fixed number of rows."""

import glob
import logging
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from multimodal_avm import avm
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.conventions import Conventions, concat_listings
from multimodal_avm.ingest.delimited import NoAdsError
from multimodal_avm.ingest.stream import stream_listings
from multimodal_avm.ingest.tables import EXTENSIONS, STANDARD_INPUT, format_of, scraped_ads, tables_in

log = logging.getLogger(__name__)


@dataclass
class Window:
    listings: pd.DataFrame
    files: np.ndarray  # each row's

    @classmethod
    def of(cls, parts: list[tuple[pd.DataFrame, Path]]) -> "Window":
        pieces, names = [piece for piece, _ in parts], np.array([str(path) for _, path in parts], object)
        return cls(concat_listings(pieces), names.repeat(list(map(len, pieces))))


@dataclass
class Sources:
    files: list[Path]
    is_single: bool  # one file by its own name: what is wrong with it stops the run
    empty: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # why

    @classmethod
    def of(cls, given: list[Path], outputs: list[Path]) -> "Sources":
        """In the order given, and by name within a folder or a pattern."""
        files: dict[Path, Path] = {}
        for name in given:
            for output in outputs:
                if _would_hold(name, output):
                    raise InputError(f"{output}: it would be among the ads in {name}; write it somewhere else")
            for path in _files_in(name):
                files.setdefault(path.resolve(), path)
        return cls(list(files.values()), len(given) == 1 and not given[0].is_dir() and not _is_pattern(given[0]))

    def windows(self, config: Config, known: Conventions, scratch: Path) -> Iterator[Window]:
        """Where a window ends depends on nothing but the number of rows before it."""
        waiting: list[tuple[pd.DataFrame, Path]] = []
        room = avm.ROWS_AT_A_TIME
        for path in self.files:
            for piece in self._pieces(path, config, known, scratch):
                while len(piece) >= room:
                    yield Window.of([*waiting, (piece.iloc[:room], path)])
                    waiting, piece, room = [], piece.iloc[room:], avm.ROWS_AT_A_TIME
                if len(piece):
                    waiting.append((piece, path))
                    room -= len(piece)
        if waiting:
            yield Window.of(waiting)

    def _pieces(self, path: Path, config: Config, known: Conventions, scratch: Path) -> Iterator[pd.DataFrame]:
        pieces = stream_listings(path, config, known, scratch)
        try:
            yield next(pieces)
        except NoAdsError as error:
            self.empty.append(str(error))
        except InputError as error:
            if self.is_single:
                raise
            log.warning("passed over %s", error)
            self.unreadable.append(str(error))
        yield from pieces


def _is_pattern(name: Path) -> bool:
    return not name.exists() and any(mark in str(name) for mark in "*?[")


def _files_in(name: Path) -> list[Path]:
    if name == STANDARD_INPUT or not (name.is_dir() or _is_pattern(name)):
        if name != STANDARD_INPUT and not name.exists():
            raise InputError(f"{name}: No such file or directory")
        return [name]
    if scraped := scraped_ads(name):
        return [scraped]
    found = name.iterdir() if name.is_dir() else map(Path, glob.glob(str(name), recursive=True))  # noqa: PTH207
    files = sorted(path for path in found if path.is_file() and not path.name.startswith((".", "~$")))
    # A text file in a folder is more likely a note than a table.
    readable = set(EXTENSIONS) - ({".txt"} if name.is_dir() else set())
    tables = {path: format_of(path) in readable or _is_a_packed_table(path) for path in files}
    if others := Counter(path.suffix or path.name for path in files if not tables[path]):
        log.info("%s: passed over %s", name, ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(5)))
    return list(filter(tables.get, files))


def _is_a_packed_table(path: Path) -> bool:
    """Unlike a zip of photos. A broken zip counts, so that reading it says what is wrong."""
    if path.suffix.lower() != ".zip":
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(tables_in(archive))
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile):
        return True


def _would_hold(name: Path, output: Path) -> bool:
    """Whether a later run would take the output for ads, and then write over it."""
    if output.suffix.lower() not in EXTENSIONS:
        return False
    if not _is_pattern(name):
        return name.resolve() == output.resolve().parent and scraped_ads(name) in (None, name / output.name)
    above, is_deep, below = str(name).partition("**")
    if not is_deep:
        return output.resolve().match(str(name.resolve()))
    return output.resolve().is_relative_to(Path(above).resolve()) and output.match(PurePath(below).name or "*")
