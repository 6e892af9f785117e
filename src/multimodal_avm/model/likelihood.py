"""Learns a kernel by marginal likelihood, on small blocks of homes, so that the cost is the same for any market."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from multimodal_avm.features.arrays import Features
from multimodal_avm.model.kernel import Bump, Kernel, distances, matches

STEP_SIZE = 0.15
PRIOR_SPREAD = 1.0  # of each log parameter, round its starting value
TAIL_WEIGHT = 4  # Student's degrees of freedom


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


def learn_kernel(start: Kernel, draw: Callable[[np.ndarray], Blocks], homes: int, steps: int) -> Kernel:
    """Adam on the log parameters. `draw` is given how far each home is trusted, which falls for outliers."""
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
    return _unpack(logs, start)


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
    scaled = [bump.scaled(blocks.coordinates) for bump in kernel.bumps]
    apart = [distances(points, points) for points in scaled]
    bumps = [bump.at(distance) for bump, distance in zip(kernel.bumps, apart, strict=True)]
    fixed = [matches(codes, codes).astype(np.float32) for codes in np.moveaxis(blocks.categories, -1, 0)]
    fixed += [blocks.likeness[name] for name in kernel.vectors]
    variances = np.array([*kernel.categories, *kernel.vectors.values()], np.float32)

    covariance = (numbers * kernel.linear.astype(np.float32)) @ numbers.swapaxes(1, 2)
    for part in (*bumps, *(variance * likeness for variance, likeness in zip(variances, fixed, strict=True))):
        covariance += part
    noise = kernel.noise / blocks.weights
    covariance = covariance.astype(float)
    np.einsum("bii->bi", covariance)[...] += noise
    inverse = np.stack([invert(matrix) for matrix in covariance])
    pull = (inverse @ blocks.targets[..., None])[..., 0]
    # The derivative of the likelihood by each entry of the covariance.
    by_entry = ((pull[:, :, None] * pull[:, None, :] - inverse) / 2).astype(np.float32)

    gradient: list = [kernel.linear * (numbers * (by_entry @ numbers)).sum((0, 1))]
    for bump, points, distance, values in zip(kernel.bumps, scaled, apart, bumps, strict=True):
        by_distance = (by_entry * bump.slope(distance, values)).astype(float)
        by_scale = 2 * (points * (by_distance.sum(-1, keepdims=True) * points - by_distance @ points)).sum((0, 1))
        if bump.scales[-1]:  # east and north share one scale
            by_scale[-2:] = by_scale[-2:].sum()
        gradient += [np.vdot(by_entry, values), by_scale]
    gradient.append(variances * [np.vdot(by_entry, likeness) for likeness in fixed])
    gradient.append((np.einsum("bii->bi", by_entry) * noise).sum())
    precision = np.einsum("bii->bi", inverse)
    return np.hstack(gradient), loo_surprise(pull / precision, precision, noise, kernel.noise)


def loo_surprise(errors: np.ndarray, precision: np.ndarray, own_noise: np.ndarray, usual_noise: float) -> np.ndarray:
    return errors / np.sqrt(np.maximum(1 / precision - own_noise, 0) + usual_noise)


def _pieces(kernel: Kernel) -> Sequence[np.ndarray | list[float]]:
    bumps = [piece for bump in kernel.bumps for piece in ([bump.variance], bump.scales[bump.scales > 0])]
    return [kernel.linear, *bumps, kernel.categories, list(kernel.vectors.values()), [kernel.noise]]


def _pack(kernel: Kernel) -> np.ndarray:
    return np.log(np.hstack(_pieces(kernel)))


def _unpack(logs: np.ndarray, like: Kernel) -> Kernel:
    pieces = iter(np.split(np.exp(logs), np.cumsum([len(piece) for piece in _pieces(like)])))
    linear, bumps = next(pieces), []
    for bump in like.bumps:
        bumps.append(Bump(float(next(pieces)[0]), bump.scales.copy(), bump.rough))
        bumps[-1].scales[bump.scales > 0] = next(pieces)
    categories, vectors = next(pieces), dict(zip(like.vectors, next(pieces).tolist(), strict=True))
    return Kernel(linear, bumps, categories, vectors, float(next(pieces)[0]))
