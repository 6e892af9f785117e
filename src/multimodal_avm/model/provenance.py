"""What it takes to run a training again: the file, the settings and the versions."""

import importlib.metadata
import platform
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path

import pandas as pd

from multimodal_avm.config import Config

_LIBRARIES = ("multimodal-avm", "lightgbm", "numpy", "pandas", "scipy", "scikit-learn", "onnxruntime", "torch", "spacy")
_OF_TRAINING = {"preset", "device", "precision", "read", "text", "photos", "link", "space", "model", "score"}


@dataclass
class Provenance:
    file: str | None  # its name alone, as a model is passed on and a path may name a person
    sha256: str | None
    settings: dict[str, str]  # those that differ from the defaults
    versions: dict[str, str]

    @classmethod
    def of(cls, listings: pd.DataFrame, config: Config) -> "Provenance":
        path = Path(listings.attrs.get("path", ""))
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
