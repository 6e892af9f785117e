"""From a table of ads to a trained model."""

import logging
import re

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import Describer
from multimodal_avm.features.inputs import ENERGY, PROSE_AREA, Inputs
from multimodal_avm.ingest import conventions_of, read_listings
from multimodal_avm.model.cleaning import changes_table, gross_errors, untaught_flags
from multimodal_avm.model.cpi import Deflator
from multimodal_avm.model.discounts import Discounts
from multimodal_avm.model.fit import MEMBERS
from multimodal_avm.model.ignorance import Ignorance
from multimodal_avm.model.index import Adjustment
from multimodal_avm.model.lessons import Lessons
from multimodal_avm.model.modalities import judge_modalities
from multimodal_avm.model.provenance import Provenance
from multimodal_avm.model.scope import Scope
from multimodal_avm.model.sketches import sketches_of
from multimodal_avm.model.trained import Record, Trained, digest
from multimodal_avm.model.trees import trees_device
from multimodal_avm.model.validation import train_valuer
from multimodal_avm.model.valuer import NEW, Valuer
from multimodal_avm.model.weights import mix_weights
from multimodal_avm.space import City, load_city

WINSORISED = "winsorised: far from what like homes cost"

log = logging.getLogger(__name__)


def train(listings: pd.DataFrame, config: Config, learned: tuple[Lessons, Encoders] | None = None) -> Trained:
    """`learned` spares a caller that has already read these ads a second reading."""
    conventions, device = conventions_of(listings), trees_device(config, len(listings))
    city = load_city(config.model.space) if config.model.space else None
    encoders = learned[1] if learned else Encoders(config)
    lessons = learned[0] if learned else Lessons.of(listings, encoders)
    homes, market = lessons.homes, lessons.market

    inputs = lessons.inputs().in_city(city, config.space)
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

    weights = lessons.weights
    if config.model.target_mix:
        target = read_listings(config.model.target_mix, config, conventions)
        reading = lessons.reader.read(target.drop(columns=list(lessons.ignored), errors="ignore"), encoders)
        wanted = describer.apply(Inputs.of(reading).in_city(city, config.space))
        weights = weights * mix_weights(features, wanted, config.seed)
    log.info("LightGBM trains on: %s", device)
    valuer, held_out = train_valuer(features, log_prices, weights / weights.mean(), lessons.families, config, device)

    changes = changes_table(
        (homes["listing_id"][features.odd_area], "area_m2", "emptied: too small for the rest of the ad"),
        (homes["listing_id"][held_out.homes[gross_errors(held_out.errors) & ~held_out.later]], "price", WINSORISED),
    )
    reach = valuer.intervals.reach(config.score.level)
    record = Record(
        basis=_basis(market.deal, conventions.columns, config),
        snapshot_id=digest(log_prices, features.numbers, features.place, features.day),
        trained_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
        seed=config.seed,
        trees_device=device,
        ads=len(listings),
        dropped=conventions.dropped | lessons.ignored,
        modalities=modalities,
        validation=held_out.method,
        figures=held_out.figures(reach),
        member_errors=dict(zip(MEMBERS, held_out.member_errors, strict=True)),
        changes=pd.concat([lessons.changes, changes], ignore_index=True),
        provenance=Provenance.of(listings, config),
        held_out=held_out.table(homes["price"].to_numpy(), reach),
    )
    feature_version = digest(describer.number_columns, describer.categorical, encoders.text_spec, encoders.photo_spec)
    shown = homes.reindex(columns=["listing_id", "property_id", "date", "price", "lat", "lon"])
    return Trained(
        conventions=conventions,
        text_encoder=encoders.text_spec,
        photo_encoder=encoders.photo_spec,
        ignored=list(lessons.ignored),
        reader=lessons.reader,
        city=city,
        matcher=lessons.links.matcher,
        positions=lessons.positions,
        ads=lessons.reading.listings[["listing_id"]].assign(home=lessons.links.homes),
        homes=shown.join(inputs.table[_compared_columns(describer)]),
        describer=describer,
        deflator=deflator,
        valuer=valuer,
        adjustment=Adjustment(),
        discounts=_discounts(lessons, city, describer, deflator, valuer, config),
        ignorance=Ignorance.measure(inputs, describer, valuer, thread_count(config)),
        scope=Scope.of(features, inputs.table, market.deal, market.currency),
        score=config.score.model_copy(update={"as_of": None}),
        record=record,
        feature_version=feature_version,
        version=digest(record.snapshot_id, feature_version, held_out.errors),
        sketches=sketches,
    )


def _described(inputs: Inputs) -> tuple[Describer, Features]:
    describer = Describer.fit(inputs)
    return describer, describer.apply(inputs)


def _compared_columns(describer: Describer) -> list[str]:
    """What a report shows of a comparable."""
    numbers = [name for name in describer.numeric if not name.startswith(("photo_", "space_"))]
    words = [name for name in ("property_type", "district", "renovation", "condition") if name in describer.categorical]
    return [
        "area_m2",
        *(name for name in numbers if name not in ("area_m2", "property_id", ENERGY, PROSE_AREA)),
        *words,
    ]


def _discounts(
    lessons: Lessons, city: City | None, describer: Describer, deflator: Deflator, valuer: Valuer, config: Config
) -> Discounts:
    rows = lessons.flagged_rows
    if not len(rows):
        return Discounts()
    inputs = Inputs.of(lessons.reading).take(rows).in_city(city, config.space)
    homes = describer.apply(inputs)
    ordinary = valuer.log_prices(homes, np.full(len(rows), NEW), thread_count(config))[0] + deflator.at(homes.day)
    errors = np.log(lessons.reading.listings["price"].to_numpy()[rows]) - ordinary
    flags = untaught_flags(lessons.reading.facts.table, lessons.links.homes, lessons.market.deal)
    return Discounts.fit(inputs.table, flags, lessons.links.homes[rows], errors)


def _basis(deal: str | None, headers: dict[str, str], config: Config) -> str:
    if deal == "rent":
        return "rents"
    telling = " ".join(header for header, column in headers.items() if column in ("price", "date"))
    says_sold = re.search(r"sold|transaction|closing|sale[\W_]?date|date[\W_]of[\W_]sale", telling, re.IGNORECASE)
    return config.model.basis or ("sales" if says_sold else "asking")
