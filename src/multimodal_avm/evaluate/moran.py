"""Moran's I: whether neighbours are alike, as their errors are when a model has missed something about place."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtr

NEIGHBOURS = 8
MIN_HOMES = 10


def nearest_weights(points: np.ndarray, count: int = NEIGHBOURS) -> sparse.csr_array:
    """1 for each point's nearest others, on a flat map."""
    size, count = len(points), min(count, len(points) - 1)
    nearest = KDTree(points).query(points, list(range(1, count + 2)))[1]
    # Among homes on one spot, a home need not come first in its own list, or be in it at all.
    others = np.take_along_axis(nearest, np.argsort(nearest == np.arange(size)[:, None], axis=1, stable=True), axis=1)
    pairs = np.repeat(np.arange(size), count), others[:, :count].ravel()
    return sparse.csr_array((np.ones(size * count), pairs), shape=(size, size))


def morans_i(values: np.ndarray, weights: sparse.sparray) -> pd.Series:
    """`i` with rows standardised, its `expected` value, and its `z` and two-sided `p` under randomisation."""
    n = len(values)
    if n < MIN_HOMES or not np.ptp(values):
        return pd.Series(np.nan, ["i", "expected", "z", "p"])
    sums = np.asarray(weights.sum(axis=1), float).ravel()
    w, centred = sparse.diags_array(1 / np.where(sums, sums, 1)) @ weights, values - values.mean()
    s0, s1, s2 = w.sum(), (w + w.T).power(2).sum() / 2, np.square(w.sum(axis=0) + w.sum(axis=1)).sum()
    i, expected = n / s0 * (centred @ (w @ centred)) / (centred @ centred), -1 / (n - 1)
    kurtosis = n * np.sum(centred**4) / (centred @ centred) ** 2
    moment = n * ((n**2 - 3 * n + 3) * s1 - n * s2 + 3 * s0**2) - kurtosis * ((n**2 - n) * s1 - 2 * n * s2 + 6 * s0**2)
    z = (i - expected) / np.sqrt(moment / ((n - 1) * (n - 2) * (n - 3) * s0**2) - expected**2)
    return pd.Series({"i": i, "expected": expected, "z": z, "p": 2 * ndtr(-abs(z))})


def moran_of(values: np.ndarray, points: np.ndarray) -> pd.Series:
    """`morans_i` among the nearest neighbours, over the rows that have both a value and a point."""
    known = np.isfinite(values + points.sum(axis=1))
    weights = nearest_weights(points[known]) if known.sum() >= MIN_HOMES else sparse.csr_array((0, 0))
    return morans_i(values[known], weights)
