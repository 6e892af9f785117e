"""The one text pass: each text's token states and its embedding."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from multimodal_avm.encoders.base import Encoder
from multimodal_avm.encoders.cache import Entry, digest_of
from multimodal_avm.encoders.runtime import run_ahead
from multimodal_avm.encoders.spec import EncoderSpec, prepared
from multimodal_avm.progress import track

OVERLAP = 32  # tokens that two windows share
WHOLE_PAYS_FROM = 50_000  # characters
_USUAL_CHARACTERS = 2000
_TOKENIZER, _PIECES, _IDS, _SCORES = "tokenizer.json", "pieces.npy", "ids.npy", "scores.npy"


@dataclass(frozen=True)
class TokenizedText:
    ids: np.ndarray  # with the marker at each end
    offsets: np.ndarray  # (tokens, 2), without the markers


class LazyTokenizer:
    """Puts off loading the whole tokenizer, which adds 250 MB and 0.6 s to a command that reads one ad."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec, self._characters = spec, 0

    @cached_property
    def whole(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._file()))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # `<s>` in an ad is text
        return tokenizer

    @cached_property
    def _vocabulary(self) -> "Vocabulary | None":
        folder = prepared(self.spec, "text", "vocabulary", lambda target: write_vocabulary(self._file(), target))
        return Vocabulary(folder) if (folder / _TOKENIZER).exists() else None

    def load(self) -> None:
        _ = self._vocabulary, self.whole

    def tokenize(self, texts: list[str]) -> list[TokenizedText]:
        self._characters += sum(map(len, texts))
        if self._characters < WHOLE_PAYS_FROM and "whole" not in vars(self) and self._vocabulary:
            return self._vocabulary.tokenize(texts)
        return _tokenize(self.whole, texts)

    def _file(self) -> Path:
        def write(target: Path) -> None:
            from transformers import AutoTokenizer

            AutoTokenizer.from_pretrained(self.spec.folder()).backend_tokenizer.save(str(target / _TOKENIZER))

        return prepared(self.spec, "text", "tokenizer", write) / _TOKENIZER


_tokenizer_of = lru_cache(2)(LazyTokenizer)


class Vocabulary:
    """A unigram tokenizer's pieces, sorted and left on disk. Each call makes a tokenizer of those in its texts."""

    def __init__(self, folder: Path) -> None:
        self._frame = Tokenizer.from_file(str(folder / _TOKENIZER))
        self._pieces, self._ids, self._scores = (np.load(folder / name, "r") for name in (_PIECES, _IDS, _SCORES))
        self._longest = self._pieces.itemsize // np.dtype("U1").itemsize
        # The unknown piece, and the rarest, from whose score that of an unknown character is reckoned.
        self._always = self._places([str(self._frame.id_to_token(number)) for number in (0, 1)])

    def tokenize(self, texts: list[str]) -> list[TokenizedText]:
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
        found, real_ids = _tokenize(small, texts), self._ids[places]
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
    (target / _TOKENIZER).write_text(json.dumps(frame), encoding="utf-8")


def _tokenize(tokenizer: Tokenizer, texts: list[str]) -> list[TokenizedText]:
    return [
        TokenizedText(np.array(encoding.ids), np.array(encoding.offsets[1:-1], np.int32).reshape(-1, 2))
        for encoding in tokenizer.encode_batch(texts)
    ]


@dataclass(frozen=True)
class EncodedText:
    embedding: np.ndarray  # the mean of the token states
    offsets: np.ndarray  # (tokens, 2): each token's start and end in the text
    packed: np.ndarray  # the states in int8, as cached
    scales: np.ndarray  # one a dimension

    @property
    def states(self) -> np.ndarray:
        """(tokens, dimensions), each from the window in which that token has the most context."""
        return self.packed * self.scales


def text_digest(text: str) -> str:
    return digest_of(text.encode())


class TextEncoder(Encoder):
    kind = "text"

    @property
    def tokenizer(self) -> Tokenizer:
        return _tokenizer_of(self.spec).whole

    def load(self) -> None:
        _tokenizer_of(self.spec).load()
        super().load()

    def encode(self, texts: Sequence[str]) -> Iterator[EncodedText]:
        """Encode valid Unicode texts, in order. They stream, as all token states together would not fit in memory."""
        # The next chunk is encoded while the caller's rules read this one.
        chunks = run_ahead(map(self._encode_chunk, _chunks(texts, self.runtime.chunk)), self.runtime)
        return track(chain.from_iterable(chunks), "Reading text", len(texts))

    def _encode_chunk(self, texts: list[str]) -> list[EncodedText]:
        digests = list(map(text_digest, texts))
        entries = self._read_cache(digests)
        if new := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in entries}:
            made = dict(zip(new, self._encode_new(list(new.values())), strict=True))
            self._write_cache(made)
            entries |= made
        return [EncodedText(**entries[digest]) for digest in digests]

    def _encode_new(self, texts: list[str]) -> Iterator[Entry]:
        pieces = _tokenizer_of(self.spec).tokenize(texts)
        # Less the two markers that frame every window, and one place for padding.
        cuts = [window_cuts(len(text.offsets), self.spec.size - 3) for text in pieces]
        windows = [
            np.concatenate([text.ids[:1], text.ids[1 + start : 1 + end], text.ids[-1:]])
            for text, text_cuts in zip(pieces, cuts, strict=True)
            for start, end in text_cuts
        ]
        outputs = iter(self.backend(windows))
        for text, text_cuts in zip(pieces, cuts, strict=True):
            states = _stitch([next(outputs)[1:-1] for _ in text_cuts])
            scales = np.abs(states).max(axis=0, initial=1e-6) / 127
            yield {
                "embedding": states.sum(axis=0) / max(len(states), 1),
                "offsets": text.offsets,
                "packed": np.rint(states / scales).astype(np.int8),
                "scales": scales,
            }


def _chunks(texts: Sequence[str], size: int) -> Iterator[list[str]]:
    """A long text counts as several, so that a chunk's states take about the same memory whatever it holds."""
    chunk: list[str] = []
    held = 0
    for text in texts:
        chunk.append(text)
        if (held := held + 1 + len(text) // _USUAL_CHARACTERS) >= size:
            yield chunk
            chunk, held = [], 0
    if chunk:
        yield chunk


def window_cuts(tokens: int, longest: int) -> list[tuple[int, int]]:
    """The fewest windows, of even length and overlapping by `OVERLAP`, that cover the tokens."""
    count = max(1, -(-(tokens - OVERLAP) // (longest - OVERLAP)))
    edges = [(tokens - OVERLAP) * step // count for step in range(count + 1)]
    return [(edges[step], edges[step + 1] + OVERLAP) for step in range(count)]


def _stitch(windows: list[np.ndarray]) -> np.ndarray:
    half, last = OVERLAP // 2, len(windows) - 1
    return np.concatenate([w[half * (i > 0) : len(w) - half * (i < last)] for i, w in enumerate(windows)])
