"""Standard errors and tests for least squares. They are written out so that the default study needs no extra."""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial import KDTree

from multimodal_avm.bench.rivals.design import Within

EARTH_KM = 6371.0
PAIRS_AT_A_TIME = 2_000_000


def clustered(matrix: np.ndarray, residuals: np.ndarray, freedom: int, clusters: np.ndarray) -> np.ndarray:
    """The slopes' covariance where errors go together within clusters. With a cluster a home, it is White's."""
    sums = pd.DataFrame(matrix * residuals[:, None]).groupby(clusters).sum().to_numpy()
    homes, count = len(residuals), len(sums)
    return _sandwich(matrix, sums.T @ sums) * count / (count - 1) * (homes - 1) / freedom


def conley(
    matrix: np.ndarray, residuals: np.ndarray, freedom: int, degrees: np.ndarray, km: float, tapered: bool
) -> np.ndarray:
    """The same where errors go together within a distance, evenly or less and less (Bartlett's kernel).

    `degrees` holds longitudes and latitudes. A home without them goes with no other.
    """
    scores, placed = matrix * residuals[:, None], ~np.isnan(degrees).any(axis=1)
    # Homes at one spot are summed first, or a market of blurred places would have pairs without number.
    spots, spot_of = np.unique(np.radians(degrees[placed]), axis=0, return_inverse=True)
    sums = pd.DataFrame(scores[placed]).groupby(spot_of.ravel()).sum().to_numpy()
    lon, lat = spots.T
    points = EARTH_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    tree, chord = KDTree(points), 2 * EARTH_KM * np.sin(km / (2 * EARTH_KM))
    meat = scores[~placed].T @ scores[~placed]
    batches = np.cumsum(tree.query_ball_point(points, chord, return_length=True)) // PAIRS_AT_A_TIME
    for rows in (np.flatnonzero(batches == batch) for batch in np.unique(batches)):
        pairs = KDTree(points[rows]).sparse_distance_matrix(tree, chord, output_type="ndarray")
        weights = 1 - pairs["v"] / chord if tapered else np.ones(len(pairs))
        near = sparse.csr_array((weights, (pairs["i"], pairs["j"])), (len(rows), len(points)))
        meat += sums[rows].T @ (near @ sums)
    return _sandwich(matrix, meat) * len(residuals) / freedom


def breusch_pagan(fit: Within, residuals: np.ndarray) -> tuple[float, float]:
    """Koenker's statistic, and its p-value, for a variance that changes with the regressors or the zone."""
    squares = residuals**2
    statistic = len(squares) * (1 - np.mean(fit.solve(squares)[2] ** 2) / squares.var())
    return float(statistic), float(stats.chi2.sf(statistic, len(squares) - fit.freedom - 1))


def reset(fit: Within, y: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """Ramsey's F, and its p-value, for adding the square and cube of the fitted values."""
    fitted = y - residuals - y.mean()
    powers = np.column_stack([fit.solve(fitted**power)[2] for power in (2, 3)])
    left = np.sum((residuals - powers @ np.linalg.lstsq(powers, residuals)[0]) ** 2)
    statistic = (residuals @ residuals - left) / 2 / (left / (fit.freedom - 2))
    return float(statistic), float(stats.f.sf(statistic, 2, fit.freedom - 2))


def kennedy(coefficient: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The percentage effect of a step in a model of log prices, less the bias that taking the exponent brings."""
    return 100 * np.expm1(coefficient - variance / 2)


def _sandwich(matrix: np.ndarray, meat: np.ndarray) -> np.ndarray:
    bread = np.linalg.inv(matrix.T @ matrix)
    return bread @ meat @ bread
