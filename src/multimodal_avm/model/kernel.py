"""How alike two homes are: a sum of kernels over their numbers, place, categories, words and photos."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from multimodal_avm.features.arrays import Features, Matrix

DENSE_CELLS = 2**24  # how much of a sparse matrix is made dense at a time
CORRELATION_FLOOR = 30  # exp(-30) is nothing, and smaller floats are slow


@dataclass
class Bump:
    """A likeness that fades with the scaled distance between two homes' coordinates (a Matérn kernel)."""

    variance: float
    scales: np.ndarray  # one a coordinate; 0 leaves it out
    rough: bool

    @property
    def is_place(self) -> bool:
        return not self.scales[:-2].any()

    def scaled(self, coordinates: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(self.scales)
        return coordinates[..., used] * self.scales[used]

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        ours = self.scaled(left)
        return self.at(distances(ours, ours if right is left else self.scaled(right)))

    def at(self, distance: np.ndarray) -> np.ndarray:
        values = np.exp(np.float32(np.log(self.variance)) - distance)
        if not self.rough:
            values *= 1 + distance
        return values

    def slope(self, distance: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The derivative of `at` by distance, over distance."""
        return np.where(distance > 1e-3, -values / (distance + 1e-9), 0) if self.rough else -values / (1 + distance)


@dataclass
class Kernel:
    """Every number here is a variance, in squared log price."""

    linear: np.ndarray  # one a column of numbers
    bumps: list[Bump]
    categories: np.ndarray  # one a column of categories
    vectors: dict[str, float]
    noise: float

    def parts(self, left: Features, right: Features) -> Iterator[tuple[str, np.ndarray]]:
        """The covariance of two sets of homes, by what it comes from."""
        yield "fields", (left.numbers * self.linear.astype(np.float32)) @ right.numbers.T
        ours, theirs = coordinates(left), coordinates(right)
        for bump in self.bumps:
            yield "place" if bump.is_place else "fields", bump.between(ours, theirs)
        for column, variance in enumerate(self.categories):
            yield "fields", np.float32(variance) * matches(left.categories[:, column], right.categories[:, column])
        for name, variance in self.vectors.items():
            yield name, np.float32(variance) * products(left.vectors[name], right.vectors[name])


def coordinates(homes: Features) -> np.ndarray:
    return np.hstack([homes.numbers, homes.place])


def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between each row of `left` and each of `right`, for any leading axes. Metres matter, so sums are in float64."""
    lengths = (left**2).sum(-1, keepdims=True), (right**2).sum(-1, keepdims=True)
    left = np.concatenate([-2 * left, lengths[0], np.ones_like(lengths[0])], -1)
    right = np.concatenate([right, np.ones_like(lengths[1]), lengths[1]], -1)
    squared = (left @ right.swapaxes(-1, -2)).astype(np.float32)
    return np.sqrt(np.clip(squared, 0, CORRELATION_FLOOR**2, out=squared), out=squared)


def matches(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Which codes are equal. Two unknowns are not."""
    return np.where(left < 0, -2, left)[..., :, None] == right[..., None, :]


def products(left: Matrix, right: Matrix) -> np.ndarray:
    if not sparse.issparse(left):
        return left @ right.swapaxes(-1, -2)
    # Common terms are quicker through a dense product, and rare ones through a sparse one.
    ads_with = np.bincount(right.indices, minlength=right.shape[1])  # type: ignore[union-attr]
    is_common = ads_with > 0.04 * right.shape[0]
    left, right = left.tocsc(), right.tocsc()  # type: ignore[union-attr]
    result = (left[:, ~is_common] @ right[:, ~is_common].T).toarray()
    common = np.flatnonzero(is_common)
    for columns in np.array_split(common, len(common) * left.shape[0] // DENSE_CELLS + 1):
        result += left[:, columns].toarray() @ right[:, columns].toarray().T
    return result
