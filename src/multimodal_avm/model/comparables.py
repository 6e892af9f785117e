"""The comparative method, learned: kriging over the most alike homes, whose prices the process has adjusted."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import cKDTree

from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.kernel import Blocks, Kernel, Matern, learn_kernel, matches

COUNT = 32
FADE = 6  # the power of its distance by which a comparable's say falls
SAME_DAYS = 15
SEARCHED_COLUMNS = 12
STEPS, BLOCKS_A_STEP = 60, 48
ROWS_AT_A_TIME = 64
# How far apart the search puts two kinds of home and, where there are no coordinates, two places.
KIND_APART = {"property_type": 2}
PLACES_APART = {"district": 200, "postcode": 200, "address": 1, "building_id": 1}
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass
class Neighbours:
    """Each row is one home's comparables."""

    homes: np.ndarray  # their rows in the market
    errors: np.ndarray  # how far each one's price lay above the process's estimate of it
    weights: np.ndarray  # kriging's: they need not sum to one, as the rest falls on the process
    likeness: np.ndarray
    doubt: np.ndarray  # the deviation that is left


@dataclass
class Comparables:
    kernel: Kernel
    axes: np.ndarray  # from coordinates to the few dimensions that are searched
    apart: np.ndarray  # for each column of categories, how far apart two of its levels lie in the search
    homes: np.ndarray  # the market's rows that may serve, each a different home
    traits: np.ndarray  # their date, and what their wording and photos are worth
    errors: np.ndarray
    weights: np.ndarray
    fades: bool = True  # whether a comparable's say falls to nothing as the next home comes to take its place
    _tree: cKDTree | None = field(init=False, default=None, repr=False)

    @classmethod
    def choose(
        cls,
        market: Features,
        homes: np.ndarray,
        traits: np.ndarray,
        errors: np.ndarray,
        weights: np.ndarray,
        wide: Kernel,
    ) -> "Comparables":
        """Search by place and by the numbers that matter most in the market's `wide` kernel, and weigh by that."""
        place = market.place[homes]
        reach = cKDTree(place).query(place[:: len(place) // 500 + 1], [min(COUNT, len(place))])[0]
        relevance = np.sqrt(wide.linear + sum(matern.variance * matern.scales[:-2] ** 2 for matern in wide.materns))
        relevance = np.append(relevance / (np.linalg.norm(relevance) or 1), np.full(traits.shape[1], 0.2))
        axes = _axes(1.5 * relevance, 1 / np.clip(np.median(reach), 0.05, 100))
        blank = np.zeros(traits.shape[1])
        materns = [replace(matern, scales=np.insert(matern.scales, -2, blank)) for matern in wide.materns]
        kernel = Kernel(np.append(wide.linear, blank), materns, wide.categories, {}, wide.noise)
        return cls(kernel, axes, _apart(market, homes), homes, traits, errors, weights)

    def learn(self, market: Features, random: np.random.Generator, effort: int) -> None:
        """Fit the kernel to what the process leaves unexplained within neighbourhoods."""
        variance, per_km = float(self.errors.var()) + 1e-6, self.axes[-1, -1]
        numbers, categories = market.visible
        numbers = np.append(numbers, np.ones(self.traits.shape[1]))
        fields = numbers / np.sqrt(numbers.sum())
        materns = [
            Matern(0.15 * variance, np.append(fields, [per_km] * 2), nu=0.5),
            Matern(0.1 * variance, np.append(0 * fields, [3 * per_km] * 2), nu=0.5),
            Matern(0.15 * variance, np.append(3 * fields, [3 * per_km] * 2), nu=1.5),  # like homes in one building
        ]
        start = Kernel(0.02 * variance * fields**2, materns, 0.02 * variance * categories, {}, 0.6 * variance)

        def draw(_: np.ndarray) -> Blocks:
            seeds = random.integers(len(self.homes), size=BLOCKS_A_STEP)
            near = self._nearest(market, self._searched(market, seeds), COUNT)[1]
            categories = market.categories[self.homes[near]]
            return Blocks(self._points(market, near), categories, {}, self.errors[near], self.weights[near], near)

        self.kernel = learn_kernel(start, draw, len(self.homes), STEPS, effort)
        # From now on the search is for the homes that this kernel finds most alike.
        of_fields = [matern for matern in self.kernel.materns if not matern.is_place]
        scales = np.average([matern.scales for matern in of_fields], 0, [matern.variance for matern in of_fields])
        self.axes, self._tree = _axes(scales[:-2], scales[-1]), None

    def find(
        self, market: Features, subjects: Features, traits: np.ndarray, own: np.ndarray | None = None
    ) -> Neighbours:
        """`own` gives the subjects' rows in the market, if they are in it: no home is its own comparable."""
        points = np.hstack([subjects.numbers, traits, subjects.place])
        sought = self._projected(points, subjects.categories)
        count = COUNT + self.fades
        away, near = (
            self._nearest(market, sought, count) if own is None else self._nearest_others(market, sought, own, count)
        )
        says = self.weights[near]
        if self.fades and near.shape[1] == count:
            fading = 1 - (away / away.max(axis=1, keepdims=True).clip(1e-9)) ** FADE
            # Where all are as far, as twins are, none is about to be replaced by a nearer one.
            says = says * np.where(fading.any(axis=1, keepdims=True), fading, 1).clip(min=1e-9)
        weights, likeness, doubt = np.zeros(near.shape), np.zeros(near.shape), np.zeros(len(near))
        for rows in (slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(near), ROWS_AT_A_TIME)):
            group = np.concatenate([self._points(market, near[rows]), points[rows, None]], 1)
            codes = np.concatenate([market.categories[self.homes[near[rows]]], subjects.categories[rows, None]], 1)
            covariance = self._covariance(group, codes)
            among, likeness[rows] = covariance[:, :-1, :-1], covariance[:, -1, :-1]
            np.einsum("bii->bi", among)[...] += self.kernel.noise / says[rows]
            weights[rows] = np.linalg.solve(among, likeness[rows, :, None])[..., 0]
            spreads = np.sqrt(np.einsum("bii->bi", covariance) + 1e-12)
            doubt[rows] = covariance[:, -1, -1] - (weights[rows] * likeness[rows]).sum(1)
            likeness[rows] /= spreads[:, :-1] * spreads[:, -1:]
        return Neighbours(self.homes[near], self.errors[near], weights, likeness, np.sqrt(doubt.clip(0)))

    def without(self, homes: np.ndarray) -> "Comparables":
        kept = ~np.isin(self.homes, homes)
        return replace(self, **{name: getattr(self, name)[kept] for name in ("homes", "traits", "errors", "weights")})

    def _points(self, market: Features, positions: np.ndarray) -> np.ndarray:
        rows = self.homes[positions]
        return np.concatenate([market.numbers[rows], self.traits[positions], market.place[rows]], -1)

    def _projected(self, points: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Each level of a category gets a spot of its own on a circle, and an unknown one the centre."""
        searched = np.flatnonzero(self.apart)
        angles, radii = GOLDEN_ANGLE * codes[:, searched], self.apart[searched] * (codes[:, searched] >= 0) / 2
        return np.hstack([points @ self.axes, radii * np.cos(angles), radii * np.sin(angles)])

    def _searched(self, market: Features, positions: np.ndarray) -> np.ndarray:
        return self._projected(self._points(market, positions), market.categories[self.homes[positions]])

    def _nearest(self, market: Features, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """How far each is in the search, and its position."""
        if self._tree is None:
            chunks = np.array_split(np.arange(len(self.homes)), len(self.homes) // 50_000 + 1)
            self._tree = cKDTree(np.vstack([self._searched(market, chunk) for chunk in chunks]))
        return self._tree.query(points, range(1, 1 + min(count, len(self.homes))))

    def _nearest_others(
        self, market: Features, points: np.ndarray, own: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scoring comes later than training, and finds no homes of the same days: so nor may a training home."""
        away, near = self._nearest(market, points, 3 * COUNT)
        days = market.day[own]
        spans_long = np.fmax.reduce(days) - np.fmin.reduce(days) > 5 * SAME_DAYS
        same_days = spans_long & (np.abs(market.day[self.homes[near]] - days[:, None]) < SAME_DAYS)
        order = np.argsort(same_days + 2 * (self.homes[near] == own[:, None]), axis=1, kind="stable")
        order = order[:, : min(count, near.shape[1] - 1)]
        return np.take_along_axis(away, order, 1), np.take_along_axis(near, order, 1)

    def _covariance(self, points: np.ndarray, codes: np.ndarray) -> np.ndarray:
        numbers = points[..., :-2]
        covariance = np.zeros((*points.shape[:2], points.shape[1]), np.float32)
        for matern in self.kernel.materns:
            covariance += matern.between(points, points)
        for column in np.flatnonzero(self.kernel.categories):
            covariance += np.float32(self.kernel.categories[column]) * matches(codes[..., column], codes[..., column])
        return covariance + (numbers * self.kernel.linear) @ numbers.swapaxes(1, 2)


def _axes(scales: np.ndarray, per_km: float) -> np.ndarray:
    searched = np.argsort(-scales, kind="stable")[:SEARCHED_COLUMNS]
    axes = np.zeros((len(scales) + 2, len(searched) + 2))
    axes[searched, np.arange(len(searched))] = scales[searched]
    axes[-2, -2] = axes[-1, -1] = per_km
    return axes


def _apart(market: Features, homes: np.ndarray) -> np.ndarray:
    is_placed = (market.vagueness[homes] == 0).mean() > 0.5
    wanted = KIND_APART | ({} if is_placed else PLACES_APART)
    return np.array([wanted.get(column, 0) for column in market.category_columns], float) * market.visible[1]
