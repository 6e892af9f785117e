"""Reads each photo once: those of a table of ads, or files and folders that belong to no ad."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.config import PhotosConfig
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.photo import THUMBNAIL_SIDE, EncodedPhoto
from multimodal_avm.errors import InputError, PhotoError
from multimodal_avm.evidence import evidence_table
from multimodal_avm.frames import text_array
from multimodal_avm.photos.heads import OUTPUTS, PhotoHeads, head_inputs, heads_of, probabilities, verdicts
from multimodal_avm.photos.summary import ad_means, copy_shares, embedding_weights, photo_evidence, summarise
from multimodal_avm.reasons import Reason, because

MAX_PHOTOS_AN_AD = 1000
NAMED_IN_LOG = 20
CHUNK = 4096  # photos at a time, so that memory stays flat

log = logging.getLogger(__name__)

Found = tuple[int, str, EncodedPhoto]  # its row and path first
Skipped = tuple[int, str, Reason]  # row, path, cause


@dataclass
class PhotoResults:
    """The first four fields have one row for each distinct, readable photo of an ad, ordered by ad and content."""

    photos: pd.DataFrame  # row, path, digest, aspect, weight (its part in `ad_embeddings`) and the verdicts
    embeddings: np.ndarray
    thumbnails: np.ndarray
    logits: np.ndarray  # heads.OUTPUTS
    summary: pd.DataFrame  # one row an ad
    ad_embeddings: np.ndarray  # one row an ad: the weighted mean of its photos'; NaN if it has none
    evidence: pd.DataFrame
    skipped: pd.DataFrame  # row, path, cause

    @property
    def reasons(self) -> list[tuple[int, Reason]]:
        """Each skipped photo's row, and why."""
        found = self.skipped.itertuples(index=False) if len(self.skipped) else ()
        return [(row, because("photo_skipped", "photos", path=path, cause=cause)) for row, path, cause in found]


def read_photos(listings: pd.DataFrame, encoders: Encoders, heads: PhotoHeads | None = None) -> PhotoResults:
    """Without `heads`, those that come with the encoder are used, or else the prompted model gives the verdicts."""
    return start_photos(listings, encoders, heads)()


def start_photos(
    listings: pd.DataFrame, encoders: Encoders, heads: PhotoHeads | None = None
) -> Callable[[], PhotoResults]:
    """The encoder loads and starts on the first photos meanwhile; call the result to finish `read_photos`."""
    wanted, surplus = _listed(listings)
    paths = list(dict.fromkeys(path for _, path in wanted))
    coming = encoders.photo.encode(paths) if paths else iter(())

    def finish() -> PhotoResults:
        found, broken = _distinct(wanted, dict(zip(paths, coming, strict=True)))
        return _results(found, surplus + broken, len(listings), encoders, heads)

    return finish


def _results(
    found: list[Found], left: list[Skipped], ads: int, encoders: Encoders, heads: PhotoHeads | None
) -> PhotoResults:
    for _, path, cause in left[:NAMED_IN_LOG]:
        log.warning("skipped the photo %s: %s", path, cause)
    if len(left) > NAMED_IN_LOG:
        log.warning("skipped %d more photos", len(left) - NAMED_IN_LOG)
    skipped = _skipped_table(left) if left or found else _no_photos().skipped
    if not found:
        no_summary = pd.DataFrame(index=pd.RangeIndex(ads))
        no_embeddings = np.zeros((ads, 0), np.float32)
        return replace(_no_photos(), summary=no_summary, ad_embeddings=no_embeddings, skipped=skipped)
    photos = _photo_table(found)
    rows = photos["row"].to_numpy()
    embeddings, thumbnails = _stacked([photo for _, _, photo in found])
    heads = heads or heads_of(encoders.photo.spec)
    if heads is None and encoders.config.photos.teacher:
        heads, logits = _ask_teacher(photos["path"].tolist(), encoders)
    else:
        heads = heads or PhotoHeads.untaught(embeddings.shape[1])
        logits = heads.logits(head_inputs(embeddings, thumbnails))
    chance, shares = probabilities(logits), copy_shares(rows, embeddings)
    weights = embedding_weights(rows, shares, chance)
    photos = photos.assign(weight=weights).join(verdicts(logits))
    summary = summarise(rows, shares, chance, ads)
    ad_embeddings = ad_means(rows, weights, embeddings, ads)
    evidence = photo_evidence(summary, photos, heads)
    return PhotoResults(photos, embeddings, thumbnails, logits, summary, ad_embeddings, evidence, skipped)


