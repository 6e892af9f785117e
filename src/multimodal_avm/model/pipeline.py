"""All that training learns, and the folder that holds it."""

import hashlib
import importlib.metadata
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from multimodal_avm import stored
from multimodal_avm.config import ScoreConfig
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.errors import InputError
from multimodal_avm.facts.extractor import FactExtractor
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.files import atomic
from multimodal_avm.ingest import Conventions
from multimodal_avm.link import RepostMatcher
from multimodal_avm.model.ensemble import Ensemble
from multimodal_avm.model.flags import Discounts
from multimodal_avm.model.index import Adjustment, Deflator
from multimodal_avm.model.missingness import MissingnessVariance
from multimodal_avm.model.modalities import Modality
from multimodal_avm.model.record import EmbeddingSketch, Provenance, checksum
from multimodal_avm.model.scope import Scope
from multimodal_avm.space import City

FORMAT = 2  # it only added fields, so their defaults open format 1
MANIFEST, CARD, SHEET = "manifest.json", "model_card.md", "data_sheet.md"
REGISTRY_FILE = "registry.json"


@dataclass
class TrainingRecord:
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
    provenance: Provenance | None = None
    held_out: pd.DataFrame | None = None  # row (of `homes`), value, low, high: the values that `figures` are of
    recalibrated_on: list[str] = field(default_factory=list)  # listing ids


@dataclass
class ValuationPipeline:
    conventions: Conventions
    text_encoder: EncoderSpec | None
    photo_encoder: EncoderSpec | None
    ignored: list[str]  # columns that are dropped before anything reads them
    reader: FactExtractor
    city: City | None
    matcher: RepostMatcher
    positions: np.ndarray  # for each of the matcher's homes its row in `homes`, or -1 if it taught nothing
    ads: pd.DataFrame  # listing_id, home: every training ad and the matcher's number for its home
    homes: pd.DataFrame  # listing_id, property_id, date, price, lat, lon, area_m2
    describer: Featurizer
    deflator: Deflator
    valuer: Ensemble
    adjustment: Adjustment
    discounts: Discounts
    ignorance: MissingnessVariance
    scope: Scope
    score: ScoreConfig
    record: TrainingRecord
    feature_version: str
    version: str
    sketches: dict[str, EmbeddingSketch] = field(default_factory=dict)  # of `text` and `photos`

    def without(self, listing_ids: list[str]) -> "ValuationPipeline":
        """A new version that keeps no record of these ads' homes. What they taught stays until it is trained again."""
        record, held_out = self.record, self.record.held_out
        known = {*self.ads["listing_id"], *record.changes["listing_id"], *record.recalibrated_on}
        if unknown := set(listing_ids) - known:
            raise InputError(f"the model has no listing with the id {min(unknown)!r}")
        numbers = self.ads["home"][self.ads["listing_id"].isin(listing_ids)].unique()
        is_gone = self.ads["home"].isin(numbers)
        rows = self.positions[numbers][self.positions[numbers] >= 0]
        gone = {*listing_ids, *self.ads["listing_id"][is_gone]}
        record = replace(
            record,
            changes=record.changes[~record.changes["listing_id"].isin(gone)].reset_index(drop=True),
            held_out=None if held_out is None else held_out[~held_out["row"].isin(rows)].reset_index(drop=True),
            recalibrated_on=[listing_id for listing_id in record.recalibrated_on if listing_id not in gone],
        )
        return replace(
            self,
            matcher=self.matcher.without(numbers),
            ads=self.ads[~is_gone].reset_index(drop=True),
            homes=self.homes.drop(index=rows).reindex(self.homes.index),
            valuer=self.valuer.without(rows),
            record=record,
            version=digest(self.version, "without", numbers),
        )

    def save(self, folder: Path, card: str, sheet: str) -> None:
        check_model_target(folder)
        with atomic(folder) as scratch:
            stored.dump(self, scratch)
            manifest = {
                "format": FORMAT,
                "written_by": f"multimodal-avm {importlib.metadata.version('multimodal-avm')}",
                "model_version": self.version,
                "sha256": {path.name: checksum(path) for path in sorted(scratch.iterdir())},
            }
            # The two pages have no checksum, so that their owner can add to them.
            for name, text in ((CARD, card), (SHEET, sheet), (MANIFEST, json.dumps(manifest, indent=2))):
                (scratch / name).write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "ValuationPipeline":
        while True:
            manifest = Manifest.read(folder)
            try:
                manifest.verify(folder)
                trained = _restored(folder)
            except InputError:
                if Manifest.read(folder) == manifest:
                    raise
            else:
                # A model that was saved over this one meanwhile would have given us parts of both.
                if Manifest.read(folder) == manifest:
                    return trained


@dataclass
class Manifest:
    version: str
    checksums: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder}: " + (f"not a model: it has no {MANIFEST}" if folder.exists() else "no such folder")
            )
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            # A newer format may change every key but this.
            if (found := int(manifest["format"])) <= FORMAT:
                return cls(str(manifest["model_version"]), dict(manifest["sha256"].items()))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise InputError(f"{folder}: the model is damaged: {MANIFEST} can't be read") from error
        raise InputError(f"{folder}: the model has format {found} and this version reads up to {FORMAT}; upgrade")

    @property
    def contents(self) -> str:
        """Unlike the version, it tells apart two models that differ only in a setting such as the level."""
        return digest(sorted(self.checksums.items()))

    def verify(self, folder: Path) -> None:
        for name in dict.fromkeys((stored.STATE, stored.ARRAYS, *self.checksums)):
            path = folder / Path(name).name
            if not path.is_file() or checksum(path) != self.checksums.get(name):
                raise InputError(f"{folder}: the model is damaged: {name} is missing or has changed")


def _restored(folder: Path) -> ValuationPipeline:
    try:
        return stored.restore(ValuationPipeline, folder)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise InputError(f"{folder}: the model is damaged, or a newer version wrote it ({cause})") from error


def check_model_target(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier model, and be no registry's."""
    place = folder.resolve()
    in_a_registry = (place.parent.parent / REGISTRY_FILE).is_file() and place.parent.name == "models"
    names_one = "@" in place.name and (place.parent / place.name.rpartition("@")[0] / REGISTRY_FILE).is_file()
    if in_a_registry or names_one:
        raise InputError(
            f"{folder}: a registry's models are never written over; use --out for another folder, "
            "and then `mavm registry add`"
        )
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and a model is a folder")
    try:
        ours = {MANIFEST, CARD, SHEET, *json.loads((folder / MANIFEST).read_text(encoding="utf-8"))["sha256"]}
    except (OSError, ValueError, KeyError, TypeError):
        ours = set()
    if others := sorted({path.name for path in folder.iterdir()} - ours - {".DS_Store"}):
        raise InputError(f"{folder}: it holds {others[0]}, which is no part of a model and would be lost; use another")


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:12]
