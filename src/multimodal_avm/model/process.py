"""A Gaussian process over the whole market, and how its kernel is chosen."""

from dataclasses import dataclass

import numpy as np

from multimodal_avm.features.arrays import Features
from multimodal_avm.features.categories import look_up
from multimodal_avm.features.describer import MIN_ADS
from multimodal_avm.model.kernel import Bump, Kernel, coordinates, products
from multimodal_avm.model.likelihood import Blocks, learn_kernel

EXACT_UP_TO = 3000
FEW_LEVELS = 8  # a category with fewer is among the numbers already
BLOCK = 320
STEPS = 80
ROWS_AT_A_TIME = 256  # keeps each kernel matrix in the processor's cache

Parts = dict[str, np.ndarray]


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

    @classmethod
    def of(cls, kernel: Kernel, anchors: Features, mean: float, pulls: np.ndarray) -> "Process":
        premiums = [
            variance * np.append(np.bincount(codes[codes >= 0], pulls[codes >= 0]), 0)
            for variance, codes in zip(kernel.categories, anchors.categories.T, strict=True)
        ]
        directions = {name: variance * (pulls @ anchors.vectors[name]) for name, variance in kernel.vectors.items()}
        parts = {name: anchors.vectors[name] @ direction for name, direction in directions.items()}
        usual = {name: float(part.mean()) for name, part in parts.items()}
        # Unless training has seen ads without a modality, one that lacks it is taken to be average there.
        absent = {name: usual[name] * float((part == 0).sum() < MIN_ADS) for name, part in parts.items()}
        slopes = kernel.linear * (pulls @ anchors.numbers)
        return cls(mean, slopes, premiums, directions, usual, absent, kernel.bumps, coordinates(anchors), pulls)

    def parts(self, homes: Features) -> Parts:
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
        categories=variance * np.where(homes.categories.max(axis=0) < FEW_LEVELS, 0.002, 0.04),
        vectors=dict.fromkeys(homes.vectors, 0.1 * variance),
        noise=0.1 * variance,
    )
