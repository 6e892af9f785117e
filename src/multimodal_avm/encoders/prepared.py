"""Files made once for an encoder and kept in the cache: its tokenizer and its int8 graph."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from multimodal_avm.encoders.cache import cache_folder
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.files import atomic

GRAPH = "int8.onnx"
WORDS = "words.npy"
TOKENIZER = "tokenizer.json"

# Raise these when preprocessing or export changes what an encoder gives, so that nothing stale is reused.
TEXT_RECIPE = "text1"
PHOTO_RECIPE = "photo1"

log = logging.getLogger(__name__)
_preparing = threading.RLock()  # torch loads and exports through state that all threads share


def text_tokenizer(spec: EncoderSpec) -> Path:
    def make(target: Path) -> None:
        from multimodal_avm.encoders.text_network import write_tokenizer

        write_tokenizer(spec.folder(), target / TOKENIZER)

    return _prepared(spec, TEXT_RECIPE, "tokenizer", make) / TOKENIZER


def text_vocabulary(spec: EncoderSpec) -> Path:
    def make(target: Path) -> None:
        from multimodal_avm.encoders.pieces import write_vocabulary

        write_vocabulary(text_tokenizer(spec), target)

    return _prepared(spec, TEXT_RECIPE, "vocabulary", make)


def text_graph(spec: EncoderSpec) -> Path:
    def make(target: Path) -> None:
        from multimodal_avm.encoders.export import export_text

        export_text(spec, target)

    return _prepared(spec, TEXT_RECIPE, "int8", make)


def photo_graph(spec: EncoderSpec) -> Path:
    def make(target: Path) -> None:
        from multimodal_avm.encoders.export import export_photo

        export_photo(spec, target)

    return _prepared(spec, PHOTO_RECIPE, "int8", make)


def _prepared(spec: EncoderSpec, recipe: str, part: str, make: Callable[[Path], None]) -> Path:
    folder = cache_folder() / "encoders" / f"{recipe}-{spec.key}-{part}"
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
