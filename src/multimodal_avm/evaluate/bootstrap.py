"""The blocked bootstrap: homes that are near in time or space err together, so they are drawn together."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

RESAMPLES = 1000
CONFIDENCE = 0.95


def resamples(blocks: np.ndarray, count: int = RESAMPLES, seed: int = 0) -> Iterator[np.ndarray]:
    """The rows of as many blocks as there are, drawn with replacement."""
    random, order = np.random.default_rng(seed), np.argsort(blocks, kind="stable")
    _, starts, sizes = np.unique(blocks[order], return_index=True, return_counts=True)
    for _ in range(count):
        drawn = random.integers(len(sizes), size=len(sizes))
        ends = np.cumsum(sizes[drawn])
        yield order[np.arange(ends[-1]) + np.repeat(starts[drawn] + sizes[drawn] - ends, sizes[drawn])]


def interval(
    statistic: Callable[[np.ndarray], np.ndarray | float], blocks: np.ndarray, count: int = RESAMPLES, seed: int = 0
) -> np.ndarray:
    """The lower and upper ends of the percentile interval of `statistic(rows)`; NaN for a single block."""
    drawn = np.array([statistic(rows) for rows in resamples(blocks, count, seed)])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a statistic that is never defined
        ends = np.nanquantile(drawn, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    return ends if len(np.unique(blocks)) > 1 else np.full_like(ends, np.nan)
