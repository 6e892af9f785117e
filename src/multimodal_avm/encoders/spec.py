"""Names an encoder exactly, finds its files, and keeps those that are made once for it."""

import hashlib
import json
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from multimodal_avm.encoders.cache import cache_folder
from multimodal_avm.errors import MavmError
from multimodal_avm.files import atomic

SIGLIP = "google/siglip-base-patch16-224"
TEXT_PRESETS = {
    "fast": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 256),
    "best": ("FacebookAI/xlm-roberta-base", 512),
}
PHOTO_PRESETS = {"fast": (SIGLIP, 160), "best": (SIGLIP, 224)}

CROPPED_SIDES = range(48, 160)

_WEIGHTS = "*.safetensors"
_SIGLIP_WEIGHTS = "4363e41cf52b6bc8a5ccc86c74647a49ce8c7bd95cac6d04868ea02a1d06949a"

# Raise these when preprocessing or export changes what an encoder gives, so that nothing stale is reused.
RECIPES = {"text": "text1", "photo": "photo1"}

Kind = Literal["text", "photo"]

log = logging.getLogger(__name__)
_preparing = threading.RLock()  # torch loads and exports through state that all threads share


@dataclass(frozen=True)
class EncoderSpec:
    """What a model remembers of an encoder. It says nothing of the device, so the model works on any."""

    name: str  # a name on the Hugging Face hub, or a folder
    revision: str  # the hub's commit, or a digest of the folder's weights
    size: int  # tokens in a window, or pixels on a side
    cropped: bool = False  # whether SigLIP's table of positions is cropped to the size, rather than stretched

    @classmethod
    def find(cls, name: str, size: int) -> "EncoderSpec":
        folder = model_folder(name)
        if Path(name).is_dir():
            return cls(str(folder.resolve()), _digest(folder), size)
        return cls(name, folder.name, size)

    @classmethod
    def for_photos(cls, name: str, size: int | None, usual_size: int) -> "EncoderSpec":
        """A fine-tuned encoder's folder says how it was trained."""
        tuned = model_settings(model_folder(name))
        spec = cls.find(name, size or tuned.get("photo_size") or usual_size)
        return replace(spec, cropped=spec.size in CROPPED_SIDES and tuned.get("photo_cropped", spec.is_siglip))

    @property
    def is_siglip(self) -> bool:
        return self.name == SIGLIP or self.revision == _SIGLIP_WEIGHTS

    @property
    def key(self) -> str:
        return f"{self.revision[:40]}-{self.size}{'-cropped' * self.cropped}"

    def folder(self) -> Path:
        folder = model_folder(self.name, self.revision)
        if Path(self.name).is_dir() and _digest(folder) != self.revision:
            raise MavmError(f"{self.name}: its weights have changed since this model was trained; train it again")
        return folder


def model_folder(name: str, revision: str | None = None) -> Path:
    """The folder of a model's files. The network is used only if they are not on disk yet."""
    if Path(name).is_dir():
        if not _is_whole(Path(name)):
            raise MavmError(f"{name}: an encoder's folder needs config.json and safetensors weights")
        return Path(name)
    from huggingface_hub import constants, snapshot_download

    # Its HTTP library overflows on a timeout that was set very long so as to mean none.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    wanted = {"allow_patterns": ["*.json", "*.model", "*.txt", _WEIGHTS], "ignore_patterns": ["*/*"]}
    cause = "it has no safetensors weights"
    for local_files_only in (True, False):
        try:
            folder = Path(snapshot_download(name, revision=revision, local_files_only=local_files_only, **wanted))  # type: ignore[call-overload]
        except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
            cause = type(error).__name__
            continue
        if _is_whole(folder):
            return folder
    raise MavmError(
        f"can't download the model {name} ({cause}); to use a local folder, "
        'set encoder = "FOLDER" under [text] or [photos] in the config'
    )


def model_settings(folder: Path) -> dict:
    return json.loads((folder / "config.json").read_text(encoding="utf-8"))


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob(_WEIGHTS))


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob(_WEIGHTS)):
        with path.open("rb") as weights:
            digest.update(hashlib.file_digest(weights, "sha256").digest())
    return digest.hexdigest()


def prepared(spec: EncoderSpec, kind: Kind, part: str, make: Callable[[Path], None]) -> Path:
    """A folder in the cache, which `make` fills the first time that any process asks for it."""
    folder = cache_folder() / "encoders" / f"{RECIPES[kind]}-{spec.key}-{part}"
    if not folder.is_dir():
        from filelock import FileLock

        folder.parent.mkdir(parents=True, exist_ok=True)
        with _preparing, FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                log.info("preparing %s (%s), once", spec.name, part)
                with atomic(folder) as scratch:
                    scratch.mkdir()
                    make(scratch)
    return folder
