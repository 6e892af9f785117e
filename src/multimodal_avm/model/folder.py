"""A model's folder: its saved pipeline, with a checksum for each file, and two pages about it."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError

from multimodal_avm import stored
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.model.pipeline import ValuationPipeline, digest
from multimodal_avm.model.record import checksum
from multimodal_avm.version import __version__

FORMAT = ValuationPipeline.STAGE.version
MANIFEST, CARD, SHEET = "manifest.json", "model_card.md", "data_sheet.md"
REGISTRY_FILE = "registry.json"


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


def save_model(pipeline: ValuationPipeline, folder: Path, card: str, sheet: str) -> None:
    check_model_target(folder)
    with atomic(folder) as scratch:
        stored.dump(pipeline, scratch)
        manifest = {
            "format": FORMAT,
            "written_by": f"multimodal-avm {__version__}",
            "model_version": pipeline.version,
            "sha256": {path.name: checksum(path) for path in sorted(scratch.iterdir())},
        }
        # The two pages have no checksum, so that their owner can add to them.
        for name, text in ((CARD, card), (SHEET, sheet), (MANIFEST, json.dumps(manifest, indent=2))):
            (scratch / name).write_text(text, encoding="utf-8")


def load_model(folder: Path) -> ValuationPipeline:
    while True:
        manifest = Manifest.read(folder)
        try:
            manifest.verify(folder)
            pipeline = _restored(folder)
        except InputError:
            if Manifest.read(folder) == manifest:
                raise
        else:
            # A model that was saved over this one meanwhile would have given us parts of both.
            if Manifest.read(folder) == manifest:
                return pipeline


def _restored(folder: Path) -> ValuationPipeline:
    try:
        pipeline = stored.restore(ValuationPipeline, folder)
        pipeline.check_extensions()
        return pipeline
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error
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
