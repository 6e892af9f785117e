"""A Gaussian process over the whole market: exact for a few thousand homes, and of low rank beyond."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from multimodal_avm.features.arrays import Features
from multimodal_avm.features.categories import look_up
from multimodal_avm.features.describer import MIN_ADS
from multimodal_avm.model.kernel import Bump, Kernel, coordinates, products
from multimodal_avm.model.likelihood import Blocks, invert, learn_kernel, loo_surprise, trust_from

EXACT_UP_TO = 3000
ANCHORS = 1000
BLOCK = 320
STEPS = 80
ROWS_AT_A_TIME = 256  # keeps each kernel matrix in the processor's cache


@dataclass
class Process:
    """The fitted process. Its linear kernels are folded into weights, so it keeps no ad's words or photos."""

    mean: float
    slopes: np.ndarray
    premiums: list[np.ndarray]  # one a level of each category, with a zero last for the unknown
    directions: dict[str, np.ndarray]
    usual: dict[str, float]  # the average home's part from each direction
    absent: dict[str, float]  # the part of an ad without that modality
    bumps: list[Bump]
    anchors: np.ndarray  # the coordinates of the homes that the bumps are centred on
    pulls: np.ndarray  # the weight of each

    def parts(self, homes: Features) -> dict[str, np.ndarray]:
        """The estimate less `mean`, by what it comes from."""
        fields = homes.numbers @ self.slopes + look_up(self.premiums, homes.categories).sum(1)
        parts = {"fields": fields, "place": np.zeros(len(homes))}
        points = coordinates(homes)
        for bump in self.bumps:
            parts["place" if bump.is_place else "fields"] += self.height(bump, points)
        for name, direction in self.directions.items():
            part = homes.vectors[name] @ direction
            parts[name] = np.where(part == 0, self.absent[name], part)
        return parts

    def height(self, bump: Bump, points: np.ndarray) -> np.ndarray:
        chunks = np.array_split(points, len(points) // ROWS_AT_A_TIME + 1)
        return np.concatenate([bump.between(chunk, self.anchors) @ self.pulls for chunk in chunks])


@dataclass
class Solution:
    process: Process
    held_out: dict[str, np.ndarray]  # each training home's parts, had its own price been unknown
    trust: np.ndarray

    @property
    def estimates(self) -> np.ndarray:
        return self.process.mean + sum(self.held_out.values())


class Solver:
    """Holds a market's kernel matrices, so that the process can be solved again as prices are re-weighted."""

    def __init__(self, kernel: Kernel, homes: Features, random: np.random.Generator) -> None:
        self.kernel, self.is_exact = kernel, len(homes) <= EXACT_UP_TO
        self.chosen = np.arange(len(homes)) if self.is_exact else random.choice(len(homes), ANCHORS, replace=False)
        self.anchors = homes[self.chosen]
        self.parts: dict[str, np.ndarray] = {
            name: np.zeros((len(homes), len(self.chosen)), np.float32) for name in ("fields", "place", *kernel.vectors)
        }
        step = EXACT_UP_TO if kernel.vectors else ROWS_AT_A_TIME
        for rows in (slice(start, start + step) for start in range(0, len(homes), step)):
            for name, covariance in kernel.parts(homes[rows], self.anchors):
                self.parts[name][rows] += covariance
        self.whole = reduce(np.add, self.parts.values())
        if not self.is_exact:
            # In this basis the anchors are independent, and float32 is accurate enough.
            strengths, axes = np.linalg.eigh(self.whole[self.chosen].astype(float))
            kept = strengths > 1e-6 * strengths[-1]
            self.basis = (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
            self.whole = self.whole @ self.basis

    def solve(self, targets: np.ndarray, weights: np.ndarray) -> Solution:
        mean = float(np.average(targets, weights=weights))
        solve = self._exact if self.is_exact else self._low_rank
        pulls, own_pulls, surprise = solve(targets - mean, weights)
        held_out = {name: part @ pulls - np.einsum("ij,ij->i", part, own_pulls) for name, part in self.parts.items()}
        return Solution(self._folded(mean, pulls), held_out, trust_from(surprise))

    def _exact(self, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The anchors' pulls, the share of them that each home's own price causes, and each price's surprise."""
        noise = self.kernel.noise / weights
        inverse = invert(self.whole + np.diag(noise))
        pulls, precision = inverse @ targets, inverse.diagonal()
        return pulls, inverse * (pulls / precision)[:, None], loo_surprise(pulls, precision, noise, self.kernel.noise)

    def _low_rank(self, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        precision = weights / (1.5 * self.kernel.noise)  # what the anchors can't express counts as noise too
        weighted = self.whole * np.sqrt(precision, dtype=np.float32)[:, None]
        inverse = invert((weighted.T @ weighted).astype(float) + np.eye(weighted.shape[1]))
        slopes = inverse @ ((targets * precision).astype(np.float32) @ self.whole)
        influence = self.whole @ inverse.astype(np.float32)
        leverage = (np.einsum("ij,ij->i", influence, self.whole) * precision).clip(max=0.99)
        errors = (targets - self.whole @ slopes.astype(np.float32)) / (1 - leverage)
        own_pulls = (influence @ self.basis.T) * (precision * errors).astype(np.float32)[:, None]
        return self.basis @ slopes, own_pulls, errors / (1.48 * np.median(np.abs(errors)) + 1e-9)

    def _folded(self, mean: float, pulls: np.ndarray) -> Process:
        kernel, anchors = self.kernel, self.anchors
        premiums = [
            variance * np.append(np.bincount(codes[codes >= 0], pulls[codes >= 0]), 0)
            for variance, codes in zip(kernel.categories, anchors.categories.T, strict=True)
        ]
        directions = {name: variance * (pulls @ anchors.vectors[name]) for name, variance in kernel.vectors.items()}
        slopes = kernel.linear * (pulls @ anchors.numbers)
        parts = {name: anchors.vectors[name] @ direction for name, direction in directions.items()}
        usual = {name: float(part.mean()) for name, part in parts.items()}
        # Unless training has seen ads without a modality, one that lacks it is taken to be average there.
        absent = {name: usual[name] * float((part == 0).sum() < MIN_ADS) for name, part in parts.items()}
        return Process(mean, slopes, premiums, directions, usual, absent, kernel.bumps, coordinates(anchors), pulls)


def market_kernel(homes: Features, targets: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Kernel:
    """Blocks are drawn at random and from one neighbourhood in turn, so that both wide and close likeness are seen."""
    if homes.vectors and len(homes) > EXACT_UP_TO:
        sample = random.choice(len(homes), EXACT_UP_TO, replace=False)
        homes, targets, weights = homes[sample], targets[sample], weights[sample]
    targets = targets - np.average(targets, weights=weights)
    likeness = {name: products(matrix, matrix) for name, matrix in homes.vectors.items()}
    size = min(BLOCK, len(homes))

    def draw(trust: np.ndarray) -> Blocks:
        away = np.hypot(*(homes.place - homes.place[random.integers(len(homes))]).T)
        # Nearer homes are likelier, by how much is itself drawn.
        keys = np.log(random.exponential(size=len(homes))) + random.choice([0, 1.5]) * np.log(away + 0.1)
        rows = np.argpartition(keys, size - 1)[:size]
        within = {name: matrix[np.ix_(rows, rows)][None] for name, matrix in likeness.items()}
        return Blocks.of(homes, rows[None], within, targets, weights * trust)

    return learn_kernel(_starting_kernel(homes, float(targets.var()) + 1e-6), draw, len(homes), STEPS)


def _starting_kernel(homes: Features, variance: float) -> Kernel:
    columns = homes.numbers.shape[1]
    fields = np.full(columns, 0.7 / np.sqrt(max(columns, 1)))
    placed = homes.place[~np.isnan(homes.vagueness)]
    bumps = [Bump(0.2 * variance, np.append(fields, [0, 0]), rough=False)] if columns else []
    if len(placed):
        reach = max(float(np.median(np.hypot(*placed.T))), 0.1)
        if columns:
            bumps.append(Bump(0.1 * variance, np.append(fields, [1 / min(reach, 10)] * 2), rough=False))
        lengths = [reach, min(reach / 5, 3)] + [0.1] * (len(homes) <= EXACT_UP_TO)
        bumps += [Bump(0.1 * variance, np.append(0 * fields, [1 / km] * 2), rough=True) for km in lengths]
    return Kernel(
        linear=np.full(columns, 0.1 * variance / max(columns, 1)),
        bumps=bumps,
        categories=np.full(homes.categories.shape[1], 0.01 * variance),
        vectors=dict.fromkeys(homes.vectors, 0.05 * variance),
        noise=0.1 * variance,
    )
