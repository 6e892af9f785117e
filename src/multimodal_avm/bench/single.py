"""One fit of the value model, where the product makes seven for its intervals. Studies of its inputs use these."""

import time
from dataclasses import dataclass, replace

import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.features.featurizer import Features, Featurizer, days_of
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.model.ensemble import in_batches
from multimodal_avm.model.fold_model import FoldModel
from multimodal_avm.model.index import Deflator


@dataclass
class Task:
    """Homes to learn from and homes to value. It holds no price of the second kind."""

    train: Inputs
    log_prices: np.ndarray  # deflated
    weights: np.ndarray
    test: Inputs
    deflator: Deflator

    def on(self, rows: np.ndarray) -> "Task":
        """With only these training homes."""
        return replace(self, train=self.train.take(rows), log_prices=self.log_prices[rows], weights=self.weights[rows])

    def money(self, log_values: np.ndarray, homes: Inputs) -> np.ndarray:
        return np.exp(log_values + self.deflator.at(days_in(homes)))


@dataclass
class SingleFit:
    task: Task
    describer: Featurizer
    market: Features
    fit: FoldModel
    seconds: float  # of one core
    by_area: bool

    @classmethod
    def train(cls, task: Task, config: Config, seed_step: int = 0, by_area: bool = True) -> "SingleFit":
        """Never tuned, so that every variant has the same budget. Without `by_area`, the target is the log price."""
        start, describer = time.thread_time(), Featurizer.fit(task.train)
        market = _features(describer, task.train, by_area)
        settings = config.model.model_copy(update={"tune_trials": 0, "eliminate_features": False})
        runtime = {"seed": (config.seed + seed_step) % 2**31, "device_type": "cpu", "num_threads": 1}
        weights = task.weights / task.weights.mean()
        fit = FoldModel.train(market, np.arange(len(market)), task.log_prices, weights, settings, runtime)
        return cls(task, describer, market, fit, time.thread_time() - start, by_area)

    def values(self, inputs: Inputs | None = None) -> np.ndarray:
        """Of the task's test homes, unless others are given. The members count evenly."""
        inputs = inputs or self.task.test
        homes = _features(self.describer, inputs, self.by_area)
        batches = [self.fit.estimate(self.market, homes[rows]).members for rows in in_batches(np.arange(len(homes)))]
        return self.task.money(np.vstack(batches).mean(axis=1), inputs)


def days_in(homes: Inputs) -> np.ndarray:
    return days_of(homes.table["date"]) if "date" in homes.table else np.full(len(homes.table), np.nan)


def _features(describer: Featurizer, inputs: Inputs, by_area: bool) -> Features:
    homes = describer.apply(inputs)
    return homes if by_area else replace(homes, log_area=np.zeros(len(homes)))
