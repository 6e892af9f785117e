"""A Gaussian process over the whole market: solved exactly for a few thousand homes, and at low rank beyond."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.spatial import cKDTree

from multimodal_avm.features.encodings import look_up
from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.kernel import (
    Blocks,
    Kernel,
    Matern,
    coordinates,
    invert,
    learn_kernel,
    loo_surprise,
    products,
    spread_of,
    trust_from,
)

EXACT_UP_TO = 3000
FEW_LEVELS = 8  # a category with fewer is among the numbers already
BLOCK = 320
STEPS = 80
ROWS_AT_A_TIME = 256  # keeps each kernel matrix in the processor's cache

Parts = dict[str, np.ndarray]


INDUCING_POINTS = 1000
UNEXPRESSED = 1.5  # at low rank, what the inducing points can't express counts as noise too


@dataclass
class GaussianProcess:
    """The fitted process. Its linear kernels are folded into weights, so it keeps no ad's words or photos."""

    mean: float
    slopes: np.ndarray
    premiums: list[np.ndarray]  # one a level of each category, with a zero last for the unknown
    directions: dict[str, np.ndarray]
    usual: dict[str, float]  # the average home's part from each direction
    absent: dict[str, float]  # the part of an ad without that modality
    materns: list[Matern]
    inducing_points: np.ndarray  # the coordinates of the homes that the Matérn terms are centred on
    dual_weights: np.ndarray  # one for each

    @classmethod
    def of(cls, kernel: Kernel, inducing_points: Features, mean: float, dual_weights: np.ndarray) -> "GaussianProcess":
        premiums = [
            variance * np.append(np.bincount(codes[codes >= 0], dual_weights[codes >= 0]), 0)
            for variance, codes in zip(kernel.categories, inducing_points.categories.T, strict=True)
        ]
        directions = {
            name: variance * (dual_weights @ inducing_points.vectors[name]) for name, variance in kernel.vectors.items()
        }
        parts = {name: inducing_points.vectors[name] @ direction for name, direction in directions.items()}
        # An ad that lacks a modality gets the average of those that have it.
        usual = {name: float(part.sum() / max(np.count_nonzero(part), 1)) for name, part in parts.items()}
        slopes = kernel.linear * (dual_weights @ inducing_points.numbers)
        return cls(
            mean,
            slopes,
            premiums,
            directions,
            usual,
            usual,
            kernel.materns,
            coordinates(inducing_points),
            dual_weights,
        )

    def parts(self, homes: Features) -> Parts:
        """The estimate less `mean`, by what it comes from."""
        fields = homes.numbers @ self.slopes + look_up(self.premiums, homes.categories).sum(1)
        parts = {"fields": fields, "place": np.zeros(len(homes))}
        points = coordinates(homes)
        for matern in self.materns:
            parts["place" if matern.is_place else "fields"] += self.height(matern, points)
        for name, direction in self.directions.items():
            part = homes.vectors[name] @ direction
            parts[name] = np.where(part == 0, self.absent[name], part)
        return parts

    def height(self, matern: Matern, points: np.ndarray) -> np.ndarray:
        chunks = np.array_split(points, len(points) // ROWS_AT_A_TIME + 1)
        return np.concatenate([matern.between(chunk, self.inducing_points) @ self.dual_weights for chunk in chunks])


def market_kernel(
    homes: Features, targets: np.ndarray, weights: np.ndarray, random: np.random.Generator, effort: int = 1
) -> Kernel:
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

    # The more of the market a block holds, the less chance there is to average out. With all of it there is none.
    runs = min(effort, -(-len(homes) // BLOCK))
    steps = int(np.clip(len(homes) // 2, STEPS // 3, STEPS))  # A few homes move it only a little from its start.
    return learn_kernel(starting_kernel(homes, targets), draw, len(homes), steps, runs)


def starting_kernel(homes: Features, targets: np.ndarray) -> Kernel:
    variance, (numbers, categories) = float(targets.var()) + 1e-6, homes.visible
    columns = numbers.sum()
    fields = numbers * 0.7 / np.sqrt(max(columns, 1))
    placed = homes.place[~np.isnan(homes.vagueness)]
    materns = [Matern(0.2 * variance, np.append(fields, [0, 0]), nu=1.5)] if columns else []
    if len(placed):
        reach = max(float(np.median(np.hypot(*placed.T))), 0.1)
        if columns:
            materns.append(Matern(0.1 * variance, np.append(fields, [1 / min(reach, 10)] * 2), nu=1.5))
        lengths = [reach, min(reach / 5, 3)] + [0.1] * (len(homes) <= EXACT_UP_TO)
        materns += [Matern(0.1 * variance, np.append(0 * fields, [1 / km] * 2), nu=0.5) for km in lengths]
    return Kernel(
        linear=numbers * 0.1 * variance / max(columns, 1),
        materns=materns,
        categories=categories * variance * np.where(homes.categories.max(axis=0) < FEW_LEVELS, 0.002, 0.04),
        vectors=dict.fromkeys(homes.vectors, 0.1 * variance),
        noise=0.1 * variance,
    )


class Covariances:
    """Between a market's homes and its inducing points: all the homes, or a sample of them."""

    def __init__(self, kernel: Kernel, homes: Features) -> None:
        self.kernel, self.is_exact = kernel, len(homes) <= EXACT_UP_TO
        self.chosen = np.arange(len(homes)) if self.is_exact else _inducing_points(homes)
        self.inducing_points = homes[self.chosen]
        shape = len(homes), len(self.chosen)
        self.parts = {name: np.zeros(shape, np.float32) for name in ("fields", "place", *kernel.vectors)}
        step = EXACT_UP_TO if kernel.vectors else ROWS_AT_A_TIME
        for rows in (slice(start, start + step) for start in range(0, len(homes), step)):
            for name, covariance in kernel.parts(homes[rows], self.inducing_points):
                self.parts[name][rows] += covariance
        self.whole = reduce(np.add, self.parts.values())

    def weighted(self, weights: np.ndarray) -> "Solver":
        return Exact(self, weights) if self.is_exact else LowRank(self, weights)

    def robust(self, weights: np.ndarray, targets: np.ndarray) -> "Solver":
        """With less weight on the prices that the others can't explain."""
        return self.weighted(weights * self.weighted(weights).trust(targets))

    @cached_property
    def independent(self) -> tuple[np.ndarray, np.ndarray]:
        """A basis in which the inducing points are independent, so that float32 is enough, and the homes in it."""
        strengths, axes = np.linalg.eigh(self.whole[self.chosen].astype(float))
        kept = strengths > 1e-6 * strengths[-1]
        basis = (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
        return basis, self.whole @ basis


class Solver(ABC):
    """The process under one weighting of the homes. It can be solved for many targets."""

    def __init__(self, covariances: Covariances, weights: np.ndarray) -> None:
        self.covariances, self.weights = covariances, weights

    @abstractmethod
    def precision_times(self, columns: np.ndarray) -> np.ndarray:
        """The inverse of the prices' covariance, times some columns."""

    @abstractmethod
    def errors(self, targets: np.ndarray) -> np.ndarray:
        """Each target less its estimate from all the others."""

    @abstractmethod
    def trust(self, targets: np.ndarray) -> np.ndarray:
        """A weight for each home, which falls for a price that the others can't explain."""

    def solve(self, targets: np.ndarray) -> tuple[GaussianProcess, Parts]:
        """The process, and each training home's parts had its own price been unknown."""
        covariances = self.covariances
        dual_weights, own_weights = self._dual_weights(targets)
        parts = {
            name: part @ dual_weights - np.einsum("ij,ij->i", part, own_weights)
            for name, part in covariances.parts.items()
        }
        return GaussianProcess.of(
            covariances.kernel, covariances.inducing_points, self._mean(targets), dual_weights
        ), parts

    @abstractmethod
    def _dual_weights(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The dual weights, and for each home the share of them that its own price causes."""

    def _mean(self, targets: np.ndarray) -> float:
        return float(np.average(targets, weights=self.weights))


class Exact(Solver):
    def __init__(self, covariances: Covariances, weights: np.ndarray) -> None:
        super().__init__(covariances, weights)
        self.noise = covariances.kernel.noise / weights
        self.inverse = invert(covariances.whole + np.diag(self.noise))

    def precision_times(self, columns: np.ndarray) -> np.ndarray:
        return self.inverse @ columns

    def errors(self, targets: np.ndarray) -> np.ndarray:
        return self.inverse @ (targets - self._mean(targets)) / self.inverse.diagonal()

    def trust(self, targets: np.ndarray) -> np.ndarray:
        usual_noise = self.covariances.kernel.noise
        return trust_from(loo_surprise(self.errors(targets), self.inverse.diagonal(), self.noise, usual_noise))

    def _dual_weights(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = self.errors(targets)
        return errors * self.inverse.diagonal(), self.inverse * errors[:, None]


class LowRank(Solver):
    def __init__(self, covariances: Covariances, weights: np.ndarray) -> None:
        super().__init__(covariances, weights)
        self.basis, self.homes = covariances.independent
        self.precision = (weights / (UNEXPRESSED * covariances.kernel.noise)).astype(np.float32)[:, None]
        scaled = self.homes * np.sqrt(self.precision)
        self.inverse = invert((scaled.T @ scaled).astype(float) + np.eye(scaled.shape[1]))

    def precision_times(self, columns: np.ndarray) -> np.ndarray:
        return self.precision * (columns - self.homes @ self._slopes(columns).astype(np.float32))

    def trust(self, targets: np.ndarray) -> np.ndarray:
        errors = self._left(targets)  # near enough to the held-out errors, for a third of the work
        return trust_from(errors / spread_of(errors))

    def errors(self, targets: np.ndarray) -> np.ndarray:
        leverage = np.einsum("ij,ij->i", self._influence, self.covariances.whole)
        return self._left(targets) / (1 - leverage.clip(max=0.99))

    @cached_property
    def _influence(self) -> np.ndarray:
        return self.precision * (self.homes @ (self.inverse @ self.basis.T).astype(np.float32))

    def _slopes(self, columns: np.ndarray) -> np.ndarray:
        return self.inverse @ (self.homes.T @ (self.precision * columns).astype(np.float32))

    def _left(self, targets: np.ndarray) -> np.ndarray:
        return (self.precision_times((targets - self._mean(targets))[:, None]) / self.precision)[:, 0]

    def _dual_weights(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        dual_weights = self.basis @ self._slopes((targets - self._mean(targets))[:, None])[:, 0]
        return dual_weights, self._influence * self.errors(targets).astype(np.float32)[:, None]


def _inducing_points(homes: Features) -> np.ndarray:
    """Homes in thinly covered places are likelier, or those places would have no inducing point at all."""
    room = cKDTree(homes.place).query(homes.place, [30])[0][:, 0] if homes.place.std() else np.ones(len(homes))
    odds = room.clip(*np.quantile(room, [0.05, 0.98])) + 1e-3
    # Evenly spaced through the homes sorted by place. A random draw would cover it worse, and leave values to luck.
    cells = np.floor(homes.place / max(4 * np.median(room), 0.1))
    order = np.lexsort((homes.place[:, 0], *homes.categories.T[homes.visible[1]], homes.zone, *cells.T))
    marks = (np.arange(INDUCING_POINTS) + 0.5) / INDUCING_POINTS * odds.sum()
    return np.unique(order[np.searchsorted(odds[order].cumsum(), marks).clip(max=len(homes) - 1)])
