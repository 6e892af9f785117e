"""One fold, made ready for the models. All that is fitted here is fitted on its training ads alone."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock

import numpy as np
import pandas as pd

from multimodal_avm.bench.rivals import Layout
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.single import SingleFit, Task, days_in
from multimodal_avm.bench.splits import Fold
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.facts.resolve import resolve
from multimodal_avm.features.inputs import ENERGY, Inputs
from multimodal_avm.ingest import conventions_of, parse_listings
from multimodal_avm.model.index import Deflator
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
class FoldData:
    sample: Sample
    fold: Fold
    encoders: Encoders
    _whole: SingleFit | None = None
    _lock: Lock = field(default_factory=Lock)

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
        ads = self.test_ads.drop(columns=list(self.training_set.ignored), errors="ignore")
        return self.training_set.reader.read(ads, self.encoders)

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
        days = days_in(train)
        deflator = Deflator.read(self.config.model.cpi, days)
        log_prices = np.log(training_set.homes["price"].to_numpy()) - deflator.at(days)
        return Task(self._seen(train, channels), log_prices, training_set.weights, self._seen(test, channels), deflator)

    @property
    def whole(self) -> SingleFit:
        """The single fit with every channel, which several studies share."""
        with self._lock:
            self._whole = self._whole or SingleFit.train(self.task, self.config)
            return self._whole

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
