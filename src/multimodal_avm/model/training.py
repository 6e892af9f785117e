"""From a table of ads to a trained model."""

import logging
import re

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.errors import InputError
from multimodal_avm.facts.reading import Reader, Reading
from multimodal_avm.features.describer import Describer
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.ingest import choose_market, conventions_of, mend_places, read_listings
from multimodal_avm.link import Links, merge_homes
from multimodal_avm.model.cleaning import changes_table, flagged_out, gross_errors
from multimodal_avm.model.cpi import Deflator
from multimodal_avm.model.fit import MEMBERS
from multimodal_avm.model.giveaways import find_giveaways
from multimodal_avm.model.ignorance import Ignorance
from multimodal_avm.model.index import Adjustment
from multimodal_avm.model.intervals import homes_needed
from multimodal_avm.model.modalities import judge_modalities
from multimodal_avm.model.scope import Scope
from multimodal_avm.model.trained import Record, Trained, digest
from multimodal_avm.model.trees import trees_device
from multimodal_avm.model.validation import train_valuer
from multimodal_avm.model.weights import mix_weights, row_weights
from multimodal_avm.space import load_city

MIN_HOMES = 20
MAX_COLUMNS = 1000

log = logging.getLogger(__name__)


def train(listings: pd.DataFrame, config: Config) -> Trained:
    conventions, device = conventions_of(listings), trees_device(config, len(listings))
    city = load_city(config.model.space) if config.model.space else None
    market = choose_market(listings, config)
    ads = mend_places(listings)[market.left_out == ""].reset_index(drop=True)
    _check_count(len(ads), listings, config)
    ad_weights = row_weights(ads, config.model.weight_column)
    ignored = _ignored_columns(ads, config)
    ads = ads.drop(columns=list(ignored))

    encoders = Encoders(config)
    reader, reading, links = Reader.learn(ads, encoders)
    flagged = flagged_out(reading.facts.table, links.homes, market.deal)
    homes = merge_homes(ads.assign(price=ads["price"].where(flagged == "")), links, reading.album)
    taught = np.flatnonzero(homes["price"].notna())
    positions = pd.Index(taught).get_indexer(homes.index)
    homes = homes.iloc[taught].reset_index(drop=True)
    log.info("%d ads are %d homes to learn from", len(ads), len(homes))
    _check_count(len(homes), listings, config)

    inputs = _merged_inputs(reading, links, homes).in_city(city, config.space)
    describer = Describer.fit(inputs)
    features = describer.apply(inputs)
    deflator = Deflator.read(config.model.cpi, features.day)
    log_prices = np.log(homes["price"].to_numpy()) - deflator.at(features.day)
    modalities = judge_modalities(features, describer.number_columns, log_prices, config.model, config.seed)
    for name, modality in modalities.items():
        log.info("%s: %s", name, modality)
    if unused := [name for name, modality in modalities.items() if not modality.used]:
        inputs = inputs.without(unused)
        describer = Describer.fit(inputs)
        features = describer.apply(inputs)

    weights = ad_weights[homes["row"]]
    if config.model.target_mix:
        target = read_listings(config.model.target_mix, config, conventions)
        target = Inputs.of(reader.read(target.drop(columns=list(ignored), errors="ignore"), encoders))
        weights = weights * mix_weights(features, describer.apply(target.in_city(city, config.space)), config.seed)
    families = np.unique(links.families[homes["row"]], return_inverse=True)[1]
    log.info("LightGBM trains on: %s", device)
    valuer, held_out = train_valuer(features, log_prices, weights / weights.mean(), families, config, device)

    ids, crossed = homes["listing_id"], ~held_out.later
    errors = np.full(len(homes), np.nan)
    errors[held_out.homes[crossed]] = held_out.errors[crossed]
    doubted = ads[ads[schema.DOUBTS] != ""]
    snapshot_id = digest(log_prices, features.numbers, features.place, features.day)
    record = Record(
        basis=_basis(market.deal, conventions.columns, config),
        snapshot_id=snapshot_id,
        trained_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
        seed=config.seed,
        trees_device=device,
        ads=len(listings),
        dropped=conventions.dropped | ignored,
        modalities=modalities,
        validation=held_out.method,
        figures=held_out.figures(valuer.intervals.reach(config.score.level)),
        member_errors=dict(zip(MEMBERS, held_out.member_errors, strict=True)),
        changes=changes_table(
            (
                listings["listing_id"][market.left_out != ""],
                "row",
                "left out: " + market.left_out[market.left_out != ""],
            ),
            (ads["listing_id"][flagged != ""], "row", "left out: " + flagged[flagged != ""]),
            (doubted["listing_id"], "cell", "emptied: " + doubted[schema.DOUBTS]),
            (ids[features.odd_area], "area_m2", "emptied: too small for the rest of the ad"),
            (ids[gross_errors(errors)], "price", "winsorised: far from what like homes cost"),
        ),
    )
    feature_version = digest(describer.number_columns, describer.categorical, encoders.text_spec, encoders.photo_spec)
    return Trained(
        conventions=conventions,
        text_encoder=encoders.text_spec,
        photo_encoder=encoders.photo_spec,
        ignored=list(ignored),
        reader=reader,
        city=city,
        matcher=links.matcher,
        positions=positions,
        ads=pd.DataFrame({"listing_id": ads["listing_id"], "home": links.homes}),
        homes=homes.reindex(columns=["listing_id", "property_id", "date", "price", "lat", "lon"]).assign(
            area_m2=inputs.table["area_m2"], error=errors
        ),
        describer=describer,
        deflator=deflator,
        valuer=valuer,
        adjustment=Adjustment(),
        ignorance=Ignorance.measure(inputs, describer, valuer, thread_count(config)),
        scope=Scope.of(features, inputs.table, market.deal, market.currency),
        score=config.score.model_copy(update={"as_of": None}),
        record=record,
        feature_version=feature_version,
        version=digest(snapshot_id, feature_version, held_out.errors),
    )


