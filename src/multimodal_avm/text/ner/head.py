"""The token-classification head, which needs numpy alone, and the heads that come with an encoder."""

import zlib
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from multimodal_avm import stored
from multimodal_avm.encoders.spec import TEXT_PRESETS, EncoderSpec
from multimodal_avm.encoders.text import EncodedText
from multimodal_avm.schema import DEFINITIONS
from multimodal_avm.stored import Stage
from multimodal_avm.text.mentions import Mention, is_possible, typed_value
from multimodal_avm.text.tokens import Tokens

HEAD_FOLDER = "head"

# A word is classified from its own state and those of its neighbours at these offsets.
OFFSETS = (0, -1, 1)
REACH = max(OFFSETS)

LENGTH = 4.5  # of a word's state and of its spelling, beside a number's sizes of 0 or 1

_SPELLING = 256
_SIZES = np.array([0.5, 1.5, 3.5, 6.5, 20, 45, 100, 250, 1000])


@dataclass
class Head:
    """One sigmoid a label. `area_m2` marks a number as that fact; `lift=true` or `floor=0` marks a word."""

    STAGE = Stage("entity_head", 1)

    labels: list[str]
    weights: np.ndarray  # (offsets, features, labels)
    bias: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        total = np.tile(self.bias.astype(np.float32), (len(features), 1))
        for offset, weights in zip(OFFSETS, self.weights, strict=True):
            part = features @ weights
            total[max(-offset, 0) : len(total) - max(offset, 0)] += part[max(offset, 0) : len(part) + min(offset, 0)]
        return total

    def mentions(self, tokens: Tokens, encoded: EncodedText, least: float) -> list[Mention]:
        """The mentions whose probability, which is their confidence, is over `least`."""
        chances = sigmoid(self.logits(word_features(tokens, encoded)))
        found = []
        for position, label in zip(*(axis.tolist() for axis in np.nonzero(chances > least)), strict=True):
            field, _, written = self.labels[label].partition("=")
            if field not in DEFINITIONS:  # taught with an extension that is not in use now
                continue
            value = typed_value(field, written) if written else tokens.values.get(position)
            if value is not None and is_possible(field, value) and (not written or tokens.words[position].isalpha()):
                found.append(Mention(field, value, position, position + 1, round(float(chances[position, label]), 3)))
        return found


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def word_features(tokens: Tokens, encoded: EncodedText) -> np.ndarray:
    """The direction of each word's state less the ad's, which is mostly its topic, and its surface."""
    first, past = pieces_of(tokens, encoded.offsets)
    sums = np.zeros((len(encoded.packed) + 1, encoded.packed.shape[1]), np.int32)
    np.cumsum(encoded.packed, axis=0, dtype=np.int32, out=sums[1:])
    count = (past - first).astype(np.float32)[:, None]
    states = (sums[past] - sums[first]).astype(np.float32) * encoded.scales - count * encoded.embedding
    states *= LENGTH / np.linalg.norm(states, axis=1, keepdims=True).clip(1e-6)
    return np.hstack([states, surface_features(tokens)], dtype=np.float32)


def pieces_of(tokens: Tokens, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The range of the encoder's pieces that each word overlaps. A piece such as `²,3` can serve two words."""
    first = np.searchsorted(np.maximum.accumulate(offsets[:, 1]), tokens.starts, side="right")
    return first, np.maximum(np.searchsorted(np.maximum.accumulate(offsets[:, 0]), tokens.ends), first)


def surface_features(tokens: Tokens) -> np.ndarray:
    """How each word is spelled, and how large each number is."""
    features = np.zeros((len(tokens.words), _SPELLING + len(_SIZES)), np.float32)
    features[:, :_SPELLING] = list(map(_spelling, tokens.words))
    for position, value in tokens.values.items():
        features[position, _SPELLING:] = value > _SIZES
    return features


@lru_cache(maxsize=2**15)
def _spelling(word: str) -> np.ndarray:
    """The word's runs of four letters, hashed, so that its other endings and misspellings lie close to it."""
    marked = f"<{word[:24]}>"
    vector = np.zeros(_SPELLING, np.float32)
    for run in (marked, marked[:3], *(marked[start : start + 4] for start in range(len(marked) - 3))):
        code = zlib.crc32(run.encode())
        vector[code % _SPELLING] += 1 if code >> 31 else -1
    return vector * (LENGTH / max(float(np.linalg.norm(vector)), 1))


def shipped_folder(preset: str) -> Path:
    return Path(__file__).parents[1] / "starters" / preset


def save_head(head: Head, folder: Path) -> None:
    stored.dump(replace(head, weights=head.weights.astype(np.float16)), folder)


@cache
def starter_head(spec: EncoderSpec) -> Head | None:
    """None for an encoder that is neither a preset's nor fine-tuned here: it has no head until `train` fits one."""
    folders = [shipped_folder(preset) for preset, (name, _) in TEXT_PRESETS.items() if name == spec.name]
    folder = folders[0] if folders else Path(spec.name) / HEAD_FOLDER
    if not folder.is_dir():
        return None
    head = stored.restore(Head, folder)
    return replace(head, weights=head.weights.astype(np.float32))
