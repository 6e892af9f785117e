"""Judges photos that belong to no ad: files, and folders of them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.photos.album import read_photos
from multimodal_avm.photos.heads import PhotoHeads

CHUNK = 4096  # photos at a time, so that memory stays flat


def find_photos(places: Sequence[Path]) -> list[str]:
    """The files named, and those under the folders named, except hidden ones. Content decides what is a photo."""
    paths = []
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: no such file or folder")
        inside = (
            path for path in place.rglob("*") if not any(p.startswith(".") for p in path.relative_to(place).parts)
        )
        paths += sorted(str(path) for path in inside if not path.is_dir()) if place.is_dir() else [str(place)]
    if not paths:
        raise InputError(f"{', '.join(map(str, places))}: no files there")
    return list(dict.fromkeys(paths))


def judge_photos(paths: Sequence[str], encoders: Encoders, heads: PhotoHeads | None = None) -> pd.DataFrame:
    """One row a path, in order, with its verdicts, or else the reason that it was `skipped`."""
    tables = []
    for start in range(0, len(paths), CHUNK):
        chunk = pd.DataFrame({"path": paths[start : start + CHUNK]})
        album = read_photos(pd.DataFrame({"photos": [[path] for path in chunk["path"]]}), encoders, heads)
        verdicts = album.photos.set_index("row").drop(columns=["path", "digest", "aspect", "weight"])
        tables.append(chunk.join(verdicts).assign(skipped=album.skipped.set_index("row")["cause"]))
    return pd.concat(tables, ignore_index=True)
