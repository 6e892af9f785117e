"""Values ads with a trained model. Each row's value depends on that row alone."""

from dataclasses import dataclass
from itertools import compress
from statistics import NormalDist

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.facts.reading import Reading
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import Describer
from multimodal_avm.features.inputs import NEVER_EMPTY, Inputs
from multimodal_avm.frames import Column, picked, table_from, text_array
from multimodal_avm.link.records import Records
from multimodal_avm.model.index import YEAR
from multimodal_avm.model.overruling import Overruling, in_usual_words, with_joined
from multimodal_avm.model.scope import REFUSED, STATUSES, Objection, verdicts
from multimodal_avm.model.trained import Trained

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
    overruling: Overruling | None = None  # what an appraiser has said of their comparables

    @classmethod
    def of(cls, listings: pd.DataFrame, trained: Trained, encoders: Encoders) -> "Subjects":
        reading = trained.reader.read(readable(listings, trained), encoders)
        inputs, as_of = Inputs.of(reading), encoders.config.score.as_of
        if as_of or "date" not in inputs.table or np.isnat(inputs.table["date"].to_numpy()).any():
            own = inputs.table.get("date", pd.Series(pd.NaT, inputs.table.index, "datetime64[us]"))
            latest = pd.to_datetime(trained.scope.last_day, unit="D")
            inputs.table["date"] = pd.Timestamp(as_of) if as_of else own.fillna(latest)
        inputs = inputs.in_city(trained.city, encoders.config.space)
        records = Records.of(reading.listings, reading.prose.texts, reading.album)
        numbers = trained.matcher.recognise(records)[0]
        if is_corrected := schema.CORRECTED in listings:
            inputs = in_usual_words(inputs, reading, trained.describer)
            numbers = with_joined(numbers, listings, trained)
        folds = trained.valuer.folds_of(np.where(numbers >= 0, trained.positions[numbers], -1))
        subjects = cls(reading, records, inputs, trained.describer.apply(inputs), numbers, folds)
        if is_corrected:
            subjects.overruling = Overruling.of(subjects, trained, encoders)
        return subjects


def readable(listings: pd.DataFrame, trained: Trained) -> pd.DataFrame:
    """The columns that scoring may look at."""
    unread = {"price", *trained.ignored, *["photos"] * (trained.photo_encoder is None)}
    listings = (
        listings.copy(deep=False)
        if unread.isdisjoint(listings.columns)
        else listings.drop(columns=list(unread), errors="ignore")
    )
    listings.attrs = {}  # pandas would copy them at every step
    return listings


def outside_the_fits(trained: Trained, subjects: Subjects) -> pd.DataFrame:
    """What is added to the valuer's log prices: discounts, inflation, recalibration and appraisers' comparables."""
    discounts = trained.discounts.of(subjects.inputs.table, subjects.numbers)[0]
    return pd.DataFrame(discounts | _shifts(trained, subjects))


def _shifts(trained: Trained, subjects: Subjects) -> dict[str, np.ndarray]:
    days, zones = subjects.features.day, subjects.features.zone
    dating = {"date": trained.deflator.at(days) + trained.adjustment.at(days, zones)}
    return dating | ({"correction": subjects.overruling.shifts} if subjects.overruling else {})


def value(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    """status, reason, value, low, high, fsd and confidence."""
    return table_from(value_columns(subjects, trained, config), len(subjects.folds))


def value_columns(subjects: Subjects, trained: Trained, config: Config) -> dict[str, Column]:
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
        "reason": text_array(reasons),
        "value": np.exp(middles),
        "low": np.exp(middles + bounds[:, 0]),
        "high": np.exp(middles + bounds[:, 1]),
        "fsd": fsd,
        "confidence": picked(list(CONFIDENCE), grades),
    }


def _too_little(
    subjects: Subjects, describer: Describer, lacks: dict[str, np.ndarray], scant: np.ndarray
) -> list[Objection]:
    features = subjects.features
    has_modality = [abs(matrix).sum(axis=1) > 0 for matrix in features.vectors.values()]
    stated = np.array([name not in NEVER_EMPTY for name in describer.numeric], bool)
    known = [(~features.gaps & stated).any(1), (features.categories >= 0).any(1), features.vagueness >= 0]
    blank = np.flatnonzero(~np.column_stack([*known, *has_modality]).any(axis=1))
    worst = np.array(list(lacks))[np.argmax([costs[scant] for costs in lacks.values()], 0)] if len(scant) else []
    return [
        Objection("refused", blank, "too little is known: the ad has nothing that the model uses"),
        Objection("review", scant, [f"too little is known: no {name}" for name in worst]),
    ]
