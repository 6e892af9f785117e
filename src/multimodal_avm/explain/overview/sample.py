"""Some of a model's training homes, each explained by the fit that left it out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.explain.blend import splitter_of
from multimodal_avm.explain.effects import by_input
from multimodal_avm.explain.units import stated
from multimodal_avm.explain.worth import stand_ins, worth_of
from multimodal_avm.features.arrays import Features
from multimodal_avm.model.trained import Trained

HOMES = 800


@dataclass
class Sample:
    trained: Trained
    threads: int
    rows: np.ndarray  # in the market, in random order
    homes: Features
    folds: np.ndarray

    @classmethod
    def of(cls, trained: Trained, config: Config) -> "Sample":
        valuer = trained.valuer
        rows = np.random.default_rng(config.seed).permutation(valuer.fits[-1].comparables.homes)[:HOMES]
        homes, folds = valuer.market[rows], valuer.folds[rows]
        worth = worth_of(valuer.fits[-1], rows)
        homes.vectors = {name: stand_ins(valuer.fits, folds, name, worth[name]) for name in worth}
        return cls(trained, thread_count(config), rows, homes, folds)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """On the log value, by input, the weightiest first."""
        logs = splitter_of(self.trained).effects(self.homes, self.folds, self.threads)
        logs["date"] += self.trained.deflator.at(self.homes.day)
        logs = by_input(logs)
        weights = logs.abs().mean().sort_values(ascending=False, kind="stable")
        return logs[weights.index[weights > 0]]

    @cached_property
    def cells(self) -> pd.DataFrame:
        return stated(self.trained.describer, self.homes)

    def log_values(self, rows: np.ndarray, altered: Features) -> np.ndarray:
        """Of these rows of the sample once they are altered. The energy proxy follows what it is made of."""
        valuer, proxy = self.trained.valuer, splitter_of(self.trained).proxy
        homes = proxy.following(self.homes[rows], altered) if proxy else altered
        logs = self.trained.deflator.at(homes.day) + np.zeros(len(rows))
        for at, batch in valuer.each(homes, self.folds[rows], lambda *job: job[2].members @ valuer.blend, self.threads):
            logs[at] += batch
        return logs
