"""The cache round the scoring call. A value is filed under all that it depends on, so it is never a stale one."""

import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.avm import AVM
from multimodal_avm.batch.entries import Entries, ScoringTask, Wanted, is_about
from multimodal_avm.batch.workers import ITEM_WORK, Workers, in_tasks, work_of
from multimodal_avm.encoders.cache import Valued, digest_of, get_values, put_values
from multimodal_avm.encoders.pixels import photo_bytes
from multimodal_avm.errors import PhotoError
from multimodal_avm.evidence import carried
from multimodal_avm.frames import distinct_cells
from multimodal_avm.link import find_homes
from multimodal_avm.link.hashing import as_value, fingerprint, mix, salt, text_values
from multimodal_avm.link.links import report_repeated_ids
from multimodal_avm.model.pipeline import digest
from multimodal_avm.model.valuation import readable
from multimodal_avm.progress import track
from multimodal_avm.registry.deployment import Models


@dataclass
class Begun:
    """Some ads, of which those in `tasks` are being valued."""

    keys: list[int]
    cached: dict[int, Valued]
    tasks: list[tuple[np.ndarray, Callable[[], tuple[list[Valued], list[int]]]]]

    @property
    def from_cache(self) -> int:
        return len(self.keys) - sum(len(rows) for rows, _ in self.tasks)


class CachedScorer:
    """It takes from the cache what it can, and has the workers value the rest."""

    def __init__(self, models: Models, contents: str, wanted: Wanted, workers: Workers) -> None:
        """`contents` is a digest of the models' files."""
        self._models, self._workers = models.answering, workers
        blank = pd.DataFrame({"listing_id": ["blank"]})
        tables = zip(*(wanted.tables(model.appraise(blank)) for model in self._models), strict=True)
        self.values_like, self.comparables_like = (pd.concat(like).iloc[:0] for like in tables)

        sent = [copy(model) for model in self._models]
        for model in sent:
            model.encoders_ = workers.encoders(model.encoders)
        routed = replace(models, champion=sent[0], challenger=sent[1] if sent[1:] else None)
        self._task = workers.share(ScoringTask(routed, wanted, self.values_like.columns.tolist()))
        self.settings = {model.pipeline.version: _decisive_settings(model) for model in sent}
        libraries = [sys.version.split()[0], np.__version__, pd.__version__, version("scipy"), version("lightgbm")]
        self._maker = json.dumps([contents, code_version(), libraries, self.settings, asdict(wanted)])
        # A geocoding service may answer otherwise tomorrow.
        self._is_cached = not any(model.pipeline.city and model.settings.space.geocoder_url for model in sent)

    def begin(self, listings: pd.DataFrame) -> Begun:
        read = {name for model in self._models for name in readable(listings[:0], model.pipeline)}
        listings = listings[[name for name in listings if name in read]]
        keys, ids = self._keys(listings).tolist(), listings["listing_id"].tolist()
        cached = get_values(keys) if self._is_cached else {}
        missing = np.flatnonzero([not is_about(cached.get(key), name) for key, name in zip(keys, ids, strict=True)])
        tasks = [missing[some] for some in in_tasks(work_of(listings)[missing], self._workers.count)]
        parts = (listings.take(rows).reset_index(drop=True) for rows in tasks)
        results = [self._workers.submit(ScoringTask.__call__, self._task, part) for part in parts]
        return Begun(keys, cached, list(zip(tasks, results, strict=True)))

    def finish(self, begun: Begun) -> Entries:
        """Each task's values are cached as they come, which is what lets a killed run go on."""
        entries = [begun.cached.get(key, (b"", None)) for key in begun.keys]
        for rows, result in track(begun.tasks, "Valuing", len(begun.tasks)):
            made, doubtful = result()
            for row, entry in zip(rows.tolist(), made, strict=True):
                entries[row] = entry
            sound = np.delete(rows, doubtful).tolist() if self._is_cached else []
            put_values((begun.keys[row], entries[row]) for row in sound)
        return Entries.of(entries)

    def homes(self, listings: pd.DataFrame, entries: Entries) -> np.ndarray:
        """Which ads are one home, by the weights that the champion learned."""
        pipeline, threshold = self._models[0].pipeline, self._models[0].settings.link.threshold
        records = entries.records(readable(listings, pipeline))
        content = fingerprint(records.fields, list(records.fields)), text_values(records.addresses["words"].tolist())
        key = int(salt(digest(self._maker, threshold, carried(listings), *content)).view(np.int64))
        if found := get_values([key]):
            report_repeated_ids(listings)
            return np.frombuffer(found[key][1] or b"", np.uint64)
        homes = find_homes(listings, records, pipeline.matcher.weights, threshold)
        put_values([(key, (b"", homes.tobytes()))])
        return homes

    def _keys(self, listings: pd.DataFrame) -> np.ndarray:
        """A column that training never saw, such as a time stamp, has no say."""
        telling, columns = {*schema.COLUMNS, schema.REJECTED, schema.DOUBTS}, {}
        for pipeline in (model.pipeline for model in self._models):
            telling |= {*pipeline.conventions.columns.values(), *pipeline.conventions.numeric}
            telling |= {*pipeline.featurizer.columns}
        for name, column in listings[[name for name in listings if name in telling]].items():
            if name == "photos":
                columns[name] = self._photo_values(column.tolist())
            elif column.dtype.kind == "M":
                columns[name] = np.where(column.isna(), np.nan, as_value(mix(column.to_numpy().view(np.uint64))))
            elif column.dtype == object:
                columns[name] = text_values([digest(vector) for vector in column.tolist()])
            elif column.dtype == float:
                columns[name] = column.to_numpy()
            else:
                codes, distinct = distinct_cells(column.astype("str"))
                columns[name] = np.append(text_values(distinct), np.nan)[codes]
        return mix(fingerprint(pd.DataFrame(columns, copy=False), list(columns)) ^ salt(self._maker)).view(np.int64)

    def _photo_values(self, photos: list[list[str]]) -> np.ndarray:
        paths = list({path: None for listed in photos for path in listed})
        parts = in_tasks(np.full(len(paths), ITEM_WORK), self._workers.count)
        results = [self._workers.submit(_photo_digests, [paths[at] for at in part]) for part in parts]
        digests = dict(zip(paths, (found for result in results for found in result()), strict=True))
        return text_values(["|".join(sorted(digests[path] for path in listed)) for listed in photos])


