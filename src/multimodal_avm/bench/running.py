"""Plans which jobs each fold gets, and runs those that are not done yet."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from multimodal_avm.bench.ledger import JobCache
from multimodal_avm.bench.rivals import Rival
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold, Split, is_large
from multimodal_avm.bench.studies import ablation, comparison, costs, importance, learning, robustness
from multimodal_avm.bench.trial import FoldData, Job, Tables
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import map_ahead, thread_count
from multimodal_avm.model.ensemble import one_blas_thread

Plan = list[tuple[Split, Fold, list[Job]]]

log = logging.getLogger(__name__)


@dataclass
class Outcomes:
    parts: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    findings: dict[str, Tables] = field(default_factory=lambda: {"table": {}, "map": {}})  # rivals' own, by caption

    def add(self, split: Split, fold: Fold, job: Job, tables: Tables) -> None:
        """A table is named by its kind, and after a `|` by whatever tells it from others of that kind."""
        for name, table in tables.items():
            kind, _, caption = name.partition("|")
            if kind in self.findings:
                self.findings[kind][caption] = table
            else:
                self.parts[kind].append(table.assign(study=job.study, split=split.name, fold=fold.name))

    def table(self, kind: str) -> pd.DataFrame:
        return pd.concat(self.parts[kind], ignore_index=True) if self.parts[kind] else pd.DataFrame()


def plan(
    splits: list[Split], sample: Sample, rivals: dict[str, Rival], sources: dict[str, Any], config: Config
) -> Plan:
    """The first split is the main one. The comparison runs on every split, and the ablation out of area too."""
    planned = []
    for split in splits:
        for fold in split.folds:
            is_main, is_last = split is splits[0], fold is split.folds[-1]
            jobs = comparison.jobs(rivals, sources, with_findings=is_main and is_last)
            if is_main and is_last:
                jobs += costs.jobs()
            if is_main or split.name == "area":
                jobs += ablation.jobs(sample.channels)
            if is_main and (is_last or not is_large(sample)):
                jobs += robustness.jobs()
            if is_main:
                jobs += [*importance.jobs(), *learning.jobs()]
            planned.append((split, fold, [job for job in jobs if job.study in config.backtest.studies]))
    return planned


def run(planned: Plan, sample: Sample, encoders: Encoders, ledger: JobCache) -> Outcomes:
    outcomes = Outcomes()
    for split, fold, jobs in planned:
        done = [ledger.read(fold, job) for job in jobs]
        waiting = [job for job, tables in zip(jobs, done, strict=True) if tables is None]
        if jobs:
            sizes = f"{len(fold.train):,} ads to learn from, {len(fold.test):,} homes to value"
            log.info("%s, fold %s: %s; %d of %d jobs to do", split.name, fold.name, sizes, len(waiting), len(jobs))
        made = iter(_work(waiting, FoldData(sample, fold, encoders), ledger) if waiting else [])
        for job, tables in zip(jobs, done, strict=True):
            outcomes.add(split, fold, job, next(made) if tables is None else tables)
    return outcomes


def _work(jobs: list[Job], trial: FoldData, ledger: JobCache) -> list[Tables]:
    """The jobs that run alone come first."""

    def do(job: Job) -> Tables:
        tables = job.run(trial)
        if "notes" not in tables:  # a rival that failed is tried again next time
            ledger.write(trial.fold, job, tables)
        return tables

    with one_blas_thread(), _only_warnings():
        trial.warm_up()
        done = [do(job) for job in jobs if job.alone]
        if len(done) < len(jobs):
            _ = trial.model  # now, while it can use every core
        return done + list(map_ahead(do, [job for job in jobs if not job.alone], thread_count(trial.config), len(jobs)))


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
