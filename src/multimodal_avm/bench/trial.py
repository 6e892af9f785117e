"""One fold, made ready for the models. All that is fitted here is fitted on its training ads alone."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.bench.rivals import Layout
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.facts.resolve import resolve
from multimodal_avm.features.featurizer import Features, Featurizer, days_of
from multimodal_avm.features.inputs import ENERGY, Inputs
from multimodal_avm.ingest import conventions_of, parse_listings
from multimodal_avm.model.fold_model import FoldModel
from multimodal_avm.model.index import Deflator
from multimodal_avm.model.members import FitOptions
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.training_set import TrainingSet

ORIGINS = {"text": ("rule", "ner"), "photos": ("photo",)}
COLUMNS = {"space": ("lat", "lon", "address"), "energy": (ENERGY,)}

Tables = dict[str, pd.DataFrame]


@dataclass
class Job:
    """A piece of work on one fold, which is kept once done."""

    study: str
    name: str
    run: Callable[["FoldData"], Tables]
    version: str = ""  # whatever else decides its result
    is_foreign: bool = False  # a user's code, which may change unseen, so only a stopped study reuses its result
    alone: bool = False  # it may use every core, so no other job runs beside it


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
        return np.exp(log_values + self.deflator.at(days_of(homes.table)))


@dataclass
class Variant:
    """The fold's own model, with its members fitted again to some task. It keeps their weights in the blend."""

    pipeline: ValuationPipeline
    task: Task
    seconds: float  # of one core

    def values(self, inputs: Inputs | None = None) -> np.ndarray:
        """Of the task's test homes, unless others are given."""
        return np.exp(self.pipeline.predict(inputs or self.task.test))


class WithoutSize(Featurizer):
    """It leaves the area in the target, which is then the log price."""

    def transform(self, inputs: Inputs) -> Features:
        return replace(super().transform(inputs), log_area=np.zeros(len(inputs.table)))


@dataclass
class FoldData:
    sample: Sample
    fold: Fold
    encoders: Encoders
    _made: dict[str, Any] = field(default_factory=dict)
    _lock: RLock = field(default_factory=RLock)

    @property
    def config(self) -> Config:
        return self.encoders.config

    @cached_property
    def train_ads(self) -> pd.DataFrame:
        return self.sample.ads.iloc[self.fold.train].reset_index(drop=True)

    @cached_property
    def test_ads(self) -> pd.DataFrame:
        """Without their prices."""
        ads = parse_listings(self.sample.ads.iloc[self.fold.test], self.config, conventions_of(self.train_ads))
        return ads.drop(columns="price")

    @cached_property
    def training_set(self) -> TrainingSet:
        return TrainingSet.of(self.train_ads, self.encoders)

    @cached_property
    def test_reading(self) -> Reading:
        return self.training_set.read(self.test_ads, self.encoders)

    @cached_property
    def task(self) -> Task:
        """With every channel."""
        return self.task_with(self.sample.channels)

    @cached_property
    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training and the test homes, as rivals are given them."""
        layout = Layout.fit(self.task.train)
        return layout.table(self.task.train), layout.table(self.task.test)

    def task_with(self, channels: Collection[str]) -> Task:
        """As if the ads had only their fields and these channels: the facts read from the others go too."""
        training_set = replace(self.training_set, reading=_heard(self.training_set.reading, channels))
        train, test = training_set.inputs(), Inputs.of(_heard(self.test_reading, channels))
        if "date" in train.table:
            test.table["date"] = test.table["date"].fillna(train.table["date"].max())
        days = days_of(train.table)
        deflator = Deflator.read(self.config.model.cpi, days)
        log_prices = np.log(training_set.homes["price"].to_numpy()) - deflator.at(days)
        return Task(self._seen(train, channels), log_prices, training_set.weights, self._seen(test, channels), deflator)

    @property
    def model(self) -> AVM:
        """The product, as `fit` gives it for the training ads."""
        return self._once(
            "model",
            lambda: AVM.of(ValuationPipeline.fit(self.train_ads, self.encoders, self.training_set), self.config),
        )

    @property
    def whole(self) -> Variant:
        """With every channel, which several studies share."""
        return self._once("whole", lambda: self.variant(self.task))

    def variant(self, task: Task, seed_step: int = 0, kind: type[Featurizer] = Featurizer) -> Variant:
        """One fit, where the product makes seven. It is never tuned, so that every variant has the same budget."""
        pipeline, start = self.model.pipeline, time.thread_time()
        featurizer, market = kind.fit_transform(task.train)
        untuned = self.config.model.model_copy(update={"tune_trials": 0, "eliminate_features": False})
        options, weights = (
            FitOptions(untuned, (self.config.seed + seed_step) % 2**31),
            task.weights / task.weights.mean(),
        )
        refitted = FoldModel.fit(market, np.arange(len(market)), task.log_prices, weights, options)
        ensemble = replace(pipeline.ensemble, market=market, fold_models=[refitted])
        pipeline = replace(pipeline, featurizer=featurizer, ensemble=ensemble)
        return Variant(pipeline, task, time.thread_time() - start)

    def _once(self, name: str, make: Callable[[], Any]) -> Any:
        """Jobs in threads would each make it."""
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            return self._made[name]

    def warm_up(self) -> None:
        """Read the ads now, so that jobs in threads neither repeat it nor count its time."""
        _ = self.task

    def valued(self, model: str, values: np.ndarray, rows: np.ndarray | None = None, **more: object) -> pd.DataFrame:
        """A table of values for the test homes, or for these `rows` of them."""
        ads = self.fold.test if rows is None else self.fold.test[rows]
        return pd.DataFrame({"model": model, "ad": ads, "value": values, **more})

    def _seen(self, inputs: Inputs, channels: Collection[str]) -> Inputs:
        if "space" in channels:
            inputs = inputs.in_city(self.sample.city, self.config.space)
        inputs = inputs.without([name for name in ORIGINS if name not in channels])
        hidden = [column for name, columns in COLUMNS.items() if name not in channels for column in columns]
        return replace(inputs, table=inputs.table.drop(columns=hidden, errors="ignore"))


def _heard(reading: Reading, channels: Collection[str]) -> Reading:
    unheard = [origin for name, origins in ORIGINS.items() if name not in channels for origin in origins]
    evidence = reading.facts.evidence
    return replace(reading, facts=resolve(evidence[~evidence["origin"].isin(unheard)], len(reading.listings)))