@cache
def code_version() -> str:
    """A digest of the package's files and its extensions, as one release number can stand for many commits."""
    folder, hashed = Path(__file__).parents[1], hashlib.sha256(schema.EXTENSIONS_DIGEST.encode())
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*")):
        if name.endswith((".py", ".toml", ".json", ".safetensors")):
            hashed.update(name.encode() + (folder / name).read_bytes().replace(b"\r\n", b"\n"))
    return hashed.hexdigest()[:12]


def _decisive_settings(model: AVM) -> dict[str, Any]:
    config, pipeline = model.settings, model.pipeline
    settings: dict[str, Any] = {"score": config.score.model_dump(mode="json")}
    if pipeline.city:  # without the geocoder's address, which may hold a key, as these are logged
        settings["space"] = config.space.model_dump(mode="json", exclude={"geocoder_url"})
    if pipeline.text_encoder or pipeline.photo_encoder:
        device = model.encoders.runtime.device if config.device == "auto" else config.device
        settings |= {"device": device, "precision": config.precision, "photos": config.photos.model_dump()}
    return settings


def _photo_digests(paths: list[str]) -> list[str]:
    """Of each file's content. One that can't be read keeps its path."""
    digests = list(paths)
    for position, path in enumerate(paths):
        with suppress(PhotoError):
            digests[position] = digest_of(photo_bytes(path))
    return digests
