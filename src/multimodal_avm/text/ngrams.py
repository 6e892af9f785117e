"""TF-IDF of an ad's words and of their letter n-grams, which catch inflections and scripts without spaces."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import sparse

from multimodal_avm.text.folding import fold

MAX_TERMS = 30_000
MIN_ADS = 2
SAMPLE = 10_000

Kind = Literal["words", "letters"]

_WORD = re.compile(r"[^\W\d_]+|\d+")


@dataclass
class Ngrams:
    kind: Kind
    terms: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, kind: Kind, texts: Sequence[str]) -> "Ngrams":
        sample = [text for text in texts if text]
        sample = sample[:: len(sample) // SAMPLE + 1]
        ads_with = Counter(term for text in sample for term in set(_terms(kind, text)))
        common = sorted((-count, term) for term, count in ads_with.items() if count >= MIN_ADS)[:MAX_TERMS]
        counts = np.array([-count for count, _ in common], float)
        return cls(kind, [term for _, term in common], 1 + np.log((1 + len(sample)) / (1 + counts)))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    def apply(self, texts: Sequence[str]) -> sparse.csr_array:
        """One row of unit length a text, or of zeros."""
        columns, weights = [np.zeros(0, np.int32)], [np.zeros(0, np.float32)]
        for text in texts:
            found = [number for number in map(self._numbers.get, _terms(self.kind, text)) if number is not None]
            numbers, counts = np.unique(np.array(found, np.int32), return_counts=True)
            weight = (1 + np.log(counts)) * self.idf[numbers]
            columns.append(numbers)
            weights.append((weight / max(np.linalg.norm(weight), 1e-9)).astype(np.float32))
        ends = np.cumsum([len(numbers) for numbers in columns])
        return sparse.csr_array((np.concatenate(weights), np.concatenate(columns), ends), (len(texts), len(self.terms)))


def _terms(kind: Kind, text: str) -> Iterator[str]:
    words = _WORD.findall(fold(text))
    if kind == "words":
        yield from words
        yield from map(" ".join, pairwise(words))
    else:
        for word in words:
            yield from _letter_runs(word)


@lru_cache(100_000)
def _letter_runs(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    sizes = (1, 2) if word[0] >= "\u2e80" else (3, 4, 5)  # an ideograph is a word by itself
    return tuple(padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1))
