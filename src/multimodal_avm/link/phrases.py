"""MinHash sketches of texts: the least hash, in each of 64 slots, of a text's runs of 24 letters.

The share of slots on which two sketches agree estimates the Jaccard similarity of the texts, in any script.
"""

import unicodedata
from functools import cache

import numpy as np
import pandas as pd

from multimodal_avm.link.hashing import MOST_KINDS, firsts, kinds_sharing, mix

SLOTS = 64
RUN = 24
# A bare title fills fewer slots, and many homes have the same one.
FEWEST_FILLED = 24
FEWEST_COMPARED = 8
_TEXTS_AT_ONCE = 500
_EMPTY = np.iinfo(np.uint32).max


def sketch(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each text its sketch, with 0 in empty slots, and the set of numbers in it, as bits."""
    chunks = [_sketch(texts[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(texts), _TEXTS_AT_ONCE)]
    return np.concatenate([least for least, _ in chunks]), np.concatenate([numbers for _, numbers in chunks])


def _sketch(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    codes = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "replace"), np.uint32)
    letters = _letters()[np.minimum(codes, 0xFFFF)]
    owner = np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])
    digits = np.where((codes >= ord("0")) & (codes <= ord("9")), codes, 0)
    ends = np.flatnonzero((digits > 0) & (np.roll(digits, -1) == 0))
    numbers = np.zeros(len(texts), np.uint64)
    np.bitwise_or.at(numbers, owner[ends], np.uint64(1) << (digits[ends] + 10 * digits[ends - 1]) % 51)
    return _least_hashes(letters[letters > 0], owner[letters > 0], len(texts)), np.where(numbers, numbers, np.nan)


def _least_hashes(letters: np.ndarray, owner: np.ndarray, texts: int) -> np.ndarray:
    least = np.full(texts * SLOTS, _EMPTY, np.uint32)
    if (runs := len(letters) - RUN + 1) > 0:
        eights = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
        hashed = mix(mix(eights[:runs] ^ mix(eights[8 : runs + 8])) + eights[16:])
        whole = owner[:runs] == owner[RUN - 1 :]
        slots = owner[:runs] * SLOTS + (hashed % SLOTS).astype(np.int64)
        np.minimum.at(least, slots[whole], (hashed[whole] >> 32).astype(np.uint32))
    filled = least.reshape(-1, SLOTS) != _EMPTY
    return least.reshape(-1, SLOTS) * (filled & (filled.sum(axis=1, keepdims=True) >= FEWEST_FILLED))


@cache
def _letters() -> np.ndarray:
    """A byte for each letter or digit, the same in any case and with any accent; 0 for other characters."""
    table = np.zeros(0x10000, np.uint8)
    for code in range(0x3000):
        if chr(code).isalnum():
            table[code] = ord(unicodedata.normalize("NFKD", chr(code).casefold())[0]) % 255 + 1
    table[0x3040:0xD7A4] = np.arange(0x3040, 0xD7A4) % 255 + 1  # kana, ideographs and hangul
    return table


def find_boilerplate(sketches: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The phrases that many kinds of home share."""
    ordered = np.sort(sketches, axis=None)
    repeated = ordered[MOST_KINDS:][ordered[MOST_KINDS:] == ordered[:-MOST_KINDS]]
    rows, slots = np.nonzero(_is_among(sketches, repeated[firsts(repeated) & (repeated > 0)]))
    phrases = sketches[rows, slots]
    return np.unique(phrases[kinds_sharing(phrases, kinds[rows]) > MOST_KINDS])


def without(sketches: np.ndarray, boilerplate: np.ndarray) -> np.ndarray:
    return np.where(_is_among(sketches, boilerplate), 0, sketches)


def _is_among(sketches: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    if not sketches.size:
        return np.zeros(sketches.shape, bool)
    # pandas looks them up by hash, where numpy would sort them all.
    return pd.Series(sketches.ravel(), copy=False).isin(phrases).to_numpy().reshape(sketches.shape)


def overlap(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """NaN where too little is left to compare."""
    both = (left > 0) & (right > 0)
    compared = both.sum(axis=1)
    return np.where(compared >= FEWEST_COMPARED, (both & (left == right)).sum(axis=1) / np.maximum(compared, 1), np.nan)