def prompted_model(encoders: Encoders) -> Encoders:
    """The preset's own photo encoder, whatever backbone the config names."""
    config = encoders.config.model_copy(update={"photos": PhotosConfig(size=None)})
    return Encoders(config, cache_use=encoders.cache_use)


def _listed(listings: pd.DataFrame) -> tuple[list[tuple[int, str]], list[Skipped]]:
    wanted, surplus = [], []
    for row, listed in enumerate(listings["photos"].tolist() if "photos" in listings else ()):
        if len(listed):
            paths = sorted(set(listed))
            wanted += [(row, path) for path in paths[:MAX_PHOTOS_AN_AD]]
            surplus += [
                (row, path, because("photo_surplus", limit=MAX_PHOTOS_AN_AD)) for path in paths[MAX_PHOTOS_AN_AD:]
            ]
    return wanted, surplus


def _distinct(
    wanted: list[tuple[int, str]], encoded: dict[str, EncodedPhoto | PhotoError]
) -> tuple[list[Found], list[Skipped]]:
    distinct: dict[tuple[int, str], Found] = {}
    broken = []
    for row, path in wanted:
        if isinstance(photo := encoded[path], PhotoError):
            broken.append((row, path, photo.reason))
        else:
            distinct.setdefault((row, photo.digest), (row, path, photo))
    return [distinct[key] for key in sorted(distinct)], broken


def _photo_table(found: list[Found]) -> pd.DataFrame:
    columns = {
        "row": np.array([row for row, _, _ in found], np.int64),
        "path": text_array([path for _, path, _ in found]),
        "digest": text_array([photo.digest for _, _, photo in found]),
        "aspect": np.array([photo.aspect for _, _, photo in found], np.float64),
    }
    return pd.DataFrame(columns, copy=False)


def _skipped_table(skipped: list[Skipped]) -> pd.DataFrame:
    table = pd.DataFrame(sorted(skipped, key=lambda photo: photo[:2]), columns=["row", "path", "cause"])
    return table.astype({"row": "int64", "path": "str", "cause": object})


def _stacked(photos: list[EncodedPhoto]) -> tuple[np.ndarray, np.ndarray]:
    return np.stack([photo.embedding for photo in photos]), np.stack([photo.thumbnail for photo in photos])


def _ask_teacher(paths: list[str], encoders: Encoders) -> tuple[PhotoHeads, np.ndarray]:
    teacher = prompted_model(encoders).photo
    log.info("%s has no prompts, so %s judges the photos", encoders.photo.spec.name, teacher.spec.name)
    heads = heads_of(teacher.spec)
    assert heads is not None
    logits = np.full((len(paths), len(OUTPUTS)), np.nan)
    for position, photo in enumerate(teacher.encode(paths)):
        if isinstance(photo, EncodedPhoto):
            logits[position] = heads.logits(head_inputs(*_stacked([photo])))[0]
    return heads, logits


@cache
def _no_photos() -> PhotoResults:
    """Made once, as its tables take longer to make than a plain ad takes to value."""
    logits = np.zeros((0, len(OUTPUTS)))
    return PhotoResults(
        photos=_photo_table([]).assign(weight=np.zeros(0)).join(verdicts(logits)),
        embeddings=np.zeros((0, 0), np.float32),
        thumbnails=np.zeros((0, THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.uint8),
        logits=logits,
        summary=pd.DataFrame(),
        ad_embeddings=np.zeros((0, 0), np.float32),
        evidence=evidence_table(),
        skipped=_skipped_table([]),
    )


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
        photo_results = read_photos(pd.DataFrame({"photos": [[path] for path in chunk["path"]]}), encoders, heads)
        verdicts = photo_results.photos.set_index("row").drop(columns=["path", "digest", "aspect", "weight"])
        tables.append(
            chunk.join(verdicts).assign(skipped=photo_results.skipped.set_index("row")["cause"].astype("str"))
        )
    return pd.concat(tables, ignore_index=True)
