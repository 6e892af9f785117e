"""What headers mean in any language: how near each lies, by the text encoder, to English phrases for each column."""

import logging
from functools import cache

import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.errors import MavmError
from multimodal_avm.ingest.words import word_lists

_PHRASES = word_lists("columns.meanings")
_UNDERSTOOD_FROM, _NONSENSE_LEAD = 0.55, 0.04

Meaning = dict[str, tuple[float, str]]
"""For each column, and for `other`, the cosine with its nearest phrase, and that phrase."""

log = logging.getLogger(__name__)


def meanings_of(texts: list[str]) -> list[Meaning]:
    """Empty for a text that the encoder makes nothing of, and for all if it can't be had."""
    if not texts:
        return []
    try:
        phrases, vectors = _phrase_vectors(), _vectors(texts)
    except (MavmError, OSError):
        log.warning("unknown headers go by their parts and cells alone, as the text encoder can't be had")
        return [{} for _ in texts]
    meanings = []
    for vector in vectors:
        nearest = {name: max(zip((phrases[name] @ vector).tolist(), _PHRASES[name], strict=True)) for name in phrases}
        bar = max(nearest.pop("nonsense")[0] - _NONSENSE_LEAD, _UNDERSTOOD_FROM)
        meanings.append(nearest if max(nearest.values())[0] > bar else {})
    return meanings


@cache
def _phrase_vectors() -> dict[str, np.ndarray]:
    return {name: _vectors(phrases) for name, phrases in _PHRASES.items()}


def _vectors(texts: list[str]) -> np.ndarray:
    from multimodal_avm.encoders import Encoders

    # Always the one encoder, whatever the config says: a file must be read alike on any machine.
    encoder = Encoders(Config(preset="fast", device="cpu", threads=1), cache_use="ignore").text
    vectors = np.array([text.embedding for text in encoder.encode(texts)])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
