"""From a table of ads to a trained model."""

import logging
import re

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import ENERGY, PROSE_AREA, Inputs
from multimodal_avm.ingest import conventions_of, read_listings
from multimodal_avm.model.ensemble import NEW, Ensemble, train_valuer
from multimodal_avm.model.flags import Discounts, changes_table, gross_errors, untaught_flags
from multimodal_avm.model.fold_model import MEMBERS
from multimodal_avm.model.index import Adjustment, Deflator
from multimodal_avm.model.missingness import MissingnessVariance
from multimodal_avm.model.modalities import judge_modalities
from multimodal_avm.model.pipeline import TrainingRecord, ValuationPipeline, digest
from multimodal_avm.model.record import Provenance, sketches_of
from multimodal_avm.model.scope import Scope
from multimodal_avm.model.training_set import TrainingSet, mix_weights
from multimodal_avm.model.trees import trees_device
from multimodal_avm.space import City, load_city

WINSORISED = "winsorised: far from what like homes cost"

log = logging.getLogger(__name__)


def train(
    listings: pd.DataFrame, config: Config, learned: tuple[TrainingSet, Encoders] | None = None
) -> ValuationPipeline:
    """`learned` spares a caller that has already read these ads a second reading."""
    conventions, device = conventions_of(listings), trees_device(config, len(listings))
    city = load_city(config.model.space) if config.model.space else None
    encoders = learned[1] if learned else Encoders(config)
    training_set = learned[0] if learned else TrainingSet.of(listings, encoders)
    homes, market = training_set.homes, training_set.market

    inputs = training_set.inputs().in_city(city, config.space)
    sketches = sketches_of(inputs.embeddings, config.seed)
    describer, features = _described(inputs)
    deflator = Deflator.read(config.model.cpi, features.day)
    log_prices = np.log(homes["price"].to_numpy()) - deflator.at(features.day)
    modalities = judge_modalities(features, describer.number_columns, log_prices, config.model, config.seed)
    for name, modality in modalities.items():
        log.info("%s: %s", name, modality)
    if unused := [name for name, modality in modalities.items() if not modality.used]:
        inputs = inputs.without(unused)
        describer, features = _described(inputs)

    weights = training_set.weights
    if config.model.target_mix:
        target = read_listings(config.model.target_mix, config, conventions)
        reading = training_set.reader.read(target.drop(columns=list(training_set.ignored), errors="ignore"), encoders)
        wanted = describer.apply(Inputs.of(reading).in_city(city, config.space))
        weights = weights * mix_weights(features, wanted, config.seed)
    log.info("LightGBM trains on: %s", device)
    valuer, held_out = train_valuer(
        features, log_prices, weights / weights.mean(), training_set.families, config, device
    )

    changes = changes_table(
        (homes["listing_id"][features.odd_area], "area_m2", "emptied: too small for the rest of the ad"),
        (homes["listing_id"][held_out.homes[gross_errors(held_out.errors) & ~held_out.later]], "price", WINSORISED),
    )
    reach = valuer.intervals.reach(config.score.level)
    record = TrainingRecord(
        basis=_basis(market.deal, conventions.columns, config),
        snapshot_id=digest(log_prices, features.numbers, features.place, features.day),
        trained_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
        seed=config.seed,
        trees_device=device,
        ads=len(listings),
        dropped=conventions.dropped | training_set.ignored,
        modalities=modalities,
        validation=held_out.method,
        figures=held_out.figures(reach),
        member_errors=dict(zip(MEMBERS, held_out.member_errors, strict=True)),
        changes=pd.concat([training_set.changes, changes], ignore_index=True),
        provenance=Provenance.of(listings, config),
        held_out=held_out.table(homes["price"].to_numpy(), reach),
    )
    feature_version = digest(describer.number_columns, describer.categorical, encoders.text_spec, encoders.photo_spec)
    shown = homes.reindex(columns=["listing_id", "property_id", "date", "price", "lat", "lon"])
    return ValuationPipeline(
        conventions=conventions,
        text_encoder=encoders.text_spec,
        photo_encoder=encoders.photo_spec,
        ignored=list(training_set.ignored),
        reader=training_set.reader,
        city=city,
        matcher=training_set.links.matcher,
        positions=training_set.positions,
        ads=training_set.reading.listings[["listing_id"]].assign(home=training_set.links.homes),
        homes=shown.join(inputs.table[_compared_columns(describer)]),
        describer=describer,
        deflator=deflator,
        valuer=valuer,
        adjustment=Adjustment(),
        discounts=_discounts(training_set, city, describer, deflator, valuer, config),
        ignorance=MissingnessVariance.measure(inputs, describer, valuer, thread_count(config)),
        scope=Scope.of(features, inputs.table, market.deal, market.currency),
        score=config.score.model_copy(update={"as_of": None}),
        record=record,
        feature_version=feature_version,
        version=digest(record.snapshot_id, feature_version, held_out.errors),
        sketches=sketches,
    )


def _described(inputs: Inputs) -> tuple[Featurizer, Features]:
    describer = Featurizer.fit(inputs)
    return describer, describer.apply(inputs)


def _compared_columns(describer: Featurizer) -> list[str]:
    """What a report shows of a comparable."""
    numbers = [name for name in describer.numeric if not name.startswith(("photo_", "space_"))]
    words = [name for name in ("property_type", "district", "renovation", "condition") if name in describer.categorical]
    return [
        "area_m2",
        *(name for name in numbers if name not in ("area_m2", "property_id", ENERGY, PROSE_AREA)),
        *words,
    ]


def _discounts(
    training_set: TrainingSet,
    city: City | None,
    describer: Featurizer,
    deflator: Deflator,
    valuer: Ensemble,
    config: Config,
) -> Discounts:
    rows = training_set.flagged_rows
    if not len(rows):
        return Discounts()
    inputs = Inputs.of(training_set.reading).take(rows).in_city(city, config.space)
    homes = describer.apply(inputs)
    ordinary = valuer.log_prices(homes, np.full(len(rows), NEW), thread_count(config))[0] + deflator.at(homes.day)
    errors = np.log(training_set.reading.listings["price"].to_numpy()[rows]) - ordinary
    flags = untaught_flags(training_set.reading.facts.table, training_set.links.homes, training_set.market.deal)
    return Discounts.fit(inputs.table, flags, training_set.links.homes[rows], errors)


def _basis(deal: str | None, headers: dict[str, str], config: Config) -> str:
    if deal == "rent":
        return "rents"
    telling = " ".join(header for header, column in headers.items() if column in ("price", "date"))
    says_sold = re.search(r"sold|transaction|closing|sale[\W_]?date|date[\W_]of[\W_]sale", telling, re.IGNORECASE)
    return config.model.basis or ("sales" if says_sold else "asking")
