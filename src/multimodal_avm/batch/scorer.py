"""One model's part in a run: it takes from the cache what it can, and has the workers value the rest."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.batch.appraisal import Appraisals, Appraised, Appraiser, Wanted, appraise, is_about
from multimodal_avm.batch.keys import code_version, library_versions, photo_digests, row_keys
from multimodal_avm.batch.workers import ITEM_WORK, Workers, in_tasks, work_of
from multimodal_avm.encoders import cache
from multimodal_avm.evidence import carried
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link.hashing import fingerprint, salt, text_values
from multimodal_avm.link.links import report_repeated_ids
from multimodal_avm.link.records import Records
from multimodal_avm.model.pipeline import digest
from multimodal_avm.model.valuation import Subjects, readable, scored_homes
from multimodal_avm.progress import track


@dataclass
class Begun:
    """Some ads, of which those in `tasks` are being valued."""

    listings: pd.DataFrame
    keys: list[int]
    cached: dict[int, cache.Valued]
    tasks: list[tuple[np.ndarray, Callable[[], Appraised]]]

    @property
    def from_cache(self) -> int:
        return len(self.keys) - sum(len(rows) for rows, _ in self.tasks)


class Scorer:
    def __init__(self, model: AVM, contents: str, wanted: Wanted, workers: Workers) -> None:
        """`contents` is a digest of the model's files."""
        self.trained, self.config, self._workers = model.trained, model.config, workers
        encoders = workers.encoders(model.encoders)
        self._appraiser = workers.share(Appraiser(self.trained, encoders, wanted))
        self.settings: dict[str, Any] = {"score": self.config.score.model_dump(mode="json")}
        if self.trained.city:  # without the geocoder's address, which may hold a key, as these are logged
            self.settings["space"] = self.config.space.model_dump(mode="json", exclude={"geocoder_url"})
        if self.trained.text_encoder or self.trained.photo_encoder:
            device = encoders.runtime.device if encoders.config.device == "auto" else encoders.config.device
            self.settings |= {
                "device": device,
                "precision": self.config.precision,
                "photos": self.config.photos.model_dump(),
            }
        # A geocoding service may answer otherwise tomorrow.
        self._is_cached = not (self.trained.city and self.config.space.geocoder_url)
        self._maker = json.dumps([contents, code_version(), library_versions(), self.settings, asdict(wanted)])
        blank = parse_listings(pd.DataFrame({"listing_id": ["blank"]}), self.config, self.trained.conventions)
        like = Appraiser(self.trained, model.encoders, wanted).tables(Subjects.of(blank, self.trained, model.encoders))
        self.values_like, self.comparables_like = (table.iloc[:0] for table in like)

    def begin(self, listings: pd.DataFrame) -> Begun:
        listings = readable(listings, self.trained)
        keys = row_keys(listings, self._photo_digests(listings), self.trained, self._maker).tolist()
        cached = cache.get_values(keys) if self._is_cached else {}
        ids = listings["listing_id"].tolist()
        missing = np.flatnonzero([not is_about(cached.get(key), name) for key, name in zip(keys, ids, strict=True)])
        tasks = [missing[some] for some in in_tasks(work_of(listings)[missing], self._workers.count)]

        def submit(rows: np.ndarray) -> Callable[[], Appraised]:
            return self._workers.submit(appraise, self._appraiser, listings.take(rows).reset_index(drop=True))

        return Begun(listings, keys, cached, [(rows, submit(rows)) for rows in tasks])

    def finish(self, begun: Begun) -> Appraisals:
        """Each task's values are cached as they come, which is what lets a killed run go on."""
        entries = [begun.cached.get(key, (b"", None)) for key in begun.keys]
        for rows, result in track(begun.tasks, "Valuing", len(begun.tasks)):
            appraised = result()
            for row, entry in zip(rows.tolist(), appraised.entries, strict=True):
                entries[row] = entry
            sound = np.delete(rows, appraised.doubtful).tolist() if self._is_cached else []
            cache.put_values((begun.keys[row], entries[row]) for row in sound)
        return Appraisals.of(entries)

    def homes(self, listings: pd.DataFrame, records: Records) -> np.ndarray:
        """Which ads are one home, by the weights that training learned."""
        content = fingerprint(records.fields, list(records.fields)), text_values(records.addresses["words"].tolist())
        key = int(salt(digest(self._maker, self.config.link.threshold, carried(listings), *content)).view(np.int64))
        if found := cache.get_values([key]):
            report_repeated_ids(listings)
            return np.frombuffer(found[key][1] or b"", np.uint64)
        homes = scored_homes(listings, records, self.trained, self.config)
        cache.put_values([(key, (b"", homes.tobytes()))])
        return homes

    def _photo_digests(self, listings: pd.DataFrame) -> dict[str, str]:
        paths = list({path: None for listed in listings.get("photos", ()) for path in listed})
        parts = in_tasks(np.full(len(paths), ITEM_WORK), self._workers.count)
        results = [self._workers.submit(photo_digests, [paths[at] for at in part]) for part in parts]
        return dict(zip(paths, (found for result in results for found in result()), strict=True))
