"""The library's front: data frames in, data frames out."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm.config import Config, load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.explain.comparables import comparables
from multimodal_avm.explain.effects import column_effects, effects
from multimodal_avm.facts.extractor import Extraction, extraction_of
from multimodal_avm.ingest import parse_listings
from multimodal_avm.model.ensemble import one_blas_thread
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.recalibration import recalibrate
from multimodal_avm.model.training import train
from multimodal_avm.model.valuation import Subjects, value, values_table
from multimodal_avm.progress import track
from multimodal_avm.report.cards import data_sheet, model_card

ROWS_AT_A_TIME = 50_000


class AVM:
    """An automated valuation model: `AVM(config).fit(listings).value(other_listings)`."""

    def __init__(self, config: Config | dict | None = None) -> None:
        self.config = config if isinstance(config, Config) else load_config(**config or {})
        self.encoders = Encoders(self.config)
        self._trained: ValuationPipeline | None = None

    @property
    def trained(self) -> ValuationPipeline:
        if self._trained is None:
            raise MavmError("the model is not trained yet: call `fit`, or open one with `AVM.load`")
        return self._trained

    def fit(self, listings: pd.DataFrame) -> Self:
        """Train on ads with prices."""
        with one_blas_thread():
            return self._take(train(parse_listings(listings, self.config), self.config))

    def value(self, listings: pd.DataFrame) -> pd.DataFrame:
        """One row for each input row, in order, with its status, value and interval."""
        return self._by_batch(listings, self._values)

    def explain(self, listings: pd.DataFrame) -> pd.DataFrame:
        """The same, and `base_value` with one `effect_NAME` a group, in money, which sum to `value`."""

        def explained(subjects: Subjects) -> pd.DataFrame:
            values = self._values(subjects)
            return values.join(effects(subjects, values["value"].to_numpy(), self.trained, self.config))

        return self._by_batch(listings, explained)

    def column_effects(self, listings: pd.DataFrame) -> pd.DataFrame:
        """Finer than `explain`: each input column's effect on the log value."""
        return self._by_batch(listings, lambda subjects: column_effects(subjects, self.trained, self.config))

    def comparables(self, listings: pd.DataFrame, count: int = 5) -> pd.DataFrame:
        """For each ad that gets a value (`subject_id`), the most alike training homes and their adjusted prices."""

        def found(subjects: Subjects) -> pd.DataFrame:
            values = value(subjects, self.trained, self.config)["value"].to_numpy()
            table = comparables(subjects, count, self.trained, self.config)
            rows = table.pop("row").to_numpy()
            table.insert(0, "subject_id", subjects.reading.listings["listing_id"].array[rows])
            return table[~np.isnan(values[rows])]

        return self._by_batch(listings, found)

    def extract(self, listings: pd.DataFrame) -> Extraction:
        """Facts and their evidence, with the heads and the energy proxy that this model learned."""
        return extraction_of(self.trained.reader.read(self._parsed(listings), self.encoders))

    def photo_direction(self, listings: pd.DataFrame) -> np.ndarray:
        """For each ad, about how its log value changes with the mean of its photos' embeddings."""
        centring = self.trained.describer.centrings.get("photos")
        if centring is None:
            raise InputError("this model's values do not use photos")

        def directions(subjects: Subjects) -> pd.DataFrame:
            by_fold = np.stack([fit.process.directions["photos"] for fit in self.trained.valuer.fits])
            return pd.DataFrame(by_fold[subjects.folds] / centring.spread)

        return self._by_batch(listings, directions).to_numpy()

    def recalibrate(self, listings: pd.DataFrame) -> Self:
        """A new model whose index and intervals follow these newer, priced ads."""
        priced = parse_listings(listings, self.config, self.trained.conventions)
        return type(self)(self.config)._take(recalibrate(self.trained, priced, self.encoders))

    def without(self, listing_ids: list[str]) -> Self:
        """A new model with these ads' homes gone from its comparables and its matcher."""
        return type(self)(self.config)._take(self.trained.without(listing_ids))

    def save(self, folder: str | Path) -> None:
        """Write the model folder, with its card and data sheet."""

        self.trained.save(Path(folder), model_card(self.trained), data_sheet(self.trained))

    @classmethod
    def load(cls, folder: str | Path, config: Config | dict | None = None) -> Self:
        """Open a model folder. `config` says how to score: the device, the level, the date."""
        return cls(config)._take(ValuationPipeline.load(Path(folder)))

    def _take(self, trained: ValuationPipeline) -> Self:
        score = trained.score.model_copy(update=self.config.score.model_dump(exclude_unset=True))
        if score.asking_discount and trained.record.basis != "asking":
            raise InputError(f"`score.asking_discount` is for asking prices; this model learned {trained.record.basis}")
        self.config, self._trained = self.config.model_copy(update={"score": score}), trained
        self.encoders = Encoders(self.config, trained.text_encoder, trained.photo_encoder)
        return self

    def _parsed(self, listings: pd.DataFrame) -> pd.DataFrame:
        return parse_listings(listings, self.config, self.trained.conventions)

    def _by_batch(self, listings: pd.DataFrame, work: Callable[[Subjects], pd.DataFrame]) -> pd.DataFrame:
        parsed = self._parsed(listings)
        if len(parsed) <= ROWS_AT_A_TIME:
            return work(Subjects.of(parsed, self.trained, self.encoders))
        starts = range(0, len(parsed), ROWS_AT_A_TIME)
        batches = (parsed.iloc[start : start + ROWS_AT_A_TIME].reset_index(drop=True) for start in starts)
        done = [
            work(Subjects.of(batch, self.trained, self.encoders)) for batch in track(batches, "Valuing", len(starts))
        ]
        return pd.concat(done, ignore_index=True)

    def _values(self, subjects: Subjects) -> pd.DataFrame:
        return values_table(subjects, self.trained, self.config)
