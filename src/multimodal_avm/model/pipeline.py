"""The fitted stages, in the order that an ad passes them, and how they are fitted."""

import hashlib
import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config, ScoreConfig
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.errors import InputError
from multimodal_avm.facts.extractor import FactExtractor, orders_of
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import ENERGY, PROSE_AREA, Inputs
from multimodal_avm.ingest import Conventions, basis_of, conventions_of, read_listings
from multimodal_avm.link import RepostMatcher
from multimodal_avm.model.ensemble import NEW, Ensemble
from multimodal_avm.model.flags import Discounts, untaught_flags
from multimodal_avm.model.index import Adjustment, Deflator
from multimodal_avm.model.members import members_of
from multimodal_avm.model.missingness import MissingnessVariance
from multimodal_avm.model.modalities import judge_modalities
from multimodal_avm.model.record import EmbeddingSketch, Provenance, TrainingRecord, changes_table, sketches_of
from multimodal_avm.model.scope import Scope
from multimodal_avm.model.training_set import TrainingSet, mix_weights
from multimodal_avm.model.trees import trees_device
from multimodal_avm.space import City, load_city
from multimodal_avm.stored import Stage

log = logging.getLogger(__name__)


@dataclass
class ValuationPipeline:
    STAGE = Stage("pipeline", 3)

    extensions: list[str]  # what it needs of MAVM_EXTENSIONS
    conventions: Conventions
    ignored: list[str]  # columns that are dropped before anything reads them
    text_encoder: EncoderSpec | None
    photo_encoder: EncoderSpec | None
    extractor: FactExtractor
    matcher: RepostMatcher
    city: City | None
    featurizer: Featurizer
    ensemble: Ensemble
    # What is added to the ensemble's estimate and interval, and where it holds.
    deflator: Deflator
    adjustment: Adjustment
    discounts: Discounts
    missingness: MissingnessVariance
    scope: Scope
    score: ScoreConfig
    # What it learned from.
    ads: pd.DataFrame  # listing_id, home: every training ad and the matcher's number for its home
    positions: np.ndarray  # for each of the matcher's homes its row in `homes`, or -1 if it taught nothing
    homes: pd.DataFrame  # listing_id, property_id, date, price, lat, lon, area_m2
    sketches: dict[str, EmbeddingSketch]
    record: TrainingRecord
    feature_version: str
    version: str

    @classmethod
    def fit(cls, listings: pd.DataFrame, encoders: Encoders, training_set: TrainingSet | None = None) -> Self:
        """`training_set` spares a caller that has already read these ads a second reading."""
        config, conventions = encoders.config, conventions_of(listings)
        # All that the settings can have wrong comes before the slow reading.
        members_of(config.model)
        device, city = (
            trees_device(config, len(listings)),
            load_city(config.model.space) if config.model.space else None,
        )
        training_set = training_set or TrainingSet.of(listings, encoders)
        homes, market, weights = training_set.homes, training_set.market, training_set.weights

        inputs = training_set.inputs().in_city(city, config.space)
        sketches, orders = sketches_of(inputs.embeddings, config.seed), orders_of(config)
        if unknown := config.model.monotone.keys() - inputs.table.columns:
            raise InputError(f"`model.monotone` names the column {min(unknown)!r}, which is not among those read")
        featurizer, features = Featurizer.fit_transform(inputs, orders)
        deflator = Deflator.read(config.model.cpi, features.day)
        log_prices = np.log(homes["price"].to_numpy()) - deflator.at(features.day)
        modalities = judge_modalities(features, featurizer.number_columns, log_prices, config.model, config.seed)
        for name, modality in modalities.items():
            log.info("%s: %s", name, modality)
        if unused := [name for name, modality in modalities.items() if not modality.used]:
            inputs = inputs.without(unused)
            featurizer, features = Featurizer.fit_transform(inputs, orders)

        if config.model.target_mix:
            target = read_listings(config.model.target_mix, config, conventions)
            wanted = Inputs.of(training_set.read(target, encoders)).in_city(city, config.space)
            weights = weights * mix_weights(features, featurizer.transform(wanted), config.seed)
        log.info("LightGBM trains on: %s", device)
        weights = weights / weights.mean()
        ensemble, held_out = Ensemble.fit(features, log_prices, weights, training_set.families, config, device)

        changes = changes_table(
            (homes["listing_id"][features.odd_area], "area_m2", "emptied: too small for the rest of the ad"),
            (homes["listing_id"][held_out.outliers], "price", "winsorised: far from what like homes cost"),
        )
        reach = ensemble.intervals.reach(config.score.level)
        record = TrainingRecord(
            basis=basis_of(listings, market.deal, config),
            snapshot_id=digest(log_prices, features.numbers, features.place, features.day),
            trained_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
            seed=config.seed,
            trees_device=device,
            ads=len(listings),
            unusable_ads=training_set.unusable_ads,
            dropped=conventions.dropped | training_set.ignored,
            modalities=modalities,
            validation=held_out.method,
            is_out_of_time=held_out.is_out_of_time,
            figures=held_out.figures(reach),
            member_errors=held_out.member_errors,
            changes=pd.concat([training_set.changes, changes], ignore_index=True),
            provenance=Provenance.of(listings, config),
            held_out=held_out.table(homes["price"].to_numpy(), reach),
        )
        specs = encoders.text_spec, encoders.photo_spec
        feature_version = digest(featurizer.number_columns, featurizer.categorical, *specs)
        shown = homes.reindex(columns=["listing_id", "property_id", "date", "price", "lat", "lon"])
        pipeline = cls(
            extensions=schema.EXTENSIONS_NEEDED,
            conventions=conventions,
            ignored=list(training_set.ignored),
            text_encoder=encoders.text_spec,
            photo_encoder=encoders.photo_spec,
            extractor=training_set.extractor,
            matcher=replace(training_set.links.matcher, blind_to=list(orders)),
            city=city,
            featurizer=featurizer,
            ensemble=ensemble,
            deflator=deflator,
            adjustment=Adjustment(),
            discounts=Discounts(),
            missingness=MissingnessVariance.fit(inputs, featurizer, ensemble, thread_count(config)),
            scope=Scope.fit(features, inputs.table, featurizer, market),
            score=config.score.model_copy(update={"as_of": None}),
            ads=training_set.reading.listings[["listing_id"]].assign(home=training_set.links.homes),
            positions=training_set.positions,
            homes=shown.join(inputs.table[_compared_columns(featurizer)]),
            sketches=sketches,
            record=record,
            feature_version=feature_version,
            version=digest(record.snapshot_id, feature_version, held_out.errors),
        )
        discounts = pipeline._fit_discounts(training_set, config)
        return replace(pipeline, discounts=discounts, scope=pipeline.scope.with_discounts(discounts))

    def check_extensions(self) -> None:
        """With others than training had, ads would silently be read otherwise."""
        if lacking := [name for name in self.extensions if name not in schema.EXTENSIONS_NEEDED]:
            raise InputError(f"the model was trained with {lacking[0]}; name the folder that has it in MAVM_EXTENSIONS")
        for name, needed in zip(schema.ADDED_FACTS, schema.EXTENSIONS_NEEDED, strict=False):
            if name in self.featurizer.columns and needed not in self.extensions:
                raise InputError(f"the model learned `{name}` as a plain column, not as a fact; train it again")

    def predict(self, inputs: Inputs, threads: int = 1) -> np.ndarray:
        """The log values of homes that training never saw, from what has been read of them."""
        homes, unseen = self.featurizer.transform(inputs), np.full(len(inputs.table), NEW)
        shifts = self.shifts(inputs.table, homes, unseen)
        return self.ensemble.predict(homes, self.ensemble.only(unseen), threads) + sum(shifts.values())

    def shifts(self, table: pd.DataFrame, homes: Features, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """What is added to the ensemble's log prices: each flag's discount, and by date inflation and recalibration."""
        return self.discounts.of(table, numbers)[0] | {"date": self.dating(homes)}

    def dating(self, homes: Features) -> np.ndarray:
        return self.deflator.at(homes.day) + self.adjustment.at(homes.day, homes.zone)

    def rows_of(self, numbers: np.ndarray) -> np.ndarray:
        """The row in `homes` of each of the matcher's homes, or -1 if it is new or taught nothing."""
        return np.where(numbers >= 0, self.positions[numbers], -1)

    def folds_of(self, numbers: np.ndarray) -> np.ndarray:
        """A home that training saw is valued by the model that left it out, so never by its own price."""
        rows = self.rows_of(numbers)
        return np.where(rows >= 0, self.ensemble.folds[rows], NEW)

    def training_homes(self) -> pd.DataFrame:
        """As the model saw them, with `price`, `date`, `lat` and `lon`, by their row in `homes`; but not the erased."""
        table = self.featurizer.inverse_transform(self.ensemble.market).join(
            self.homes[["price", "date", "lat", "lon"]]
        )
        return table[table["price"].notna()]

    def without(self, listing_ids: list[str]) -> "ValuationPipeline":
        """A new version that keeps no record of these ads' homes. What they taught stays until it is trained again."""
        record, held_out = self.record, self.record.held_out
        known = {*self.ads["listing_id"], *record.changes["listing_id"], *record.recalibrated_on}
        if unknown := set(listing_ids) - known:
            raise InputError(f"the model has no listing with the id {min(unknown)!r}")
        numbers = self.ads["home"][self.ads["listing_id"].isin(listing_ids)].unique()
        is_gone = self.ads["home"].isin(numbers)
        rows = self.positions[numbers][self.positions[numbers] >= 0]
        gone = {*listing_ids, *self.ads["listing_id"][is_gone]}
        record = replace(
            record,
            changes=record.changes[~record.changes["listing_id"].isin(gone)].reset_index(drop=True),
            held_out=None if held_out is None else held_out[~held_out["row"].isin(rows)].reset_index(drop=True),
            recalibrated_on=[listing_id for listing_id in record.recalibrated_on if listing_id not in gone],
        )
        return replace(
            self,
            matcher=self.matcher.without(numbers),
            ads=self.ads[~is_gone].reset_index(drop=True),
            homes=self.homes.drop(index=rows).reindex(self.homes.index),
            ensemble=self.ensemble.without(rows),
            record=record,
            version=digest(self.version, "without", numbers),
        )

    def _fit_discounts(self, training_set: TrainingSet, config: Config) -> Discounts:
        rows, reading, homes = training_set.flagged_rows, training_set.reading, training_set.links.homes
        if not len(rows):
            return Discounts()
        inputs = Inputs.of(reading).take(rows).in_city(self.city, config.space)
        errors = np.log(reading.listings["price"].to_numpy()[rows]) - self.predict(inputs, thread_count(config))
        return Discounts.fit(
            inputs.table, untaught_flags(reading.facts.table, homes, self.scope.deal), homes[rows], errors
        )


def _compared_columns(featurizer: Featurizer) -> list[str]:
    """What a report shows of a comparable."""
    numbers = [name for name in featurizer.numeric if not name.startswith(("photo_", "space_"))]
    words = [
        name for name in ("property_type", "district", "renovation", "condition") if name in featurizer.categorical
    ]
    return [
        "area_m2",
        *(name for name in numbers if name not in ("area_m2", "property_id", ENERGY, PROSE_AREA)),
        *words,
    ]


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:12]
