"""Values ads with a trained model. Each row's value depends on that row alone."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.facts.reading import Reading
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import Describer
from multimodal_avm.features.inputs import NEVER_EMPTY, Inputs
from multimodal_avm.model.index import YEAR
from multimodal_avm.model.scope import Objection, verdicts
from multimodal_avm.model.trained import Trained

ONE_DEVIATION = 0.6827
DRIFT_A_YEAR = 0.07  # how far, in logs, a market may well stray from its index in a year
DRIFT_FREE_DAYS = 90
CONFIDENCE = {"high": 0.13, "medium": 0.20, "low": np.inf}  # by the largest fsd, as in the mortgage trade


@dataclass
class Subjects:
    """Ads made ready for the value model."""

    reading: Reading
    inputs: Inputs
    features: Features  # dated as they are to be valued
    numbers: np.ndarray  # the matcher's number for a home that training saw, else -1
    folds: np.ndarray

    @classmethod
    def of(cls, listings: pd.DataFrame, trained: Trained, encoders: Encoders) -> "Subjects":
        unread = ["price", *trained.ignored, *["photos"] * (trained.photo_encoder is None)]
        reading = trained.reader.read(listings.drop(columns=unread, errors="ignore"), encoders)
        inputs, as_of = Inputs.of(reading), encoders.config.score.as_of
        own = inputs.table.get("date", pd.Series(pd.NaT, inputs.table.index, "datetime64[us]"))
        latest = pd.to_datetime(trained.scope.last_day, unit="D")
        inputs.table["date"] = pd.Timestamp(as_of) if as_of else own.fillna(latest)
        inputs = inputs.in_city(trained.city, encoders.config.space)
        features = trained.describer.apply(inputs)
        numbers = trained.matcher.recognise(reading.listings, reading.prose.texts, reading.album)[0]
        folds = trained.valuer.folds_of(np.where(numbers >= 0, trained.positions[numbers], -1))
        return cls(reading, inputs, features, numbers, folds)


def outside_the_fits(trained: Trained, subjects: Subjects) -> pd.DataFrame:
    """What is added to the valuer's log prices: each flag's discount, and the date's inflation and recalibration."""
    days, zones = subjects.features.day, subjects.features.zone
    discounts = trained.discounts.of(subjects.inputs.table, subjects.numbers)[0]
    return discounts.assign(date=trained.deflator.at(days) + trained.adjustment.at(days, zones))


def value(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    """status, reason, value, low, high, fsd and confidence."""
    features, valuer, threads, level = subjects.features, trained.valuer, thread_count(config), config.score.level
    middles, spreads = valuer.log_prices(features, subjects.folds, threads)
    spreads *= trained.adjustment.widening(features.zone)
    bounds = valuer.bounds(features, subjects.folds, middles, spreads, level, threads)
    deviation = spreads.mean(1) * valuer.intervals.reach(ONE_DEVIATION)

    # Calibration saw no ads that lack what training had, no dates far ahead and no discounted flags.
    lacks = trained.ignorance.of(subjects.inputs)
    lacking = lacks.to_numpy().sum(1)
    years_ahead = np.nan_to_num(features.day - trained.scope.last_day - DRIFT_FREE_DAYS).clip(min=0) / YEAR
    unseen = lacking + DRIFT_A_YEAR**2 * years_ahead + trained.discounts.of(subjects.inputs.table, subjects.numbers)[1]
    bounds = np.hypot(bounds, NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(unseen)[:, None]) * [-1, 1]
    fsd = np.sqrt(deviation**2 + unseen)

    objections = [
        *trained.scope.objections(subjects.reading, subjects.inputs, features),
        *_too_little(subjects, trained.describer, lacks, deviation),
    ]
    table = verdicts(objections, len(features))
    middles += outside_the_fits(trained, subjects).to_numpy().sum(1) + np.log1p(-config.score.asking_discount)
    middles[table["status"].isin(["refused", "rejected"])] = np.nan
    table["value"], table["low"], table["high"] = np.exp([middles, *(middles + bounds.T)])
    table["fsd"] = np.where(np.isnan(middles), np.nan, fsd.round(4))
    table["confidence"] = pd.cut(table["fsd"], [-1, *CONFIDENCE.values()], labels=list(CONFIDENCE)).astype("str")
    return table


def _too_little(
    subjects: Subjects, describer: Describer, lacks: pd.DataFrame, deviation: np.ndarray
) -> list[Objection]:
    features = subjects.features
    has_modality = [abs(matrix).sum(axis=1) > 0 for matrix in features.vectors.values()]
    stated = ~np.isin(describer.numeric, NEVER_EMPTY)
    known = [(~features.gaps & stated).any(1), (features.categories >= 0).any(1), features.vagueness >= 0]
    blank = np.flatnonzero(~np.column_stack([*known, *has_modality]).any(axis=1))
    scant = np.flatnonzero(lacks.to_numpy().sum(1) > deviation**2 / 2)
    worst = lacks.columns[lacks.to_numpy()[scant].argmax(1)] if len(scant) else []
    return [
        Objection("refused", blank, "too little is known: the ad has nothing that the model uses"),
        Objection("review", scant, [f"too little is known: no {name}" for name in worst]),
    ]
