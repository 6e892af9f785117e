"""What a report says of the model behind it, and what it takes to get the same value again."""

import importlib.metadata
from dataclasses import dataclass
from functools import cache

import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.explain.plain import plain
from multimodal_avm.model.trained import Trained

LIBRARIES = ("multimodal-avm", "lightgbm", "numpy", "scipy", "onnxruntime")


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


def record_of(trained: Trained, config: Config) -> ModelRecord:
    record, encoders = trained.record, filter(None, (trained.text_encoder, trained.photo_encoder))
    first, last = pd.to_datetime([trained.scope.first_day, trained.scope.last_day], unit="D")
    return ModelRecord(
        basis=record.basis,
        asking_discount=config.score.asking_discount,
        homes=int(trained.homes["price"].count()),
        modalities=[name for name, modality in record.modalities.items() if modality.used],
        first_date=plain(first),
        last_date=plain(last),
        median_error=record.figures["median_error"] / 100,
        coverage=record.figures["coverage"] / 100,
        level=trained.score.level,
        is_out_of_time=record.validation.startswith("out of time"),
        model_version=trained.version,
        feature_version=trained.feature_version,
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
