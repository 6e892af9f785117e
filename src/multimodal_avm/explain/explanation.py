"""All that one home's value rests on, as plain data. Its text has no contacts, and its numbers no NaN."""

import importlib.metadata
import math
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import ScoreConfig
from multimodal_avm.explain.comparables import Comparable, comparables_grid, homes_around
from multimodal_avm.explain.effects import by_input, column_effects, in_money
from multimodal_avm.explain.facts import Fact, facts_of, marked_prose
from multimodal_avm.explain.groups import GROUPS, group_of
from multimodal_avm.explain.passages import Piece
from multimodal_avm.explain.pictures import Picture, pictures
from multimodal_avm.explain.plain import plain
from multimodal_avm.explain.removal import Sentence, sentence_effects
from multimodal_avm.explain.what_if import WhatIf, what_ifs
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.valuation import Valuation
from multimodal_avm.reasons import Reason
from multimodal_avm.text.masking.contacts import redact

LIBRARIES = ("multimodal-avm", "lightgbm", "numpy", "scipy", "onnxruntime")


MAP_MARGIN = 3  # times the distance of the furthest comparable
_OUTPUTS = ("listing_id", "status", "value", "low", "high", "fsd", "confidence", "as_of", "valued_at")


@dataclass
class ModelRecord:
    basis: str  # asking, sales or rents
    asking_discount: float
    homes: int
    modalities: list[str]  # of text and photos, those whose wording or look it uses
    first_date: str | None
    last_date: str | None
    median_error: float  # these three are shares, on homes that a fit left out
    coverage: float
    level: float  # of the intervals that `coverage` is of
    is_out_of_time: bool
    model_version: str
    feature_version: str
    snapshot_id: str
    trained_at: str
    seed: int
    encoders: list[str]
    libraries: list[str]


def record_of(pipeline: ValuationPipeline, score: ScoreConfig) -> ModelRecord:
    record, encoders = pipeline.record, filter(None, (pipeline.text_encoder, pipeline.photo_encoder))
    first, last = pd.to_datetime([pipeline.scope.first_day, pipeline.scope.last_day], unit="D")
    return ModelRecord(
        basis=record.basis,
        asking_discount=score.asking_discount,
        homes=int(pipeline.homes["price"].count()),
        modalities=[name for name, modality in record.modalities.items() if modality.used],
        first_date=plain(first),
        last_date=plain(last),
        median_error=record.figures["median_error"] / 100,
        coverage=record.figures["coverage"] / 100,
        level=pipeline.score.level,
        is_out_of_time=record.is_out_of_time,
        model_version=pipeline.version,
        feature_version=pipeline.feature_version,
        snapshot_id=record.snapshot_id,
        trained_at=record.trained_at,
        seed=record.seed,
        encoders=[f"{spec.name}@{spec.revision[:8]}" for spec in encoders],
        libraries=list(map(_with_version, LIBRARIES)),
    )


@cache
def _with_version(library: str) -> str:
    try:
        return f"{library} {importlib.metadata.version(library)}"
    except importlib.metadata.PackageNotFoundError:  # such as onnxruntime, installed as onnxruntime-gpu
        return library


@dataclass
class Effect:
    group: str
    money: float
    percent: float  # of the base value
    inputs: dict[str, float]  # the money by column, largest first


@dataclass
class Explanation:
    listing_id: str
    status: str
    reason: str
    reasons: list[Reason]
    value: float | None
    low: float | None
    high: float | None
    fsd: float | None
    confidence: str | None
    level: float
    as_of: str | None
    valued_at: str
    asking: float | None
    currency: str | None
    area_m2: float | None  # None too where the model set it aside
    seen_in_training: bool
    place: dict[str, str | float]  # the columns of the place that the ad has
    facts: list[Fact]
    prose: dict[str, list[Piece]]
    model: ModelRecord
    # A home with no value has none of the rest.
    base_value: float | None = None
    effects: list[Effect] = field(default_factory=list)  # largest first
    comparables: list[Comparable] = field(default_factory=list)
    around: list[list[float]] = field(default_factory=list)  # training homes, in km east and north
    # These take seconds, and come with `with_experiments`.
    sentences: list[Sentence] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    what_ifs: list[WhatIf] = field(default_factory=list)

    @property
    def unit(self) -> float:
        """What pages round amounts to: a power of ten under a 50th of the interval, as more digits claim too much."""
        width = self.high - self.low if self.high and self.low else (self.asking or 1) / 4
        return max(10.0 ** math.floor(math.log10(max(width, 1e-9) / 50)), 0.01)

    def rounded(self, amount: float) -> float:
        return self.unit * round(amount / self.unit)


@dataclass
class Signed:
    """An appraiser's own conclusion."""

    value: float
    reason: str
    who: str
    when: str


def explanation(subject: Valuation, asking: float | None, count: int) -> Explanation:
    """`subject` is one ad, and `count` its comparables. Its asking price is only shown beside the value."""
    reading, pipeline, valuation = subject.reading, subject.pipeline, subject.table.iloc[0]
    ad, facts = reading.cells.iloc[0], facts_of(reading, pipeline.featurizer)
    place = {name: plain(ad[name]) for name in schema.PLACE if pd.notna(ad.get(name))}
    found = Explanation(
        **{name: plain(valuation[name]) for name in _OUTPUTS},
        reason=redact(valuation["reason"]),
        reasons=[_redacted(reason) for reason in subject.reasons[0]],
        level=subject.score.level,
        asking=plain(asking),
        currency=plain(ad.get("currency")) or pipeline.scope.currency or subject.encoders.config.read.currency,
        area_m2=None
        if subject.features.odd_area[0] and pipeline.featurizer.empties_odd_areas
        else plain(reading.facts.table["area_m2"].iloc[0]),
        seen_in_training=bool(subject.numbers[0] >= 0),
        place={name: redact(cell) if isinstance(cell, str) else cell for name, cell in place.items()},
        facts=facts,
        prose=marked_prose(reading, facts),
        model=record_of(pipeline, subject.score),
    )
    if found.value is None:
        return found
    base, money = in_money(by_input(column_effects(subject)), np.array([found.value]))
    grid = comparables_grid(subject, count)
    distances = [other.km for other in grid if other.km is not None]
    around = homes_around(subject, MAP_MARGIN * max(*distances, 0.1)) if distances else []
    return replace(
        found, base_value=float(base[0]), effects=_effects(money.iloc[0], base[0]), comparables=grid, around=around
    )


def with_experiments(found: Explanation, subject: Valuation) -> Explanation:
    """With all that takes valuing the ad again: without each sentence and photo, and after some works."""
    if found.value is None:
        return found
    return replace(found, sentences=sentence_effects(subject), pictures=pictures(subject), what_ifs=what_ifs(subject))


def _redacted(reason: Reason) -> Reason:
    said = {name: redact(part) for name, part in reason.parameters.items() if isinstance(part, str)}
    return replace(reason, parameters=reason.parameters | said)


def _effects(money: pd.Series, base: float) -> list[Effect]:
    inputs: dict[str, dict[str, float]] = {group: {} for group in GROUPS}
    for column, amount in money.items():
        inputs[group_of(str(column))][str(column)] = float(amount)
    found = [
        Effect(
            group,
            total := sum(of.values()),
            float(100 * total / base),
            dict(sorted(of.items(), key=lambda i: -abs(i[1]))),
        )
        for group, of in inputs.items()
        if any(of.values())
    ]
    return sorted(found, key=lambda effect: -abs(effect.money))
