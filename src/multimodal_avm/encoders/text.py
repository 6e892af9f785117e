"""The one text pass: each text's token states and its embedding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from tokenizers import Tokenizer

from multimodal_avm.encoders.cache import Entry, digest_of
from multimodal_avm.encoders.encoder import Encoder
from multimodal_avm.encoders.pieces import cutter_of
from multimodal_avm.encoders.prepared import TEXT_RECIPE
from multimodal_avm.encoders.runtime import run_ahead
from multimodal_avm.progress import track

OVERLAP = 32
_USUAL_CHARACTERS = 2000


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
    kind, recipe = "text", TEXT_RECIPE

    @property
    def tokenizer(self) -> Tokenizer:
        return cutter_of(self.spec).whole

    def load(self) -> None:
        cutter_of(self.spec).load()
        super().load()

    def encode(self, texts: Sequence[str]) -> Iterator[EncodedText]:
        """Encode valid Unicode texts, in order. They stream, as all token states together would not fit in memory."""
        # The next chunk is encoded while the caller's rules read this one.
        chunks = run_ahead(map(self._encode_chunk, _chunks(texts, self.runtime.chunk)), self.runtime)
        return track(chain.from_iterable(chunks), "Reading text", len(texts))

    def _encode_chunk(self, texts: list[str]) -> list[EncodedText]:
        digests = list(map(text_digest, texts))
        entries = self._recall(digests)
        if new := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in entries}:
            made = dict(zip(new, self._encode_new(list(new.values())), strict=True))
            self._keep(made)
            entries |= made
        return [EncodedText(**entries[digest]) for digest in digests]

    def _encode_new(self, texts: list[str]) -> Iterator[Entry]:
        pieces = cutter_of(self.spec).cut(texts)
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
