"""Stable hashes of whole columns, and the pairs of ads that share one.

Every compared value is a float, NaN when empty. A key's high bits name a block and its low bits an order within it.
Each ad meets only its nearest in that order, so a huge block costs no more than a small one.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm.encoders.cache import digest_of

# Text or a photo that more kinds of home than this share says nothing about any one of them.
MOST_KINDS = 3
_AT_ONCE = 2048  # rows, which then fit in the processor's cache
ORDER_BITS = 24
WINDOW = 4  # how many ads of its block each ad meets, on either side

Pairs = tuple[np.ndarray, np.ndarray]


def mix(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


@lru_cache(4096)
def salt(name: str) -> np.uint64:
    return np.uint64(int(digest_of(name.encode())[:16], 16))


def combine(*columns: np.ndarray) -> np.ndarray:
    """One hash a row. An empty cell is a value like any other."""
    hashed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        bits = column if column.dtype == np.uint64 else np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashed = mix(hashed + bits + np.uint64(0x9E3779B97F4A7C15))
    return hashed


def fingerprint(fields: pd.DataFrame, names: list[str]) -> np.ndarray:
    """One hash a row, the same in any column order and whether a column is absent or empty. 0 if all are empty."""
    wanted, matrix = set(names), fields.to_numpy(float).T
    salts = {place: salt(name) for place, name in enumerate(fields.columns.tolist()) if name in wanted}
    total, seasoning = np.zeros(len(fields), np.uint64), np.array(list(salts.values()), np.uint64)[:, None]
    for rows in (slice(start, start + _AT_ONCE) for start in range(0, len(fields), _AT_ONCE)):
        values = matrix[list(salts), rows] + 0.0
        total[rows] = (mix(values.view(np.uint64) ^ seasoning) * ~np.isnan(values)).sum(0)
    return total


def as_value(hashed: np.ndarray) -> np.ndarray:
    """The 52 bits of a hash that a float holds exactly."""
    return (hashed >> 12).astype(np.float64)


def text_values(texts: list[str]) -> np.ndarray:
    cells = np.array(texts, object)
    return np.where(cells == "", np.nan, as_value(pd.util.hash_array(cells, categorize=False)))


def counts(values: np.ndarray) -> np.ndarray:
    """For each value, how often it occurs."""
    codes, _ = pd.factorize(values, use_na_sentinel=False)
    return np.bincount(codes)[codes]


def kinds_sharing(values: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each value, how many kinds of home carry it, so that one home's reposts count once."""
    codes, distinct = pd.factorize(values)
    first = ~pd.Series(kinds + codes.astype(np.uint64)).duplicated().to_numpy()
    return np.bincount(codes[first], minlength=len(distinct))[codes]


def ranges(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position of every range, after the number of its range."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) - (np.cumsum(sizes) - sizes - starts)[owner]


def firsts(ordered: np.ndarray) -> np.ndarray:
    """Marks where each run of equal values starts."""
    return np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]


def components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(left), bool), (left, right)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


@dataclass
class BlockingIndex:
    """Sorted-neighbourhood blocking."""

    keys: np.ndarray  # sorted, without 0, which is no key
    rows: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, rows: np.ndarray | None = None) -> Self:
        given = np.flatnonzero(keys)
        order = given[np.argsort(keys[given], kind="stable")]
        return cls(keys[order], order if rows is None else rows[order])

    def neighbours(self) -> Pairs:
        """Pairs of the index's own rows, the lower first."""
        blocks = self.keys >> ORDER_BITS
        starts = [np.flatnonzero(blocks[step:] == blocks[:-step]) for step in range(1, WINDOW + 1)]
        left = self.rows[np.concatenate(starts)]
        right = self.rows[np.concatenate([start + step for step, start in enumerate(starts, 1)])]
        return np.minimum(left, right)[left != right], np.maximum(left, right)[left != right]

    def near(self, keys: np.ndarray, order_bits: int = ORDER_BITS, window: int = WINDOW) -> Pairs:
        """Positions in `keys`, each with the rows around its own place in its block."""
        low = np.uint64((1 << order_bits) - 1)
        place = np.searchsorted(self.keys, keys)
        start = np.maximum(np.searchsorted(self.keys, keys & ~low), place - window)
        end = np.minimum(np.searchsorted(self.keys, keys | low, side="right"), place + window)
        asker, found = ranges(start, (end - start) * (keys > 0))
        return asker, self.rows[found]


def distinct_pairs(found: Iterable[Pairs]) -> Pairs:
    packed = np.concatenate([np.zeros(0, np.int64), *(left << 32 | right for left, right in found)])
    packed.sort()
    packed = packed[firsts(packed)]
    return packed >> 32, packed & 0xFFFFFFFF
