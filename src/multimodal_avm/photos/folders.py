"""Judges photos that belong to no ad: files, and folders of them."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.photos.album import prompted_model, read_photos
from multimodal_avm.photos.heads import PhotoHeads, heads_of

CHUNK = 4096  # photos at a time, so that memory stays flat

log = logging.getLogger(__name__)


def find_photos(places: Sequence[Path], outputs: Sequence[Path] = ()) -> list[str]:
    """The files named, and those under the folders named, except hidden ones and our own `outputs`."""
    paths, ours = [], [output.resolve() for output in outputs]
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: no such file or folder")
        if not place.is_dir():
            paths.append(str(place))
        for path in sorted(place.rglob("*")):
            hidden = any(part.startswith(".") for part in path.relative_to(place).parts)
            if not (hidden or path.is_dir() or any(map(path.resolve().is_relative_to, ours))):
                paths.append(str(path))
    if not paths:
        raise InputError(f"{', '.join(map(str, places))}: no files there")
    return list(dict.fromkeys(paths))


def untrained_judge(encoders: Encoders) -> tuple[Encoders, PhotoHeads]:
    """Without a trained model: the chosen encoder if it comes with heads, or else the prompted one."""
    name = encoders.photo.spec.name
    if heads := heads_of(encoders.photo.spec):
        return encoders, heads
    if not encoders.config.photos.teacher:
        raise InputError(f"{name} has no heads; train a model with it and pass --model")
    log.info("%s has no heads until a model is trained with it, so the prompted model judges the photos", name)
    return untrained_judge(prompted_model(encoders))


def judge_photos(paths: Sequence[str], encoders: Encoders, heads: PhotoHeads | None = None) -> pd.DataFrame:
    """One row a path, in order, with its verdicts, or else the reason that it was `skipped`."""
    tables = []
    for start in range(0, len(paths), CHUNK):
        chunk = pd.DataFrame({"path": paths[start : start + CHUNK]})
        album = read_photos(pd.DataFrame({"photos": [[path] for path in chunk["path"]]}), encoders, heads)
        verdicts = album.photos.set_index("row").drop(columns=["path", "digest", "aspect", "weight"])
        tables.append(chunk.join(verdicts).assign(skipped=album.skipped.set_index("row")["cause"]))
    return pd.concat(tables, ignore_index=True)
