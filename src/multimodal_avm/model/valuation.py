"""Takes ads through a fitted pipeline, to their values. Each row's value depends on that row alone."""

import datetime
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import ScoreConfig
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.featurizer import Features
from multimodal_avm.features.inputs import NEVER_EMPTY, Inputs
from multimodal_avm.frames import Column, picked, table_from, text_array
from multimodal_avm.link.linker import property_ids
from multimodal_avm.link.records import Records
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.fold_model import Estimate
from multimodal_avm.model.index import YEAR
from multimodal_avm.model.overrides import ComparableOverrides, in_usual_words
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.routing import Routes, recognised
from multimodal_avm.model.scope import REFUSED, STATUSES, Objection, verdicts
from multimodal_avm.reasons import Reason, because, briefly

ONE_DEVIATION = 0.6827
DRIFT_A_YEAR = 0.07  # how far, in logs, a market may well stray from its index in a year
DRIFT_FREE_DAYS = 90
CONFIDENCE = {"high": 0.13, "medium": 0.20, "low": np.inf}  # by the largest fsd, as in the mortgage trade


class Predicted(NamedTuple):
    """What the ensemble says of some ads, in logs."""

    middles: np.ndarray
    spreads: np.ndarray
    lacks_comparables: np.ndarray


@dataclass
class Valuation:
    """Ads that have been read. What the value model says of them is worked out when it is first asked for."""

    pipeline: ValuationPipeline
    encoders: Encoders
    score: ScoreConfig
    reading: Reading
    records: Records
    inputs: Inputs
    features: Features  # dated as they are to be valued
    numbers: np.ndarray  # the matcher's number for a home that training saw, else -1
    routes: Routes
    overrides: ComparableOverrides | None = None  # what an appraiser has said of their comparables

    @classmethod
    def of(cls, listings: pd.DataFrame, pipeline: ValuationPipeline, encoders: Encoders, score: ScoreConfig) -> Self:
        """`listings` are parsed. Their prices are dropped before anything reads them."""
        reading = pipeline.extractor.transform(readable(listings, pipeline), encoders)
        inputs = Inputs.of(reading)
        if score.as_of or "date" not in inputs.table or np.isnat(inputs.table["date"].to_numpy()).any():
            own = inputs.table.get("date", pd.Series(pd.NaT, inputs.table.index, "datetime64[us]"))
            latest = pd.to_datetime(pipeline.scope.last_day, unit="D")
            inputs.table["date"] = pd.Timestamp(score.as_of) if score.as_of else own.fillna(latest)
        inputs = inputs.in_city(pipeline.city, encoders.config.space)
        records = Records.of(reading.listings, reading.prose.texts, reading.photo_results)
        numbers, routes = recognised(listings, records, pipeline)
        if is_corrected := schema.CORRECTED in listings:
            inputs = in_usual_words(inputs, reading, pipeline.featurizer)
        features = pipeline.featurizer.transform(inputs)
        ads = cls(pipeline, encoders, score, reading, records, inputs, features, numbers, routes)
        if is_corrected:
            ads.overrides = ComparableOverrides.of(
                listings,
                ads.features,
                ads.folds,
                pipeline,
                lambda sales: cls.of(sales, pipeline, encoders, score).features,
            )
        return ads

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def threads(self) -> int:
        return thread_count(self.encoders.config)

    @cached_property
    def folds(self) -> np.ndarray:
        """For each ad, the one fit that its comparables come from. A training home is never among its own."""
        likeliest = np.append(range(self.routes.shares.shape[1] - 1), NEW)[self.routes.shares.argmax(axis=1)]
        return np.where(self.numbers >= 0, self.pipeline.folds_of(self.numbers), likeliest)

    @cached_property
    def shifts(self) -> dict[str, np.ndarray]:
        """What is added to the ensemble's log prices. `correction` is an appraiser's choice of comparables."""
        shifts = self.pipeline.shifts(self.inputs.table, self.features, self.routes.homes)
        return shifts | ({"correction": self.overrides.shifts} if self.overrides else {})

    @cached_property
    def log_values(self) -> np.ndarray:
        """The estimate for every ad, even one that is refused."""
        return self.predicted.middles + sum(self.shifts.values()) + np.log1p(-self.score.asking_discount)

    @property
    def spreads(self) -> np.ndarray:
        """Below and above each estimate, in logs, before they are scaled to a level."""
        return self.predicted.spreads * self.pipeline.adjustment.widening(self.features.zone)

    @cached_property
    def value(self) -> np.ndarray:
        """NaN for an ad that is refused or rejected."""
        return np.where(self._verdicts[0] < REFUSED, np.exp(self.log_values), np.nan)

    @property
    def reasons(self) -> list[tuple[Reason, ...]]:
        """For each ad, every reason for its status."""
        return self._verdicts[1]

    @cached_property
    def missing(self) -> dict[str, np.ndarray]:
        """For each thing that training nearly always knew, the variance that its lack adds to each ad."""
        return self.pipeline.missingness.of(self.inputs)

    def interval(self, level: float) -> np.ndarray:
        """Each ad's `low` and `high`."""
        middles, normal = self.predicted.middles, NormalDist().inv_cdf((1 + level) / 2)
        bounds = self.pipeline.ensemble.bounds(
            self.features, self.routes.shares, middles, self.spreads, level, self.threads
        )
        return self.value[:, None] * np.exp(np.hypot(bounds, normal * np.sqrt(self._unseen)[:, None]) * [-1, 1])

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The output's. As no row is compared with another, `property_id` is only for the homes that training saw."""
        pipeline, discount, is_seen = self.pipeline, self.score.asking_discount, self.numbers >= 0

        def same(text: str) -> Column:
            return picked([text], np.zeros(len(self), int))

        (low, high), has_value = self.interval(self.score.level).T, ~np.isnan(self.value)
        fsd = np.where(has_value, np.sqrt(self._deviation**2 + self._unseen).round(4), np.nan)
        confidence = np.searchsorted([*CONFIDENCE.values()], fsd)
        for objection in self._weak_evidence:
            confidence[objection.rows] = len(CONFIDENCE) - 1
        days, which = np.unique(self.features.day, return_inverse=True)
        known = property_ids(pipeline.matcher.home_ids[self.numbers[is_seen]]).tolist() if is_seen.any() else []
        return {
            "listing_id": self.reading.listings["listing_id"],
            "status": picked(STATUSES, self._verdicts[0]),
            "reason": text_array(list(map(briefly, self.reasons))),
            "value": self.value,
            "low": low,
            "high": high,
            "fsd": fsd,
            "confidence": picked(list(CONFIDENCE), np.where(has_value, confidence, -1)),
            "property_id": picked(known, np.where(is_seen, is_seen.cumsum() - 1, -1)),
            "model_version": same(pipeline.version),
            "feature_version": same(pipeline.feature_version),
            "snapshot_id": same(pipeline.record.snapshot_id),
            "as_of": picked([None if np.isnan(day) else str(np.datetime64(int(day), "D")) for day in days], which),
            "valued_at": same(f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"),
            "basis": same(f"asking less {100 * discount:g}%" if discount else pipeline.record.basis),
            "seen_in_training": is_seen,
        }

    @property
    def table(self) -> pd.DataFrame:
        return table_from(self.columns, len(self))

    def log_values_if(self, rows: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """Of these rows, were `table` their inputs. Their words and photos stay, so nothing is read again."""
        fields_only = replace(self.pipeline.featurizer, ngrams=[], centrings={})
        homes = replace(fields_only.transform(Inputs(table, [], {})), vectors=self.features[rows].vectors)
        shifts = self.pipeline.shifts(table, homes, self.routes.homes[rows])
        return self.pipeline.ensemble.predict(homes, self.routes.shares[rows], self.threads) + sum(shifts.values())

    @cached_property
    def predicted(self) -> Predicted:
        ensemble, scope = self.pipeline.ensemble, self.pipeline.scope

        def work(fold: int, rows: np.ndarray, estimate: Estimate) -> np.ndarray:
            homes, is_listed = self.features[rows], self.folds[rows] % len(ensemble.fold_models) == fold
            has_none = ~scope.are_comparable(ensemble.market, homes, estimate.neighbours.homes).any(axis=1)
            return np.column_stack([ensemble.blend(estimate), ensemble.spreads(homes, estimate), has_none & is_listed])

        found = ensemble.mixed(self.features, self.routes.shares, work, 4, self.threads)
        return Predicted(found[:, 0], found[:, 1:3], found[:, 3] > 0)

    @cached_property
    def _weak_evidence(self) -> list[Objection]:
        """Calibration has seen too few such homes for their interval to be trusted."""
        alone = Objection("review", np.flatnonzero(self.predicted.lacks_comparables), because("no_comparables"))
        return [*self.pipeline.scope.unseen(self.inputs.table), alone]

    @cached_property
    def _deviation(self) -> np.ndarray:
        return self.spreads.mean(1) * self.pipeline.ensemble.intervals.reach(ONE_DEVIATION)

    @cached_property
    def _unseen(self) -> np.ndarray:
        """The variance that calibration never saw: of gaps, of dates far ahead, and of discounts."""
        years_ahead = (
            np.nan_to_num(self.features.day - self.pipeline.scope.last_day - DRIFT_FREE_DAYS).clip(min=0) / YEAR
        )
        discounting = self.pipeline.discounts.of(self.inputs.table, self.routes.homes)[1]
        return sum(self.missing.values()) + DRIFT_A_YEAR**2 * years_ahead + discounting

    @cached_property
    def _verdicts(self) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
        homes, missing = self.features, self.missing
        has_modality = [abs(matrix).sum(axis=1) > 0 for matrix in homes.vectors.values()]
        stated = np.array([name not in NEVER_EMPTY for name in self.pipeline.featurizer.numeric], bool)
        known = [(~homes.gaps & stated).any(1), (homes.categories >= 0).any(1), homes.vagueness >= 0, *has_modality]
        scant = np.flatnonzero(sum(missing.values()) > self._deviation**2 / 2)
        worst = [max(missing, key=lambda name: missing[name][row]) for row in scant]
        objections = [
            *self.pipeline.scope.objections(self.reading, self.inputs, homes),
            *self._weak_evidence,
            Objection("refused", np.flatnonzero(~np.any(known, axis=0)), because("nothing_known")),
            Objection("review", scant, [because("missing", name) for name in worst]),
        ]
        return verdicts(objections, len(self))


def readable(listings: pd.DataFrame, pipeline: ValuationPipeline) -> pd.DataFrame:
    """The columns that scoring may look at."""
    unread = {"price", *pipeline.ignored, *["photos"] * (pipeline.photo_encoder is None)}
    listings = pd.DataFrame(listings)  # a subclass would be made anew at every step
    return listings if unread.isdisjoint(listings.columns) else listings.drop(columns=list(unread), errors="ignore")
