"""How alike two homes are: a sum of kernels over their numbers, place, categories, words and photos.

It is learned by marginal likelihood on small blocks of homes, so the cost is the same for any market.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from multimodal_avm.features.featurizer import Features, Matrix

DENSE_CELLS = 2**24  # how much of a sparse matrix is made dense at a time
CORRELATION_FLOOR = 30  # exp(-30) is nothing, and smaller floats are slow


STEP_SIZE = 0.15
PRIOR_SPREAD = 1.0  # of each log parameter, round its starting value
# By smoothness, the most that a term's deviation may be, over its reach in km. So a few steps never make a cliff.
STEEPEST = {0.5: 0.5, 1.5: 1.0}
TAIL_WEIGHT = 4  # Student's degrees of freedom


@dataclass
class Matern:
    """A likeness that fades with the scaled distance between two homes' coordinates."""

    variance: float
    scales: np.ndarray  # one a coordinate; 0 leaves it out
    nu: float  # the smoothness: 0.5 or 1.5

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
        if self.nu > 0.5:
            values *= 1 + distance
        return values

    def slope(self, distance: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The derivative of `at` by distance, over distance."""
        return np.where(distance > 1e-3, -values / (distance + 1e-9), 0) if self.nu == 0.5 else -values / (1 + distance)


@dataclass
class Kernel:
    """Every number here is a variance, in squared log price. One of 0 stays 0, and blinds the kernel to its column."""

    linear: np.ndarray  # one a column of numbers
    materns: list[Matern]
    categories: np.ndarray  # one a column of categories
    vectors: dict[str, float]
    noise: float

    def parts(self, left: Features, right: Features) -> Iterator[tuple[str, np.ndarray]]:
        """The covariance of two sets of homes, by what it comes from."""
        yield "fields", (left.numbers * self.linear.astype(np.float32)) @ right.numbers.T
        ours, theirs = coordinates(left), coordinates(right)
        for matern in self.materns:
            yield "place" if matern.is_place else "fields", matern.between(ours, theirs)
        for column in np.flatnonzero(self.categories):
            is_same = matches(left.categories[:, column], right.categories[:, column])
            yield "fields", np.float32(self.categories[column]) * is_same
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
    ads_with = np.bincount(right.indices, minlength=right.shape[1])
    is_common = ads_with > 0.04 * right.shape[0]
    left, right = left.tocsc(), right.tocsc()
    result = (left[:, ~is_common] @ right[:, ~is_common].T).toarray()
    common = np.flatnonzero(is_common)
    for columns in np.array_split(common, len(common) * left.shape[0] // DENSE_CELLS + 1):
        result += left[:, columns].toarray() @ right[:, columns].toarray().T
    return result


@dataclass
class Blocks:
    """Some groups of homes of equal size. Each array has one row a group."""

    coordinates: np.ndarray
    categories: np.ndarray
    likeness: dict[str, np.ndarray]  # products of the homes' vectors
    targets: np.ndarray
    weights: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(
        cls,
        homes: Features,
        rows: np.ndarray,
        likeness: dict[str, np.ndarray],
        targets: np.ndarray,
        weights: np.ndarray,
    ) -> "Blocks":
        points = np.concatenate([homes.numbers[rows], homes.place[rows]], -1)
        return cls(points, homes.categories[rows], likeness, targets[rows], weights[rows], rows)


def learn_kernel(start: Kernel, draw: Callable[[np.ndarray], Blocks], homes: int, steps: int, runs: int) -> Kernel:
    """`draw` is given how far each home is trusted, which falls for outliers."""
    return _unpack(np.mean([_ascended(start, draw, homes, steps) for _ in range(runs)], axis=0), start)


def _ascended(start: Kernel, draw: Callable[[np.ndarray], Blocks], homes: int, steps: int) -> np.ndarray:
    """Adam on the log parameters."""
    first = _pack(start)
    logs, momentum, energy = first.copy(), np.zeros_like(first), np.zeros_like(first)
    trust = np.ones(homes)
    for step in range(1, steps + 1):
        blocks = draw(trust)
        gradient, surprise = _gradient(_unpack(logs, start), blocks)
        if step > steps // 4:
            trust[blocks.rows] = trust_from(surprise)
        gradient = gradient * min(homes, 5000) / blocks.targets.size - (logs - first) / PRIOR_SPREAD**2
        momentum += 0.2 * (gradient - momentum)
        energy += 0.05 * (gradient**2 - energy)
        direction = momentum / (1 - 0.8**step) / (np.sqrt(energy / (1 - 0.95**step)) + 1e-9)
        logs += STEP_SIZE * min(1, 2 * (1.02 - step / steps)) * direction
        logs = logs.clip(first - 7, first + 7)
    return logs


def trust_from(surprise: np.ndarray) -> np.ndarray:
    """The weight of a price that lies so many deviations from what the other homes predict (Student's t)."""
    return np.minimum(1, (TAIL_WEIGHT + 1) / (TAIL_WEIGHT + surprise**2)).clip(min=1e-3)


def spread_of(errors: np.ndarray) -> float:
    """A standard deviation that outliers don't move."""
    return 1.48 * float(np.nanmedian(np.abs(errors))) + 1e-6


def invert(matrix: np.ndarray) -> np.ndarray:
    """Of a covariance matrix."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True)
    if failed:
        return np.linalg.inv(matrix)
    half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse


def _gradient(kernel: Kernel, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """Of the log likelihood by the log parameters, and each home's leave-one-out error in deviations."""
    numbers = blocks.coordinates[..., :-2].astype(np.float32)
    scaled = [matern.scaled(blocks.coordinates) for matern in kernel.materns]
    apart = [distances(points, points) for points in scaled]
    materns = [matern.at(distance) for matern, distance in zip(kernel.materns, apart, strict=True)]
    categories = np.moveaxis(blocks.categories, -1, 0)[kernel.categories > 0]
    fixed = [matches(codes, codes).astype(np.float32) for codes in categories]
    fixed += [blocks.likeness[name] for name in kernel.vectors]
    variances = np.array([*kernel.categories[kernel.categories > 0], *kernel.vectors.values()], np.float32)

    covariance = (numbers * kernel.linear.astype(np.float32)) @ numbers.swapaxes(1, 2)
    for part in (*materns, *(variance * likeness for variance, likeness in zip(variances, fixed, strict=True))):
        covariance += part
    noise = kernel.noise / blocks.weights
    covariance = covariance.astype(float)
    np.einsum("bii->bi", covariance)[...] += noise
    inverse = np.stack([invert(matrix) for matrix in covariance])
    pull = (inverse @ blocks.targets[..., None])[..., 0]
    # The derivative of the likelihood by each entry of the covariance.
    by_entry = ((pull[:, :, None] * pull[:, None, :] - inverse) / 2).astype(np.float32)

    gradient: list = [(kernel.linear * (numbers * (by_entry @ numbers)).sum((0, 1)))[kernel.linear > 0]]
    for matern, points, distance, values in zip(kernel.materns, scaled, apart, materns, strict=True):
        by_distance = (by_entry * matern.slope(distance, values)).astype(float)
        by_scale = 2 * (points * (by_distance.sum(-1, keepdims=True) * points - by_distance @ points)).sum((0, 1))
        if matern.scales[-1]:  # east and north share one scale
            by_scale[-2:] = by_scale[-2:].sum()
        gradient += [np.vdot(by_entry, values), by_scale]
    gradient.append(variances * [np.vdot(by_entry, likeness) for likeness in fixed])
    gradient.append((np.einsum("bii->bi", by_entry) * noise).sum())
    precision = np.einsum("bii->bi", inverse)
    return np.hstack(gradient), loo_surprise(pull / precision, precision, noise, kernel.noise)


def loo_surprise(errors: np.ndarray, precision: np.ndarray, own_noise: np.ndarray, usual_noise: float) -> np.ndarray:
    return errors / np.sqrt(np.maximum(1 / precision - own_noise, 0) + usual_noise)


def _pieces(kernel: Kernel) -> Sequence[np.ndarray | list[float]]:
    materns = [piece for matern in kernel.materns for piece in ([matern.variance], matern.scales[matern.scales > 0])]
    linear, categories = (variances[variances > 0] for variances in (kernel.linear, kernel.categories))
    return [linear, *materns, categories, list(kernel.vectors.values()), [kernel.noise]]


def _pack(kernel: Kernel) -> np.ndarray:
    return np.log(np.hstack(_pieces(kernel)))


def _unpack(logs: np.ndarray, like: Kernel) -> Kernel:
    pieces = iter(np.split(np.exp(logs), np.cumsum([len(piece) for piece in _pieces(like)])))

    def filled(zeros_of: np.ndarray) -> np.ndarray:
        values = np.zeros(len(zeros_of))
        values[zeros_of > 0] = next(pieces)
        return values

    linear = filled(like.linear)
    materns = [Matern(float(next(pieces)[0]), filled(matern.scales), matern.nu) for matern in like.materns]
    for matern in materns:
        matern.scales[-2:] = matern.scales[-2:].clip(max=STEEPEST[matern.nu] / np.sqrt(matern.variance))
    categories, vectors = filled(like.categories), dict(zip(like.vectors, next(pieces).tolist(), strict=True))
    return Kernel(linear, materns, categories, vectors, float(next(pieces)[0]))
