"""Finds the pairs worth comparing, a bounded number an ad.

A key's high bits name a block and its low bits an order within it. Each ad meets only its nearest in that order, so
a huge block costs no more than a small one.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from multimodal_avm.link.hashing import firsts, ranges

ORDER_BITS = 24
WINDOW = 4

Pairs = tuple[np.ndarray, np.ndarray]


@dataclass
class Index:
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
