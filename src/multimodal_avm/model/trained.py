"""All that training learns, and the folder that holds it."""

import hashlib
import importlib.metadata
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import stored
from multimodal_avm.config.model import ScoreConfig
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.errors import InputError
from multimodal_avm.facts.reading import Reader
from multimodal_avm.features.describer import Describer
from multimodal_avm.files import atomic
from multimodal_avm.ingest import Conventions
from multimodal_avm.link import Matcher
from multimodal_avm.model.cpi import Deflator
from multimodal_avm.model.discounts import Discounts
from multimodal_avm.model.ignorance import Ignorance
from multimodal_avm.model.index import Adjustment
from multimodal_avm.model.modalities import Modality
from multimodal_avm.model.scope import Scope
from multimodal_avm.model.valuer import Valuer
from multimodal_avm.space import City

FORMAT = 1
MANIFEST, CARD = "manifest.json", "model_card.md"


@dataclass
class Record:
    """How training went, for the model card."""

    basis: str  # asking, sales or rents
    snapshot_id: str  # a digest of the training homes and their prices
    trained_at: str
    seed: int
    trees_device: str
    ads: int
    dropped: dict[str, str]  # column to why
    modalities: dict[str, Modality]
    validation: str  # how the figures were made
    figures: dict[str, float]
    member_errors: dict[str, float]
    changes: pd.DataFrame  # listing_id, field, change
    notes: list[str] = field(default_factory=list)


@dataclass
class Trained:
    conventions: Conventions
    text_encoder: EncoderSpec | None
    photo_encoder: EncoderSpec | None
    ignored: list[str]  # columns that are dropped before anything reads them
    reader: Reader
    city: City | None
    matcher: Matcher
    positions: np.ndarray  # for each of the matcher's homes its row in `homes`, or -1 if it taught nothing
    ads: pd.DataFrame  # listing_id, home: every training ad and the matcher's number for its home
    homes: pd.DataFrame  # listing_id, property_id, date, price, lat, lon, area_m2
    describer: Describer
    deflator: Deflator
    valuer: Valuer
    adjustment: Adjustment
    discounts: Discounts
    ignorance: Ignorance
    scope: Scope
    score: ScoreConfig
    record: Record
    feature_version: str
    version: str

    def without(self, listing_ids: list[str]) -> "Trained":
        """A new version that keeps no record of these ads' homes. What they taught stays until it is trained again."""
        if unknown := set(listing_ids) - set(self.ads["listing_id"]) - set(self.record.changes["listing_id"]):
            raise InputError(f"the model has no listing with the id {min(unknown)!r}")
        numbers = self.ads["home"][self.ads["listing_id"].isin(listing_ids)].unique()
        is_gone = self.ads["home"].isin(numbers)
        rows = self.positions[numbers][self.positions[numbers] >= 0]
        changes = self.record.changes
        changes = changes[~changes["listing_id"].isin([*listing_ids, *self.ads["listing_id"][is_gone]])]
        return replace(
            self,
            matcher=self.matcher.without(numbers),
            ads=self.ads[~is_gone].reset_index(drop=True),
            homes=self.homes.drop(index=rows).reindex(self.homes.index),
            valuer=self.valuer.without(rows),
            record=replace(self.record, changes=changes.reset_index(drop=True)),
            version=digest(self.version, "without", numbers),
        )

    def save(self, folder: Path, card: str) -> None:
        check_model_target(folder)
        with atomic(folder) as scratch:
            stored.dump(self, scratch)
            (scratch / CARD).write_text(card, encoding="utf-8")
            manifest = {
                "format": FORMAT,
                "written_by": f"multimodal-avm {importlib.metadata.version('multimodal-avm')}",
                "model_version": self.version,
                "sha256": {path.name: _checksum(path) for path in sorted(scratch.iterdir()) if path.name != CARD},
            }
            (scratch / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Trained":
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder}: " + (f"not a model: it has no {MANIFEST}" if folder.exists() else "no such folder")
            )
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            found, checksums = int(manifest["format"]), dict(manifest["sha256"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder}: the model is damaged: {MANIFEST} can't be read") from error
        if found > FORMAT:
            raise InputError(f"{folder}: the model has format {found} and this version reads up to {FORMAT}; upgrade")
        for name, checksum in checksums.items():
            path = folder / Path(name).name
            if not path.is_file() or _checksum(path) != checksum:
                raise InputError(f"{folder}: the model is damaged: {name} is missing or has changed")
        return stored.restore(cls, folder)


def check_model_target(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier model."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and a model is a folder")
    try:
        ours = {MANIFEST, CARD, *json.loads((folder / MANIFEST).read_text(encoding="utf-8"))["sha256"]}
    except (OSError, ValueError, KeyError, TypeError):
        ours = set()
    if others := sorted({path.name for path in folder.iterdir()} - ours - {".DS_Store"}):
        raise InputError(f"{folder}: it holds {others[0]}, which is no part of a model and would be lost; use another")


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:12]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
