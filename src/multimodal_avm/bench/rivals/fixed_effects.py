"""Fixed effects: the zones and periods that get them, least squares that absorbs the zones', and its tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.sandwich_covariance import cov_cluster

from multimodal_avm.bench.rivals.table import DATE, DEGREES, CannotRun, categories_in, is_location, places_of, varies
from multimodal_avm.features.featurizer import MIN_ADS

MIN_IN_ZONE = 3
FINE_FROM = 20  # zones; fewer named ones are too coarse for neighbourhoods, where coordinates can do better
HOMES_A_CLUSTER, MOST_CLUSTERS, COARSE_CLUSTERS, CLUSTERED_HOMES = 25, 300, 11, 20_000
HOMES_A_PERIOD, MOST_PERIODS = 40, 60
HELD_BY_ZONES = 0.02  # with less of its variance within zones, a column's slope would rest on a few slips in it
ALIASED = 1e-6  # a column goes if the earlier ones leave less than this share of its variance
MIN_CLUSTERS = 10
CONLEY_NEIGHBOURS, CONLEY_SHARE = 200, 0.05
EARTH_KM = 6371.0
PAIRS_AT_A_TIME = 2_000_000


@dataclass
class Zones:
    """A home in a zone too small to learn, or a new one, counts in that of the nearest home. Else its zone is -1."""

    column: str | None  # None for clusters of coordinates, or for one zone
    levels: list[str]
    anchors: KDTree | None
    anchor_zones: np.ndarray

    @classmethod
    def whole(cls) -> "Zones":
        return cls(None, [], None, np.zeros(0, int))

    @classmethod
    def fine(cls, X: pd.DataFrame, seed: int) -> "Zones":
        named = max(_named(X), key=len, default=cls.whole())
        clusters = min(places_of(X)[1].sum() // HOMES_A_CLUSTER, MOST_CLUSTERS)
        return named if len(named) >= min(FINE_FROM, max(clusters, 2)) or clusters < 2 else _clusters(X, clusters, seed)

    @classmethod
    def coarse(cls, X: pd.DataFrame, seed: int) -> "Zones":
        most = len(cls.fine(X, seed)) // 2
        if named := [zones for zones in _named(X) if len(zones) <= most]:
            return max(named, key=len)
        if most < 2 or places_of(X)[1].sum() < HOMES_A_CLUSTER:
            raise CannotRun("it needs zones at two scales: coordinates, or two columns such as district and postcode")
        return _clusters(X, min(COARSE_CLUSTERS, most), seed)

    def __len__(self) -> int:
        return len(self.levels) or len(self.anchor_zones)

    def __str__(self) -> str:
        return f"{len(self)} by {self.column or 'clusters of coordinates'}" if len(self) else "none"

    def codes(self, X: pd.DataFrame) -> np.ndarray:
        codes = pd.Index(self.levels).get_indexer(X[self.column]) if self.column else np.full(len(X), -1)
        places, placed = places_of(X)
        if self.anchors and (lost := placed & (codes < 0)).any():
            codes[lost] = self.anchor_zones[self.anchors.query(places[lost])[1]]
        return codes


@dataclass
class Periods:
    """Months, quarters or years, each with enough homes. A date past the last period, or none, counts in the last."""

    starts: np.ndarray  # of all but the first

    @classmethod
    def fit(cls, X: pd.DataFrame) -> "Periods":
        if not varies(X, DATE):
            return cls(np.zeros(0))
        days = np.sort(X[DATE].dropna().to_numpy())
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
        most = np.clip(len(days) // HOMES_A_PERIOD, 2, MOST_PERIODS)
        length = next((length for length in (1, 3, 12) if len(np.unique(months // length)) <= most), 60)
        firsts = [0]
        for first in np.unique(months // length, return_index=True)[1]:
            if min(first - firsts[-1], len(days) - first) >= MIN_ADS:
                firsts.append(first)
        return cls(
            (months[firsts[1:]] // length * length).astype("datetime64[M]").astype("datetime64[D]").astype(float)
        )

    def dummies(self, X: pd.DataFrame) -> np.ndarray:
        """The last period is the base."""
        days = X.reindex(columns=[DATE]).to_numpy(float)
        return (np.searchsorted(self.starts, days, side="right") == np.arange(len(self.starts))).astype(float)


def _named(X: pd.DataFrame) -> list[Zones]:
    found, (places, placed) = [], places_of(X)
    for column in (name for name in categories_in(X) if is_location(name) and name not in ("address", "building_id")):
        counts = X[column].value_counts(sort=False)
        levels = counts.index[counts >= MIN_IN_ZONE].tolist()
        codes = pd.Index(levels).get_indexer(X[column])
        anchored = placed & (codes >= 0)
        if len(levels) > 1 and (codes >= 0).mean() > 0.5:
            found.append(Zones(column, levels, KDTree(places[anchored]) if anchored.any() else None, codes[anchored]))
    return found


def _clusters(X: pd.DataFrame, count: int, seed: int) -> Zones:
    places, placed = places_of(X)
    sample = places[placed][:: placed.sum() // CLUSTERED_HOMES + 1]
    means = KMeans(min(count, len(np.unique(sample, axis=0))), n_init=1, max_iter=20, random_state=seed).fit(sample)
    centres = means.cluster_centers_[np.bincount(means.labels_, minlength=means.n_clusters) >= MIN_IN_ZONE]
    return Zones(None, [], KDTree(centres), np.arange(len(centres)))


@dataclass
class WithinEstimator:
    """Least squares on what differs within zones. statsmodels would need a dummy for each of thousands of zones."""

    zones: np.ndarray  # 0 is for homes of no zone; where it has few, its intercept is the average home's
    used: np.ndarray  # the regressors that the zones and the earlier regressors don't already hold
    means: np.ndarray  # of those, by zone
    matrix: np.ndarray  # those, less their means
    inverse: np.ndarray  # of the matrix's cross-product

    @classmethod
    def of(cls, matrix: np.ndarray, zones: np.ndarray) -> "WithinEstimator":
        means = _means(matrix, zones)
        centred = matrix - means[zones]
        products, sizes = centred.T @ centred, len(matrix) * matrix.var(axis=0)
        own = products.diagonal() > HELD_BY_ZONES * sizes
        used = independent(products * np.outer(own, own), sizes, (len(matrix) - len(means)) // 3)
        return cls(zones, used, means[:, used], centred[:, used], linalg.inv(products[np.ix_(used, used)]))

    @property
    def freedom(self) -> int:
        return len(self.zones) - len(np.unique(self.zones)) - len(self.used)

    def solve(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slopes, each zone's intercept, and the residuals."""
        levels, counts = _means(y[:, None], self.zones)[:, 0], np.bincount(self.zones)
        slopes = self.inverse @ (self.matrix.T @ y)
        intercepts = levels - self.means @ slopes
        if counts[0] < MIN_ADS:
            intercepts[0] = np.average(intercepts, weights=counts)
        return slopes, intercepts, y - levels[self.zones] - self.matrix @ slopes


def independent(products: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """From their cross-product, the first columns that each add something to those before."""
    left = products.copy()
    used: list[int] = []
    for column in range(len(left)):
        if len(used) < most and left[column, column] > ALIASED * sizes[column] + 1e-9:
            used.append(column)
            left -= np.outer(left[column], left[column] / left[column, column])
    return np.array(used, int)


def _means(matrix: np.ndarray, zones: np.ndarray) -> np.ndarray:
    return pd.DataFrame(matrix).groupby(zones).mean().reindex(range(zones.max() + 1), fill_value=0).to_numpy(float)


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
