"""Plans which jobs each fold gets, runs those that are not done yet, and keeps them, so that a study resumes."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from safetensors import SafetensorError

from multimodal_avm import stored
from multimodal_avm.bench import ablation, comparison, sensitivity
from multimodal_avm.bench.fold_data import FoldData, Job, Tables
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold, Split
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import map_ahead, thread_count
from multimodal_avm.files import atomic
from multimodal_avm.model.ensemble import one_blas_thread
from multimodal_avm.model.members import RegressorMember, members_of
from multimodal_avm.model.pipeline import digest
from multimodal_avm.model.record import checksum
from multimodal_avm.version import __version__

Plan = list[tuple[Split, Fold, list[Job]]]

_DECISIVE = {"preset", "device", "precision", "seed", "text", "photos", "link", "space", "model", "score"}

log = logging.getLogger(__name__)


class JobCache:
    """Each finished job's tables, under a digest of all that decides them. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None, sample: Sample, config: Config) -> None:
        named = filter(None, (config.model.cpi, config.model.space, config.model.target_mix))
        files = [checksum(file) for path in named for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
        settings = config.model_dump_json(include=_DECISIVE, exclude_defaults=True)
        own = [member.regressor for member in members_of(config.model).values() if isinstance(member, RegressorMember)]
        self.folder = folder
        self.basis = digest(__version__, sample.digest, settings, files, [comparison.fingerprint(one) for one in own])

    def read(self, fold: Fold, job: Job) -> Tables | None:
        with suppress(OSError, ValueError, SafetensorError):  # not done yet, or damaged
            return stored.restore(Tables, self.folder / self._key(fold, job)) if self.folder else None
        return None

    def write(self, fold: Fold, job: Job, tables: Tables) -> None:
        if self.folder:
            with atomic(self.folder / self._key(fold, job)) as scratch:
                stored.dump(tables, scratch)

    def drop_user_jobs(self, planned: Plan) -> None:
        for key in (self._key(fold, job) for _, fold, jobs in planned for job in jobs if job.runs_user_code):
            if self.folder:
                shutil.rmtree(self.folder / key, ignore_errors=True)

    def _key(self, fold: Fold, job: Job) -> str:
        return digest(self.basis, fold.train, len(fold.train), fold.test, job.study, job.name, job.version)


def plan(splits: list[Split], sample: Sample, rivals: comparison.Rivals, config: Config) -> Plan:
    """The first split is the main one. The comparison runs on every split, and the ablation out of area too."""
    planned = []
    for split in splits:
        for fold in split.folds:
            is_main, is_last = split is splits[0], fold is split.folds[-1]
            jobs = comparison.jobs(rivals, with_findings=is_main and is_last)
            if is_main or split.name == "area":
                jobs += ablation.jobs(sample.channels, with_costs=is_main and is_last)
            if is_main:
                jobs += sensitivity.jobs(with_robustness=is_last or not sample.is_large)
            planned.append((split, fold, [job for job in jobs if job.study in config.backtest.studies]))
    return planned


def run(planned: Plan, sample: Sample, encoders: Encoders, cache: JobCache) -> Tables:
    """The jobs' tables, joined by name. A rival's own, which are named `kind|caption`, stay as they are."""
    parts = defaultdict(list)
    for split, fold, jobs in planned:
        done = [cache.read(fold, job) for job in jobs]
        waiting = [job for job, tables in zip(jobs, done, strict=True) if tables is None]
        if jobs:
            sizes = f"{len(fold.train):,} ads to learn from, {len(fold.test):,} homes to value"
            log.info("%s, fold %s: %s; %d of %d jobs to do", split.name, fold.name, sizes, len(waiting), len(jobs))
        with one_blas_thread(), _only_warnings():
            made = _work(waiting, FoldData(sample, fold, encoders), cache) if waiting else []
        for job, tables in zip(jobs, done, strict=True):
            for name, table in (made.pop(0) if tables is None else tables).items():
                origin = {} if "|" in name else {"study": job.study, "split": split.name, "fold": fold.name}
                parts[name].append(table.assign(**origin))
    return defaultdict(pd.DataFrame, {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()})


def _work(jobs: list[Job], data: FoldData, cache: JobCache) -> list[Tables]:
    """The jobs that run alone come first."""

    def do(job: Job) -> Tables:
        tables = job.run(data)
        if "notes" not in tables:  # a rival that failed is tried again next time
            cache.write(data.fold, job, tables)
        return tables

    done = [do(job) for job in jobs if job.alone]
    if len(done) < len(jobs):
        _ = data.whole  # now, or jobs in threads would each fit it
    return done + list(map_ahead(do, jobs[len(done) :], thread_count(data.config), len(jobs)))


@contextmanager
def _only_warnings() -> Iterator[None]:
    """Training has much to say, and would say it for every fold."""
    ours = logging.getLogger("multimodal_avm")
    level = ours.level
    ours.setLevel(max(ours.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        ours.setLevel(level)
