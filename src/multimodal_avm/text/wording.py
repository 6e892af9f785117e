"""Keeps of an ad's prose the words that say something of the home, as stems.

Praise, courtesy and an agency's template are the author's, and a value must not follow them. The words that state an
ordered fact go too, as that fact's premium counts them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, compress
from string import digits
from typing import Self
from zlib import crc32

import numpy as np

from multimodal_avm import languages
from multimodal_avm.encoders import Encoders
from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.ngrams import MIN_ADS, sampled

STEM = 6  # letters
MAX_STEMS = 8000
TEMPLATE_HOMES, TEMPLATE_WORDS = 5, 6  # so many homes share a template's sentence, which is at least this long
STATING = 0.25  # a word states facts if it does in this share of the ads that have it
EMPTY_FROM = 0.3  # of the classifier's margin: a word that is like neither kind, such as a place's name, stays

_EMPTY, _TELLING = ("praise", "courtesy", "grammar"), ("home",)
# An ideograph is a word by itself. One digit counts rooms or floors, and more may be the area.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\d_\u2e80-\u9fff]+|(?<![\d.,])\d(?![.,]?\d)")
_STOP = re.compile(r"[\n.!?;…。！？]+")


@dataclass
class Wording:
    stems: list[str]
    templates: list[int]  # each sentence's hash

    @classmethod
    def fit(cls, texts: Sequence[str], statements: Iterable[str], encoders: Encoders) -> Self:
        """From one text a home, and the words that ordered facts were read from in them. It sees no price."""
        homes_with = Counter(chain.from_iterable({_hash(words) for words in _sentences(text)} for text in texts))
        templates = sorted(key for key, count in homes_with.items() if key and count >= TEMPLATE_HOMES)
        sample = sampled(texts)
        ads_with = Counter(chain.from_iterable({*map(_stem, _words(text))} for text in sample))
        stating = Counter(chain.from_iterable({*map(_stem, _words(words))} for words in statements))
        share = STATING * sum(map(bool, texts)) / max(len(sample), 1)
        common = sorted((-count, stem) for stem, count in ads_with.items() if count >= MIN_ADS)[:MAX_STEMS]
        stems = [stem for count, stem in common if stating[stem] < -count * share]
        spellings = Counter(chain.from_iterable(map(_words, sample)))
        usual = {_stem(word): word for _, word in sorted((count, word) for word, count in spellings.items())}
        return cls(list(compress(stems, _are_telling([usual[stem] for stem in stems], encoders))), templates)

    def transform(self, texts: Sequence[str]) -> list[str]:
        stems, templates = self._sets
        own = ((words for words in _sentences(text) if _hash(words) not in templates) for text in texts)
        return [" ".join(filter(stems.__contains__, map(_stem, chain.from_iterable(text)))) for text in own]

    @cached_property
    def _sets(self) -> tuple[set[str], set[int]]:
        return set(self.stems), set(self.templates)


def _are_telling(words: list[str], encoders: Encoders) -> list[bool]:
    """By the languages' examples, or else by a classifier that learns from their embeddings."""
    from sklearn.svm import SVC

    examples = {
        word: kind in _TELLING
        for kind in (*_EMPTY, *_TELLING)
        for table in languages.tables("wording").values()
        for word in _words(table.get(kind, ""))
    }
    listed = {_stem(word): is_telling for word, is_telling in examples.items()} | dict.fromkeys(digits, True)
    if unlisted := [word for word in words if _stem(word) not in listed]:
        vectors = np.array([text.embedding for text in encoders.text.encode([*examples, *unlisted])])
        vectors -= vectors[: len(examples)].mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        classifier = SVC(gamma=2, class_weight="balanced").fit(vectors[: len(examples)], list(examples.values()))
        margins = classifier.decision_function(vectors[len(examples) :])
        listed |= dict(zip(map(_stem, unlisted), (margins > -EMPTY_FROM).tolist(), strict=True))
    return [listed[_stem(word)] for word in words]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _sentences(text: str) -> Iterator[list[str]]:
    return map(_words, _STOP.split(text))


@lru_cache(50_000)
def _stem(word: str) -> str:
    return fold(word)[:STEM]


def _hash(words: list[str]) -> int:
    return crc32(" ".join(words).encode()) if len(words) >= TEMPLATE_WORDS else 0
