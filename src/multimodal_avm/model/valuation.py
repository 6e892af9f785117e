"""The table that scoring gives: each ad's value, its home, and the versions that made it."""

import datetime
from dataclasses import dataclass
from itertools import compress
from statistics import NormalDist

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.evidence import carried
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import NEVER_EMPTY, Inputs
from multimodal_avm.frames import Column, picked, table_from, text_array, text_column
from multimodal_avm.link.linker import home_ids, property_ids
from multimodal_avm.link.links import overruled, report_repeated_ids, said_of_pairs
from multimodal_avm.link.records import Records
from multimodal_avm.model.index import YEAR
from multimodal_avm.model.overrides import ComparableOverrides, in_usual_words, with_joined
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.scope import REFUSED, STATUSES, Objection, verdicts
from multimodal_avm.reasons import because, briefly

ONE_DEVIATION = 0.6827
DRIFT_A_YEAR = 0.07  # how far, in logs, a market may well stray from its index in a year
DRIFT_FREE_DAYS = 90
CONFIDENCE = {"high": 0.13, "medium": 0.20, "low": np.inf}  # by the largest fsd, as in the mortgage trade


@dataclass
class Subjects:
    """Ads made ready for the value model."""

    reading: Reading
    records: Records
    inputs: Inputs
    features: Features  # dated as they are to be valued
    numbers: np.ndarray  # the matcher's number for a home that training saw, else -1
    folds: np.ndarray
    overruling: ComparableOverrides | None = None  # what an appraiser has said of their comparables

    @classmethod
    def of(cls, listings: pd.DataFrame, trained: ValuationPipeline, encoders: Encoders) -> "Subjects":
        reading = trained.reader.read(readable(listings, trained), encoders)
        inputs, as_of = Inputs.of(reading), encoders.config.score.as_of
        if as_of or "date" not in inputs.table or np.isnat(inputs.table["date"].to_numpy()).any():
            own = inputs.table.get("date", pd.Series(pd.NaT, inputs.table.index, "datetime64[us]"))
            latest = pd.to_datetime(trained.scope.last_day, unit="D")
            inputs.table["date"] = pd.Timestamp(as_of) if as_of else own.fillna(latest)
        inputs = inputs.in_city(trained.city, encoders.config.space)
        records = Records.of(reading.listings, reading.prose.texts, reading.photo_results)
        numbers = trained.matcher.recognise(records)[0]
        if is_corrected := schema.CORRECTED in listings:
            inputs = in_usual_words(inputs, reading, trained.describer)
            numbers = with_joined(numbers, listings, trained)
        folds = trained.valuer.folds_of(np.where(numbers >= 0, trained.positions[numbers], -1))
        subjects = cls(reading, records, inputs, trained.describer.apply(inputs), numbers, folds)
        if is_corrected:
            subjects.overruling = ComparableOverrides.of(subjects, trained, encoders)
        return subjects


def readable(listings: pd.DataFrame, trained: ValuationPipeline) -> pd.DataFrame:
    """The columns that scoring may look at."""
    unread = {"price", *trained.ignored, *["photos"] * (trained.photo_encoder is None)}
    listings = (
        listings.copy(deep=False)
        if unread.isdisjoint(listings.columns)
        else listings.drop(columns=list(unread), errors="ignore")
    )
    listings.attrs = {}  # pandas would copy them at every step
    return listings


def outside_the_fits(trained: ValuationPipeline, subjects: Subjects) -> pd.DataFrame:
    """What is added to the valuer's log prices: discounts, inflation, recalibration and appraisers' comparables."""
    discounts = trained.discounts.of(subjects.inputs.table, subjects.numbers)[0]
    return pd.DataFrame(discounts | _shifts(trained, subjects))


def _shifts(trained: ValuationPipeline, subjects: Subjects) -> dict[str, np.ndarray]:
    days, zones = subjects.features.day, subjects.features.zone
    dating = {"date": trained.deflator.at(days) + trained.adjustment.at(days, zones)}
    return dating | ({"correction": subjects.overruling.shifts} if subjects.overruling else {})


def value(subjects: Subjects, trained: ValuationPipeline, config: Config) -> pd.DataFrame:
    """status, reason, value, low, high, fsd and confidence."""
    return table_from(value_columns(subjects, trained, config), len(subjects.folds))


