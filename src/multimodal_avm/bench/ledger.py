"""Keeps each finished job, under a digest of all that decides it, so that a stopped study resumes."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from safetensors import SafetensorError

from multimodal_avm import stored
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold
from multimodal_avm.bench.trial import Job, Tables
from multimodal_avm.config import Config
from multimodal_avm.files import atomic
from multimodal_avm.model.pipeline import digest
from multimodal_avm.model.record import checksum

_DECISIVE = {"preset", "device", "precision", "seed", "text", "photos", "link", "space", "model", "score"}


@dataclass
class _Entry:
    tables: Tables


@dataclass
class JobCache:
    folder: Path | None  # without one, nothing is kept
    basis: str

    @classmethod
    def of(cls, folder: Path | None, sample: Sample, config: Config) -> "JobCache":
        named = filter(None, (config.model.cpi, config.model.space, config.model.target_mix))
        files = [checksum(file) for path in named for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
        settings = config.model_dump_json(include=_DECISIVE, exclude_defaults=True)
        return cls(folder, digest(version("multimodal-avm"), sample.digest, settings, files))

    def read(self, fold: Fold, job: Job) -> Tables | None:
        try:
            return stored.restore(_Entry, self._place(self.folder, fold, job)).tables if self.folder else None
        except (OSError, ValueError, SafetensorError):  # not done yet, or damaged
            return None

    def write(self, fold: Fold, job: Job, tables: Tables) -> None:
        if self.folder:
            with atomic(self._place(self.folder, fold, job)) as scratch:
                stored.dump(_Entry(tables), scratch)

    def drop(self, fold: Fold, job: Job) -> None:
        if self.folder:
            shutil.rmtree(self._place(self.folder, fold, job), ignore_errors=True)

    def _place(self, folder: Path, fold: Fold, job: Job) -> Path:
        return folder / digest(self.basis, fold.train, len(fold.train), fold.test, job.study, job.name, job.version)
