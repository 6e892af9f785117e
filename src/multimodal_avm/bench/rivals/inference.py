"""Standard errors and tests for least squares with fixed effects. statsmodels is given what differs within zones."""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.spatial import KDTree
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.sandwich_covariance import cov_cluster

from multimodal_avm.bench.rivals.fixed_effects import WithinEstimator
from multimodal_avm.bench.rivals.table import DEGREES, places_of

MIN_CLUSTERS = 10
CONLEY_NEIGHBOURS, CONLEY_SHARE = 200, 0.05
EARTH_KM = 6371.0
PAIRS_AT_A_TIME = 2_000_000


def covariances(fit: WithinEstimator, residuals: np.ndarray, homes: pd.DataFrame) -> dict[str, np.ndarray]:
    """The slopes' covariance, in each way that the homes allow. The last is the most cautious."""
    results = OLS(residuals, fit.matrix, hasconst=False).fit(method="qr")
    # statsmodels has not seen the zones' effects, which cost degrees of freedom too.
    absorbed = results.df_resid / fit.freedom
    found = {"robust": results.cov_HC1 * absorbed}
    if "building_id" in homes:
        codes = pd.factorize(homes["building_id"])[0]
        buildings = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
        if buildings.max() + 1 >= MIN_CLUSTERS:
            found["building"] = cov_cluster(results, buildings) * absorbed
    if fit.zones.max() >= MIN_CLUSTERS:
        # Where the zones are the clusters, they cost only what a constant would.
        found["zone"] = cov_cluster(results, fit.zones) * results.df_resid / (results.df_resid - 1)
    if km := conley_km(homes):
        found["conley"] = conley(fit.matrix, residuals, fit.freedom, homes[DEGREES].to_numpy(float), km, tapered=True)
    return found


def percentage_effects(effects: np.ndarray, contrasts: np.ndarray, found: dict[str, np.ndarray]) -> pd.DataFrame:
    """Of effects on the log price, with an error by each of the `covariances`, and a 95% interval by the last."""
    variances = {kind: ((contrasts @ matrix) * contrasts).sum(axis=1).clip(0) for kind, matrix in found.items()}
    variance = list(variances.values())[-1]
    reach = stats.norm.ppf(0.975) * np.sqrt(variance)
    table = {
        "effect_percent": kennedy(effects, variance),
        "low_percent": 100 * np.expm1(effects - reach),
        "high_percent": 100 * np.expm1(effects + reach),
        "log_effect": effects,
    }
    return pd.DataFrame(table | {f"{kind}_error": np.sqrt(variance) for kind, variance in variances.items()})


def conley_km(homes: pd.DataFrame) -> float:
    """The distance within which the average home has 200 others, or a twentieth of the market.

    It is taken from all homes' pairs together, so that a dense centre can't make their number grow with the square.
    """
    places, placed = places_of(homes)
    count = min(CONLEY_NEIGHBOURS, int(CONLEY_SHARE * placed.sum()))
    if count < 2 or homes[DEGREES].dropna().empty:
        return 0
    distances = KDTree(places[placed]).query(places[placed][:: placed.sum() // 300 + 1], 10 * count)[0]
    return max(float(f"{np.quantile(distances, 0.1):.2g}"), 0.05)


def conley(
    matrix: np.ndarray, residuals: np.ndarray, freedom: int, degrees: np.ndarray, km: float, tapered: bool
) -> np.ndarray:
    """The slopes' covariance where errors go together within a distance, evenly or less and less (Bartlett's kernel).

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
    bread = np.linalg.inv(matrix.T @ matrix)
    return bread @ meat @ bread * len(residuals) / freedom


# statsmodels' own Breusch–Pagan and RESET tests refit the model, and so would need a dummy for each zone.
def breusch_pagan(fit: WithinEstimator, residuals: np.ndarray) -> tuple[float, float]:
    """Koenker's statistic, and its p-value, for a variance that changes with the regressors or the zone."""
    squares = residuals**2
    statistic = len(squares) * (1 - np.mean(fit.solve(squares)[2] ** 2) / squares.var())
    return float(statistic), float(stats.chi2.sf(statistic, len(squares) - fit.freedom - 1))


def reset(fit: WithinEstimator, y: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """Ramsey's F, and its p-value, for adding the square and cube of the fitted values."""
    fitted = y - residuals - y.mean()
    powers = np.column_stack([fit.solve(fitted**power)[2] for power in (2, 3)])
    left = np.sum((residuals - powers @ np.linalg.lstsq(powers, residuals)[0]) ** 2)
    statistic = (residuals @ residuals - left) / 2 / (left / (fit.freedom - 2))
    return float(statistic), float(stats.f.sf(statistic, 2, fit.freedom - 2))


def kennedy(coefficient: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The percentage effect of a step in a model of log prices, less the bias that taking the exponent brings."""
    return 100 * np.expm1(coefficient - variance / 2)
