"""One fold, made ready for the models. All that is fitted here is fitted on its training ads alone."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.bench.rivals import RivalFeaturizer
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.extractor import Reading, orders_of
from multimodal_avm.facts.resolve import resolve
from multimodal_avm.features.featurizer import Featurizer, days_of
from multimodal_avm.features.inputs import ENERGY, Inputs
from multimodal_avm.ingest import conventions_of, parse_listings
from multimodal_avm.model.ensemble import FULL_EFFORT
from multimodal_avm.model.fold_model import FoldModel
from multimodal_avm.model.index import Deflator
from multimodal_avm.model.members import FitOptions
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.training_set import TrainingSet, mix_weights

# What goes with a channel: the evidence of these origins, and these columns.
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
    runs_user_code: bool = False  # which may change unseen, so only a stopped study reuses its result
    alone: bool = False  # it may use every core, so no other job runs beside it


@dataclass
class Task:
    """Homes to learn from and homes to value. It holds no price of the second kind."""

    train: Inputs
    log_prices: np.ndarray  # deflated
    weights: np.ndarray
    test: Inputs
    inflation: np.ndarray  # what takes each test home's deflated log price back to money
    seed: int
    featurizer: type[Featurizer] = Featurizer

    def on(self, rows: np.ndarray) -> "Task":
        """With only these training homes."""
        return replace(self, train=self.train.take(rows), log_prices=self.log_prices[rows], weights=self.weights[rows])


@dataclass
class Variant:
    """The fold's own model, with its members fitted again to some task. It keeps their weights in the blend."""

    pipeline: ValuationPipeline
    task: Task
    seconds: float  # of one core

    def values(self, inputs: Inputs | None = None) -> np.ndarray:
        """Of the task's test homes, unless others are given."""
        return np.exp(self.pipeline.predict(inputs or self.task.test))


class FoldData:
    def __init__(self, sample: Sample, fold: Fold, encoders: Encoders) -> None:
        self.sample, self.fold, self.encoders, self.config = sample, fold, encoders, encoders.config
        self.train_ads = sample.ads.iloc[fold.train].reset_index(drop=True)
        self.training_set = TrainingSet.of(self.train_ads, encoders)
        priced = parse_listings(sample.ads.iloc[fold.test], self.config, conventions_of(self.train_ads))
        self.test_ads = priced.drop(columns="price")
        self.test_reading = self.training_set.read(self.test_ads, encoders)

    @cached_property
    def model(self) -> AVM:
        """The product, as `fit` gives it for the training ads."""
        return AVM.of(ValuationPipeline.fit(self.train_ads, self.encoders, self.training_set), self.config)

    @cached_property
    def task(self) -> Task:
        """With every channel."""
        return self.task_without([])

    @cached_property
    def rival_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Of the training and the test homes."""
        featurizer = RivalFeaturizer.fit(self.task.train)
        return featurizer.transform(self.task.train), featurizer.transform(self.task.test)

    @cached_property
    def whole(self) -> Variant:
        """The variant with nothing changed. Like the product, it leaves out wording or photos that did not help."""
        unused = [name for name, modality in self.model.pipeline.record.modalities.items() if not modality.used]
        return self._refitted(replace(self.task, train=self.task.train.without(unused)) if unused else self.task)

    def variant(self, task: Task) -> Variant:
        return self.whole if task is self.whole.task else self._refitted(task)

    def task_without(self, channels: Collection[str]) -> Task:
        """As if the ads lacked these channels: the facts that were read from them go too."""
        training_set = replace(self.training_set, reading=_without(self.training_set.reading, channels))
        train, test = training_set.inputs(), Inputs.of(_without(self.test_reading, channels))
        if "date" in train.table:
            test.table["date"] = test.table["date"].fillna(train.table["date"].max())
        train, test = self._hidden(train, channels), self._hidden(test, channels)
        deflator = Deflator.read(self.config.model.cpi, days := days_of(train.table))
        log_prices = np.log(training_set.homes["price"].to_numpy()) - deflator.at(days)
        return Task(train, log_prices, self._weights, test, deflator.at(days_of(test.table)), self.config.seed)

    def valued(self, model: str, values: np.ndarray, rows: np.ndarray | None = None, **more: object) -> pd.DataFrame:
        """A table of values for the test homes, or for these `rows` of them."""
        ads = self.fold.test if rows is None else self.fold.test[rows]
        return pd.DataFrame({"model": model, "ad": ads, "value": values, **more})

    @cached_property
    def _weights(self) -> np.ndarray:
        """Those that the product gives the training homes."""
        if not (path := self.config.model.target_mix):
            return self.training_set.weights
        wanted = self.model.appraise(self.model.read_ads(path), parsed=True).features
        return self.training_set.weights * mix_weights(self.model.pipeline.ensemble.market, wanted, self.config.seed)

    def _refitted(self, task: Task) -> Variant:
        """One fit, where the product makes seven. It is never tuned, so that every variant has the same budget."""
        pipeline, start = self.model.pipeline, time.thread_time()
        featurizer, market = task.featurizer.fit_transform(task.train, orders_of(self.config))
        untuned = self.config.model.model_copy(update={"tune_trials": 0, "eliminate_features": False})
        weights = task.weights / task.weights.mean()
        options = FitOptions(untuned, task.seed, effort=FULL_EFFORT)
        fitted = FoldModel.fit(market, np.arange(len(market)), task.log_prices, weights, options)
        ensemble = replace(pipeline.ensemble, market=market, fold_models=[fitted])
        return Variant(replace(pipeline, featurizer=featurizer, ensemble=ensemble), task, time.thread_time() - start)

    def _hidden(self, inputs: Inputs, channels: Collection[str]) -> Inputs:
        city = None if "space" in channels else self.sample.city
        inputs = inputs.in_city(city, self.config.space).without(list(channels))
        columns = [column for name in channels for column in COLUMNS.get(name, ())]
        return replace(inputs, table=inputs.table.drop(columns=columns, errors="ignore"))


def _without(reading: Reading, channels: Collection[str]) -> Reading:
    if not (origins := [origin for name in channels for origin in ORIGINS.get(name, ())]):
        return reading
    evidence = reading.facts.evidence
    return replace(reading, facts=resolve(evidence[~evidence["origin"].isin(origins)], len(reading.listings)))