def _check_count(count: int, listings: pd.DataFrame, config: Config) -> None:
    needed = max(MIN_HOMES, homes_needed(config.score.level))
    if count < needed:
        raise InputError(
            f"{listings.attrs.get('path', 'the listings')}: a model with {100 * config.score.level:g}% intervals needs "
            f"at least {needed} different homes with a price, and there are {count}"
        )


def _ignored_columns(ads: pd.DataFrame, config: Config) -> dict[str, str]:
    settings, source = config.model, ads.attrs.get("path", "the listings")
    if ads.shape[1] > MAX_COLUMNS:
        raise InputError(f"{source}: it has {ads.shape[1]} columns, and a model takes at most {MAX_COLUMNS}")
    if unknown := [name for name in (*settings.keep, *settings.drop) if name not in ads]:
        raise InputError(f"{source}: the config names the column {unknown[0]!r}, which is not among those read")
    if needed := {"price", "listing_id"} & set(settings.drop):
        raise InputError(f"`model.drop` can't hold {needed.pop()}")
    ignored = dict.fromkeys(settings.drop, "the config drops it")
    for modality, columns in (("text", schema.PROSE), ("photos", ("photos",))):
        if getattr(settings, modality) == "off":
            ignored |= {name: f"`model.{modality}` is off" for name in columns if name in ads}
    if settings.weight_column:
        ignored[settings.weight_column] = "it holds the weights"
    found = find_giveaways(ads.drop(columns=list(ignored)), settings.keep)
    for name, why in found.items():
        log.info("left out the column %r: %s (`model.keep` keeps it)", name, why)
    return ignored | found


def _merged_inputs(reading: Reading, links: Links, homes: pd.DataFrame) -> Inputs:
    """Each home's latest ad, with its gaps filled from the home's other ads and the median of their areas and places."""
    every, rows = Inputs.of(reading), homes["row"].to_numpy()
    inputs = every.take(rows)
    reposted = np.bincount(links.homes)[links.homes] > 1
    others = every.table[reposted].groupby(links.homes[reposted])
    noisy = [name for name in ("area_m2", "lat", "lon") if name in every.table]
    medians, firsts = (
        table.reindex(links.homes[rows]).reset_index(drop=True) for table in (others[noisy].median(), others.first())
    )
    inputs.table = inputs.table.assign(**medians.fillna(inputs.table[noisy])).fillna(firsts)
    return inputs


def _basis(deal: str | None, headers: dict[str, str], config: Config) -> str:
    if deal == "rent":
        return "rents"
    telling = " ".join(header for header, column in headers.items() if column in ("price", "date"))
    says_sold = re.search(r"sold|transaction|closing|sale[\W_]?date|date[\W_]of[\W_]sale", telling, re.IGNORECASE)
    return config.model.basis or ("sales" if says_sold else "asking")