def value_columns(subjects: Subjects, trained: ValuationPipeline, config: Config) -> dict[str, Column]:
    features, valuer, threads, level = subjects.features, trained.valuer, thread_count(config), config.score.level
    middles, spreads = valuer.log_prices(features, subjects.folds, threads)
    spreads *= trained.adjustment.widening(features.zone)
    bounds = valuer.bounds(features, subjects.folds, middles, spreads, level, threads)
    deviation = spreads.mean(1) * valuer.intervals.reach(ONE_DEVIATION)

    # Calibration saw no ads that lack what training had, no dates far ahead and no discounted flags.
    lacks = trained.ignorance.of(
        subjects.inputs, set(compress(trained.describer.numeric, np.atleast_1d(~features.gaps.any(0))))
    )
    lacking = sum(lacks.values(), np.zeros(len(features)))
    years_ahead = np.nan_to_num(features.day - trained.scope.last_day - DRIFT_FREE_DAYS).clip(min=0) / YEAR
    discounts, discounting = trained.discounts.of(subjects.inputs.table, subjects.numbers)
    unseen = lacking + DRIFT_A_YEAR**2 * years_ahead + discounting
    bounds = np.hypot(bounds, NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(unseen)[:, None]) * [-1, 1]

    objections = [
        *trained.scope.objections(subjects.reading, subjects.inputs, features),
        *_too_little(subjects, trained.describer, lacks, np.flatnonzero(lacking > deviation**2 / 2)),
    ]
    gravity, reasons = verdicts(objections, len(features))
    is_valued = gravity < REFUSED
    middles += sum((discounts | _shifts(trained, subjects)).values()) + np.log1p(-config.score.asking_discount)
    middles[~is_valued] = np.nan
    fsd = np.where(is_valued, np.sqrt(deviation**2 + unseen).round(4), np.nan)
    grades = np.where(is_valued, np.searchsorted(list(CONFIDENCE.values()), fsd), -1)
    return {
        "status": picked(STATUSES, gravity),
        "reason": text_array(list(map(briefly, reasons))),
        "reasons": np.fromiter(reasons, object, len(reasons)),
        "value": np.exp(middles),
        "low": np.exp(middles + bounds[:, 0]),
        "high": np.exp(middles + bounds[:, 1]),
        "fsd": fsd,
        "confidence": picked(list(CONFIDENCE), grades),
    }


def _too_little(
    subjects: Subjects, describer: Featurizer, lacks: dict[str, np.ndarray], scant: np.ndarray
) -> list[Objection]:
    features = subjects.features
    has_modality = [abs(matrix).sum(axis=1) > 0 for matrix in features.vectors.values()]
    stated = np.array([name not in NEVER_EMPTY for name in describer.numeric], bool)
    known = [(~features.gaps & stated).any(1), (features.categories >= 0).any(1), features.vagueness >= 0]
    blank = np.flatnonzero(~np.column_stack([*known, *has_modality]).any(axis=1))
    worst = np.array(list(lacks))[np.argmax([costs[scant] for costs in lacks.values()], 0)] if len(scant) else []
    return [
        Objection("refused", blank, because("nothing_known")),
        Objection("review", scant, [because("missing", str(name)) for name in worst]),
    ]


def values_table(subjects: Subjects, trained: ValuationPipeline, config: Config) -> pd.DataFrame:
    homes = scored_homes(subjects.reading.listings, subjects.records, trained, config)
    columns = unlinked_columns(subjects, trained, config)
    columns["property_id"] = shared_ids(pd.Series(columns["property_id"]), homes)
    return table_from(columns, len(homes))


def scored_homes(listings: pd.DataFrame, records: Records, trained: ValuationPipeline, config: Config) -> np.ndarray:
    """Each ad's home among these ads, by the model's weights and appraisers' word."""
    report_repeated_ids(listings)
    homes = home_ids(records, config.link.threshold, trained.matcher.weights)
    return overruled(homes, said_of_pairs(carried(listings)), records, trained.matcher.weights)


def unlinked_table(subjects: Subjects, trained: ValuationPipeline, config: Config) -> pd.DataFrame:
    """What depends on each row alone: `property_id` is filled only for the homes that training saw."""
    return table_from(unlinked_columns(subjects, trained, config), len(subjects.folds))


def shared_ids(known: pd.Series, homes: np.ndarray) -> pd.Series:
    """Reposts take the id of a trained home among them, or else that of their own cluster."""
    distinct, home = np.unique(homes, return_inverse=True)
    ids, seen = property_ids(distinct).to_numpy(object), np.flatnonzero(~known.array.isna())[::-1]
    theirs = known.to_numpy(object)[seen]
    ids[home[seen]] = theirs
    ids = ids[home]
    ids[seen] = theirs
    return text_column(ids)


def unlinked_columns(subjects: Subjects, trained: ValuationPipeline, config: Config) -> dict[str, Column]:
    listings, discount = subjects.reading.listings, config.score.asking_discount

    def same(text: str) -> pd.api.extensions.ExtensionArray:
        return picked([text], np.zeros(len(listings), int))

    days, which = np.unique(subjects.features.day, return_inverse=True)
    dates = [None if np.isnan(day) else str(np.datetime64(int(day), "D")) for day in days]
    is_seen = subjects.numbers >= 0
    known = property_ids(trained.matcher.home_ids[subjects.numbers[is_seen]]).tolist() if is_seen.any() else []
    return {
        "listing_id": listings["listing_id"],
        **{name: column for name, column in value_columns(subjects, trained, config).items() if name != "reasons"},
        "property_id": picked(known, np.where(is_seen, is_seen.cumsum() - 1, -1)),
        "model_version": same(trained.version),
        "feature_version": same(trained.feature_version),
        "snapshot_id": same(trained.record.snapshot_id),
        "as_of": picked(dates, which),
        "valued_at": same(f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"),
        "basis": same(f"asking less {100 * discount:g}%" if discount else trained.record.basis),
        "seen_in_training": is_seen,
    }
