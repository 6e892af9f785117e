"""What a model records of its training: the figures, what it takes to repeat it, and how the embeddings were spread."""

import importlib.metadata
import platform
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import file_digest
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.ingest import path_of
from multimodal_avm.ingest.registers import NOT_STATED
from multimodal_avm.model.modalities import Modality

BASES = {"asking": "asking prices", "sales": "sale prices", "rents": "rents", NOT_STATED: "prices (basis not stated)"}
_LIBRARIES = ("multimodal-avm", "lightgbm", "numpy", "pandas", "scipy", "scikit-learn", "onnxruntime", "torch", "spacy")
_OF_TRAINING = {"preset", "device", "precision", "read", "text", "photos", "link", "space", "model", "score"}


MIN_HOMES, MAX_HOMES = 20, 4000
AXES = 3


@dataclass
class Provenance:
    file: str | None  # its name alone, as a model is passed on and a path may name a person
    sha256: str | None
    settings: dict[str, str]  # those that differ from the defaults
    versions: dict[str, str]

    @classmethod
    def of(cls, listings: pd.DataFrame, config: Config) -> "Provenance":
        path = Path(path_of(listings) or "")
        versions = {"python": platform.python_version()}
        for library in _LIBRARIES:
            with suppress(importlib.metadata.PackageNotFoundError):
                versions[library] = importlib.metadata.version(library)
        changed = _flat(config.model_dump(include=_OF_TRAINING, exclude_defaults=True))
        return cls(path.name or None, checksum(path) if path.is_file() else None, changed, versions)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _flat(settings: dict, prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value.name if isinstance(value, Path) else str(value)
    return flat


@dataclass
class EmbeddingSketch:
    homes: int  # that had the modality
    mean: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    measures: np.ndarray  # a sample of what `measure` gives, each column sorted on its own

    @classmethod
    def of(cls, embeddings: np.ndarray, seed: int) -> "EmbeddingSketch":
        """Half the homes choose the axes and the others are measured: a home lies far out on axes that it chose."""
        from sklearn.utils.extmath import randomized_svd

        sample = embeddings[np.random.default_rng(seed).permutation(len(embeddings))[:MAX_HOMES]].astype(float)
        choosing, measured = sample[::2], sample[1::2]
        origin = choosing.mean(axis=0)
        axes = randomized_svd(choosing - origin, AXES, random_state=seed)[2].T
        sketch = cls(len(embeddings), embeddings.mean(axis=0, dtype=float), origin, axes, np.zeros(0))
        sketch.measures = np.sort(sketch.measure(measured), axis=0)
        return sketch

    def measure(self, embeddings: np.ndarray) -> np.ndarray:
        """For each embedding, its place on each principal axis, and last its distance from the middle."""
        centred = embeddings - self.origin
        return np.column_stack([centred @ self.axes, np.linalg.norm(centred, axis=1)]).astype(np.float32)


def sketches_of(embeddings: dict[str, np.ndarray], seed: int) -> dict[str, EmbeddingSketch]:
    found = {name: present(matrix) for name, matrix in embeddings.items()}
    return {name: EmbeddingSketch.of(matrix, seed) for name, matrix in found.items() if len(matrix) >= MIN_HOMES}


def present(embeddings: np.ndarray) -> np.ndarray:
    """The rows of the ads that have the modality."""
    return embeddings[~np.isnan(embeddings[:, :1]).all(axis=1)]


def changes_table(*changes: tuple[pd.Series, str, pd.Series | str]) -> pd.DataFrame:
    """From listing ids, a field, and what was done."""
    parts = [pd.DataFrame({"listing_id": ids, "field": field, "change": change}) for ids, field, change in changes]
    return pd.concat(parts, ignore_index=True).astype("str")


@dataclass
class TrainingRecord:
    """How training went, for the model card."""

    basis: str  # a key of BASES
    snapshot_id: str  # a digest of the training homes and their prices
    trained_at: str
    seed: int
    trees_device: str
    ads: int
    unusable_ads: int  # left out, though not for lack of a price
    dropped: dict[str, str]  # column to why
    modalities: dict[str, Modality]
    validation: str  # how the figures were made, in words
    is_out_of_time: bool
    figures: dict[str, float]
    member_errors: dict[str, float]
    changes: pd.DataFrame  # listing_id, field, change
    provenance: Provenance | None
    held_out: pd.DataFrame | None  # row (of `homes`), value, low, high: the values that `figures` are of
    notes: list[str] = field(default_factory=list)
    recalibrated_on: list[str] = field(default_factory=list)  # listing ids
    recalibrated_until: float = np.nan  # where their ids are unknown, the last day of those ads

    def __str__(self) -> str:
        return f"learned {BASES[self.basis]}; validation error {self.figures['error']:.2f} ({self.validation})"
