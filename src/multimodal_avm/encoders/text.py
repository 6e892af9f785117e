"""The one text pass: each text's token states and its embedding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from tokenizers import Tokenizer

from multimodal_avm.encoders.cache import Entry, digest_of
from multimodal_avm.encoders.encoder import Encoder
from multimodal_avm.encoders.prepared import TEXT_RECIPE, text_tokenizer
from multimodal_avm.encoders.runtime import Backend, load_backend
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.progress import track

OVERLAP = 32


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


@lru_cache(2)
def _tokenizer(spec: EncoderSpec) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(text_tokenizer(spec)))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # `<s>` in an ad is text
    return tokenizer


class TextEncoder(Encoder):
    recipe = TEXT_RECIPE

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return _tokenizer(self.spec)

    @cached_property
    def backend(self) -> Backend:
        return load_backend("text", self.spec, self.runtime)

    def load(self) -> None:
        """Download, prepare and load now, rather than on first use."""
        _ = self.tokenizer, self.backend

    def encode(self, texts: Sequence[str]) -> Iterator[EncodedText]:
        """Encode valid Unicode texts, in order. They stream, as all token states together would not fit in memory."""
        return track(self._stream(texts), "Reading text", len(texts))

    def _stream(self, texts: Sequence[str]) -> Iterator[EncodedText]:
        for start in range(0, len(texts), self.runtime.chunk):
            chunk = [(text_digest(text), text) for text in texts[start : start + self.runtime.chunk]]
            entries = self._recall(digest for digest, _ in chunk)
            if new := {digest: text for digest, text in chunk if digest not in entries}:
                made = dict(zip(new, self._encode_new(list(new.values())), strict=True))
                self._keep(made)
                entries |= made
            yield from (EncodedText(**entries[digest]) for digest, _ in chunk)

    def _encode_new(self, texts: list[str]) -> Iterator[Entry]:
        encodings = self.tokenizer.encode_batch(texts)
        # Less the two markers that frame every window, and one place for padding.
        cuts = [window_cuts(len(encoding.ids) - 2, self.spec.size - 3) for encoding in encodings]
        windows = [
            np.array([ids[0], *ids[1 + start : 1 + end], ids[-1]])
            for ids, text_cuts in zip((encoding.ids for encoding in encodings), cuts, strict=True)
            for start, end in text_cuts
        ]
        outputs = iter(self.backend(windows))
        for encoding, text_cuts in zip(encodings, cuts, strict=True):
            states = _stitch([next(outputs)[1:-1] for _ in text_cuts])
            scales = np.abs(states).max(axis=0, initial=1e-6) / 127
            yield {
                "embedding": states.sum(axis=0) / max(len(states), 1),
                "offsets": np.array(encoding.offsets[1:-1], np.int32).reshape(-1, 2),
                "packed": np.rint(states / scales).astype(np.int8),
                "scales": scales,
            }


def window_cuts(tokens: int, longest: int) -> list[tuple[int, int]]:
    """The fewest windows, of even length and overlapping by `OVERLAP`, that cover the tokens."""
    count = max(1, -(-(tokens - OVERLAP) // (longest - OVERLAP)))
    edges = [(tokens - OVERLAP) * step // count for step in range(count + 1)]
    return [(edges[step], edges[step + 1] + OVERLAP) for step in range(count)]


def _stitch(windows: list[np.ndarray]) -> np.ndarray:
    half, last = OVERLAP // 2, len(windows) - 1
    return np.concatenate([w[half * (i > 0) : len(w) - half * (i < last)] for i, w in enumerate(windows)])
