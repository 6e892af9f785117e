"""TF-IDF of an ad's words and of their letter n-grams, which catch inflections and scripts without spaces."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Literal

import numpy as np
from scipy import sparse

from multimodal_avm.text.cleaning import fold

MAX_TERMS = 30_000
MIN_ADS = 2
SAMPLE, SAMPLE_CHARACTERS = 10_000, 10_000_000  # the vocabulary comes from no more ads or text than this

Kind = Literal["words", "letters"]

_WORDS_KEPT = 50_000
_WORD = re.compile(r"[^\W\d_]+|\d+")


@dataclass
class Ngrams:
    kind: Kind
    terms: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, kind: Kind, texts: Sequence[str]) -> "Ngrams":
        sample = [text for text in texts if text]
        sample = sample[:: max(len(sample) // SAMPLE, sum(map(len, sample)) // SAMPLE_CHARACTERS) + 1]
        ads_with: Counter[str] = Counter()
        for words in map(_words, sample):
            terms = _with_pairs(words) if kind == "words" else chain.from_iterable(map(_letter_runs, set(words)))
            ads_with.update(set(terms))
        common = sorted((-count, term) for term, count in ads_with.items() if count >= MIN_ADS)[:MAX_TERMS]
        counts = np.array([-count for count, _ in common], float)
        return cls(kind, [term for _, term in common], 1 + np.log((1 + len(sample)) / (1 + counts)))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    def apply(self, texts: Sequence[str]) -> sparse.csr_array:
        """One row of unit length a text, or of zeros."""
        columns, weights, ends = array("i"), array("f"), [0]

        @lru_cache(_WORDS_KEPT)
        def runs_in(word: str) -> bytes:
            return self._known(_letter_runs(word))

        for words in map(_words, texts):
            found = self._known(_with_pairs(words)) if self.kind == "words" else b"".join(map(runs_in, words))
            numbers, counts = np.unique(np.frombuffer(found, np.intc), return_counts=True)
            weight = (1 + np.log(counts)) * self.idf[numbers]
            columns.frombytes(numbers.tobytes())
            weights.frombytes((weight / max(np.linalg.norm(weight), 1e-9)).astype(np.float32).tobytes())
            ends.append(len(columns))
        # SciPy widens the columns' numbers to the type of the rows' ends.
        row_ends = np.array(ends, np.int32 if len(columns) < 2**31 else np.int64)
        return sparse.csr_array((np.asarray(weights), np.asarray(columns), row_ends), (len(texts), len(self.terms)))

    def _known(self, terms: Iterable[str]) -> bytes:
        """The numbers of those that are in the vocabulary, packed."""
        return array("i", [number for number in map(self._numbers.get, terms) if number is not None]).tobytes()


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def _with_pairs(words: list[str]) -> Iterable[str]:
    return chain(words, map(" ".join, pairwise(words)))


@lru_cache(_WORDS_KEPT)
def _letter_runs(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    sizes = (1, 2) if word[0] >= "\u2e80" else (3, 4, 5)  # an ideograph is a word by itself
    return tuple(padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1))
