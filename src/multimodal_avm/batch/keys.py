"""Names an ad's value by all that it depends on, so that a cached value is never a stale one."""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

import multimodal_avm
from multimodal_avm import schema
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.encoders.pixels import photo_bytes
from multimodal_avm.errors import PhotoError
from multimodal_avm.frames import distinct_cells
from multimodal_avm.link.hashing import as_value, fingerprint, mix, salt, text_values
from multimodal_avm.model.pipeline import ValuationPipeline

_OURS = (*schema.COLUMNS, schema.REJECTED, schema.DOUBTS, schema.CORRECTED)


@cache
def code_version() -> str:
    """A digest of the package's own files, as one release number can stand for many commits."""
    folder, hashed = Path(multimodal_avm.__file__).parent, hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*")):
        if name.endswith((".py", ".toml", ".json", ".safetensors")):
            hashed.update(name.encode() + (folder / name).read_bytes().replace(b"\r\n", b"\n"))
    return hashed.hexdigest()[:12]


def library_versions() -> list[str]:
    return [sys.version.split()[0], np.__version__, pd.__version__, version("scipy"), version("lightgbm")]


def photo_digests(paths: list[str]) -> list[str]:
    """Of each file's content, or "" where it can't be read."""
    digests = [""] * len(paths)
    for position, path in enumerate(paths):
        with suppress(PhotoError):
            digests[position] = digest_of(photo_bytes(path))
    return digests


def row_keys(listings: pd.DataFrame, digests: dict[str, str], trained: ValuationPipeline, maker: str) -> np.ndarray:
    """`maker` names all that is not in the row. A column that training never saw, such as a time stamp, has no say."""
    telling = {*_OURS, *trained.conventions.columns.values(), *trained.conventions.numeric}
    telling |= {*trained.describer.numeric, *trained.describer.categorical}
    columns = {}
    for name in telling.intersection(listings):
        column = listings[name]
        if name == "photos":
            cells = ["|".join(sorted(digests[path] or path for path in paths)) for paths in column.tolist()]
            columns[name] = text_values(cells)
        elif column.dtype.kind == "M":
            columns[name] = np.where(column.isna(), np.nan, as_value(mix(column.to_numpy().view(np.uint64))))
        else:
            columns[name] = column.to_numpy() if column.dtype == float else _text_values(column)
    return mix(fingerprint(pd.DataFrame(columns, copy=False), list(columns)) ^ salt(maker)).view(np.int64)


def _text_values(column: pd.Series) -> np.ndarray:
    codes, distinct = distinct_cells(column.astype("str"))
    return np.append(text_values(distinct), np.nan)[codes]
