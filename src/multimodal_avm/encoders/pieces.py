"""Cuts texts into a text encoder's pieces.

Loading a tokenizer of 250,000 pieces takes most of a second and 300 MB. A unigram model can only choose among the
pieces that occur in a text, so a few texts get the same cuts from a tokenizer of just those, which is built in
milliseconds.
"""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from multimodal_avm.encoders.prepared import TOKENIZER, text_tokenizer, text_vocabulary
from multimodal_avm.encoders.spec import EncoderSpec

WHOLE_PAYS_FROM = 50_000  # characters

_PIECES, _IDS, _SCORES = "pieces.npy", "ids.npy", "scores.npy"


@dataclass(frozen=True)
class Pieces:
    ids: np.ndarray  # with the marker at each end
    offsets: np.ndarray  # (pieces, 2), without the markers


class Cutter:
    def __init__(self, spec: EncoderSpec) -> None:
        self.spec, self._characters = spec, 0

    @cached_property
    def whole(self) -> Tokenizer:
        return _plain(Tokenizer.from_file(str(text_tokenizer(self.spec))))

    @cached_property
    def _vocabulary(self) -> "Vocabulary | None":
        folder = text_vocabulary(self.spec)
        return Vocabulary(folder) if (folder / TOKENIZER).exists() else None

    def load(self) -> None:
        _ = self._vocabulary, self.whole

    def cut(self, texts: list[str]) -> list[Pieces]:
        self._characters += sum(map(len, texts))
        if self._characters < WHOLE_PAYS_FROM and "whole" not in vars(self) and self._vocabulary:
            return self._vocabulary.cut(texts)
        return _cut(self.whole, texts)


@lru_cache(2)
def cutter_of(spec: EncoderSpec) -> Cutter:
    return Cutter(spec)


class Vocabulary:
    """A unigram tokenizer's pieces, sorted and left on disk."""

    def __init__(self, folder: Path) -> None:
        self._frame = Tokenizer.from_file(str(folder / TOKENIZER))
        self._pieces, self._ids, self._scores = (np.load(folder / name, "r") for name in (_PIECES, _IDS, _SCORES))
        self._longest = self._pieces.itemsize // np.dtype("U1").itemsize
        # The unknown piece, and the rarest, from whose score that of an unknown character is reckoned.
        self._always = self._places([str(self._frame.id_to_token(number)) for number in (0, 1)])

    def cut(self, texts: list[str]) -> list[Pieces]:
        frame = self._frame
        normalised = map(frame.normalizer.normalize_str, texts) if frame.normalizer else texts
        words = {word for text in normalised for word, _ in frame.pre_tokenizer.pre_tokenize_str(text)}
        sizes = range(1, self._longest + 1)
        runs = {word[start : start + size] for word in words for start in range(len(word)) for size in sizes}
        places = np.concatenate([self._always, np.setdiff1d(self._places(list(runs)), self._always)])
        small = Tokenizer(
            Unigram(list(zip(self._pieces[places].tolist(), self._scores[places].tolist(), strict=True)), 0)
        )
        for step in ("normalizer", "pre_tokenizer", "post_processor"):
            setattr(small, step, getattr(frame, step))
        found, real_ids = _cut(small, texts), self._ids[places]
        for pieces in found:
            pieces.ids[1:-1] = real_ids[pieces.ids[1:-1]]
        return found

    def _places(self, candidates: list[str]) -> np.ndarray:
        wanted = np.array(candidates, self._pieces.dtype)
        places = np.searchsorted(self._pieces, wanted).clip(max=len(self._pieces) - 1)
        return places[self._pieces[places] == wanted]


def write_vocabulary(tokenizer: Path, target: Path) -> None:
    """Writes nothing for a tokenizer of another kind, which is then always loaded whole."""
    stated = json.loads(tokenizer.read_text(encoding="utf-8"))
    model = stated["model"]
    if model.get("type") != "Unigram" or model.get("byte_fallback") or model["unk_id"] is None:
        return
    if not stated["pre_tokenizer"] or not all(token["special"] for token in stated["added_tokens"]):
        return
    pieces, scores = (np.array(column) for column in zip(*model["vocab"], strict=True))
    ids = np.argsort(pieces, kind="stable")
    if (pieces[ids[1:]] == pieces[ids[:-1]]).any():
        return
    for name, column in ((_PIECES, pieces[ids]), (_IDS, ids), (_SCORES, scores[ids])):
        np.save(target / name, column)
    kept = {"unk_id": 0, "vocab": [model["vocab"][model["unk_id"]], model["vocab"][scores.argmin()]]}
    frame = stated | {"model": model | kept, "added_tokens": []}
    (target / TOKENIZER).write_text(json.dumps(frame), encoding="utf-8")


def _plain(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # `<s>` in an ad is text
    return tokenizer


def _cut(tokenizer: Tokenizer, texts: list[str]) -> list[Pieces]:
    return [
        Pieces(np.array(encoding.ids), np.array(encoding.offsets[1:-1], np.int32).reshape(-1, 2))
        for encoding in tokenizer.encode_batch(texts)
    ]
