"""TF-IDF of an ad's words and of their letter n-grams, which catch inflections and scripts without spaces."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
from scipy import sparse

from multimodal_avm.text.cleaning import fold

MAX_TERMS = 30_000
MIN_ADS = 2
SAMPLE, SAMPLE_CHARACTERS = 10_000, 10_000_000  # the vocabulary comes from no more ads or text than this

Kind = Literal["words", "letters"]

_WORDS_KEPT = 50_000
_BATCH = 1000  # the vectorizer counts in Python lists, which are larger than its result
_WORD = re.compile(r"[^\W\d_]+|\d+")


@dataclass
class Ngrams:
    kind: Kind
    terms: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, kind: Kind, texts: Sequence[str]) -> "Ngrams":
        sample = sampled(texts)
        # Counted here, as the vectorizer's `max_features` keeps the terms with most uses, not those in most ads.
        ads_with = Counter(chain.from_iterable(set(_ANALYZERS[kind](text)) for text in sample))
        common = sorted((-count, term) for term, count in ads_with.items() if count >= MIN_ADS)[:MAX_TERMS]
        counts = np.array([-count for count, _ in common], float)
        return cls(kind, [term for _, term in common], 1 + np.log((1 + len(sample)) / (1 + counts)))

    def apply(self, texts: Sequence[str]) -> sparse.csr_array:
        """One row of unit length a text, or of zeros."""
        if not (self.terms and any(texts)):
            return sparse.csr_array((len(texts), len(self.terms)), dtype=np.float32)
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        return sparse.csr_array(sparse.vstack(list(map(self._vectorizer.transform, batches))))

    @cached_property
    def _vectorizer(self) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        analyzer = _ANALYZERS[self.kind]
        vectorizer = TfidfVectorizer(analyzer=analyzer, vocabulary=self.terms, sublinear_tf=True, dtype=np.float32)
        vectorizer.idf_ = self.idf
        return vectorizer


def sampled(texts: Sequence[str]) -> list[str]:
    sample = [text for text in texts if text]
    return sample[:: max(len(sample) // SAMPLE, sum(map(len, sample)) // SAMPLE_CHARACTERS) + 1]


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def _words_and_pairs(text: str) -> Iterable[str]:
    words = _words(text)
    return chain(words, map(" ".join, pairwise(words)))


def _letters(text: str) -> Iterable[str]:
    return chain.from_iterable(map(_letter_runs, _words(text)))


@lru_cache(_WORDS_KEPT)
def _letter_runs(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    sizes = (1, 2) if word[0] >= "\u2e80" else (3, 4, 5)  # an ideograph is a word by itself
    return tuple(padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1))


_ANALYZERS = {"words": _words_and_pairs, "letters": _letters}
