"""The hedonic layer: what the size and each ordered fact add to a log price. Better is never worth less.

It is fitted under that constraint by generalised least squares, against the covariance of the Gaussian process.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from multimodal_avm.features.encodings import look_up
from multimodal_avm.features.featurizer import AREA, Features
from multimodal_avm.features.order import UNKNOWN

KNOTS = 9
LEAST_ELASTICITY = 0.1
# How far, in logs, a premium and a rise between two knots are expected to stray from nothing.
PREMIUM_SPREAD, RISE_SPREAD = 0.07, 0.05

PrecisionTimes = Callable[[np.ndarray], np.ndarray]


@dataclass
class BrokenLine:
    """It is flat past its ends."""

    knots: np.ndarray
    heights: np.ndarray

    @classmethod
    def flat(cls, values: np.ndarray) -> "BrokenLine":
        knots = np.unique(np.quantile(values, np.linspace(0.002, 0.998, KNOTS), method="nearest")).astype(float)
        return cls(knots, np.zeros(len(knots)))

    def at(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots, self.heights)

    def ramps(self, values: np.ndarray) -> np.ndarray:
        return ((values[:, None] - self.knots[:-1]) / np.diff(self.knots)).clip(0, 1)


@dataclass
class HedonicLayer:
    elasticity: float  # of price to area; at 1, what is left to learn is the log price per m²
    usual_log_area: float
    bend: BrokenLine  # how the elasticity differs for small and large homes
    curves: list[BrokenLine]  # as in `Ordering.numbers`; the area's own is flat
    premiums: list[np.ndarray]  # as in `Ordering.categories`, with the unknown's last

    @classmethod
    def rough(cls, homes: Features, log_prices: np.ndarray) -> "HedonicLayer":
        """Of the size alone."""
        order = homes.order
        return cls(
            _elasticity(homes, log_prices),
            float(homes.log_area.mean()),
            BrokenLine.flat(homes.log_area),
            [
                BrokenLine.flat(homes.numbers[:, column] * (list(homes.names)[column] != AREA))
                for column, _ in order.numbers
            ],
            [np.zeros(count + 1) for _, count in order.categories],
        )

    def size(self, homes: Features) -> np.ndarray:
        return self.elasticity * (homes.log_area - self.usual_log_area) + self.bend.at(homes.log_area)

    def effects(self, homes: Features) -> np.ndarray:
        """A column for each of the order's numbers, and then for each of its categories."""
        order = homes.order
        heights = [curve.at(homes.numbers[:, at]) for curve, (at, _) in zip(self.curves, order.numbers, strict=True)]
        codes = homes.categories[:, [column for column, _ in order.categories]]
        return np.column_stack([*heights, look_up(self.premiums, codes)])

    def at(self, homes: Features) -> np.ndarray:
        return self.size(homes) + self.effects(homes).sum(1)

    def refitted(self, homes: Features, log_prices: np.ndarray, precision_times: PrecisionTimes) -> "HedonicLayer":
        """`log_prices` are less the market's index."""
        order, size = homes.order, homes.log_area - self.usual_log_area
        lines = [self.bend, *self.curves]
        signs = [1, *(sign for _, sign in order.numbers)]
        cells = [homes.log_area, *(homes.numbers[:, column] for column, _ in order.numbers)]
        blocks = [sign * line.ramps(values) for line, sign, values in zip(lines, signs, cells, strict=True)]
        rises = sum(block.shape[1] for block in blocks)
        blocks += [np.eye(count + 1)[homes.categories[:, column], :] for column, count in order.categories]
        starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
        design = np.column_stack([*blocks, size, np.ones(len(homes))])

        # Each row of `steps`, times the coefficients, is at least its `floor`.
        steps = np.zeros((rises + len(order.steps) + 1, design.shape[1]))
        steps[:rises, :rises] = np.eye(rises)
        widths = np.append(np.diff(self.bend.knots), np.zeros(len(steps) - starts[1]))
        widths[-1] = 1
        steps[:, -2], floors = widths, widths * (LEAST_ELASTICITY - self.elasticity)
        first = {column: starts[len(lines) + at] for at, (column, _) in enumerate(order.categories)}
        counts = dict(order.categories)
        for row, cases in enumerate(order.steps, rises):
            for sign, case in zip((-1, 1), cases, strict=True):
                for column, code in case:
                    steps[row, first[column] + code % (counts[column] + 1)] += sign

        spreads = np.repeat([RISE_SPREAD, PREMIUM_SPREAD, 0.3, 10], [rises, starts[-1] - rises, 1, 1])
        pulled, moves = precision_times(design), log_prices - self.elasticity * size
        information = design.T @ pulled
        information = (information + information.T) / 2 + np.diag(spreads**-2.0)
        found = _constrained(information, (moves - moves.mean()) @ pulled, steps, floors)

        # Each effect is nothing for the average training home.
        parts = np.split(found[:-2], starts[1:-1])
        means = [float((block @ part).mean()) for block, part in zip(blocks, parts, strict=True)]
        lines = [
            replace(line, heights=sign * np.append(0, part.cumsum()) - mean)
            for line, sign, part, mean in zip(lines, signs, parts, means, strict=False)
        ]
        premiums = [part - mean for part, mean in zip(parts[len(lines) :], means[len(lines) :], strict=True)]
        for premium, (column, _) in zip(premiums, order.categories, strict=True):
            if column in order.averaged:
                premium[UNKNOWN] = 0
        return HedonicLayer(self.elasticity + float(found[-2]), self.usual_log_area, lines[0], lines[1:], premiums)


def _constrained(information: np.ndarray, pull: np.ndarray, steps: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Least squares with `steps @ x >= floors`, by least distance programming (Lawson and Hanson, 1974)."""
    from scipy.optimize import nnls

    free, factor = np.linalg.solve(information, pull), np.linalg.cholesky(information)
    system = np.vstack([np.linalg.solve(factor, steps.T), floors - steps @ free])
    wanted = np.eye(len(system))[-1]
    left = system @ nnls(system, wanted, maxiter=100 * system.shape[1])[0] - wanted
    return free - np.linalg.solve(factor.T, left[:-1] / left[-1])


def _elasticity(homes: Features, log_prices: np.ndarray) -> float:
    """Of price to area, with the other numbers shrunk, so that area takes the credit for what it shares with them."""
    if np.ptp(homes.log_area) == 0:
        return 0.0
    others = homes.numbers[:, np.abs(_correlations(homes.numbers, homes.log_area)) < 0.98]
    inputs = np.column_stack([homes.log_area, others])
    inputs -= inputs.mean(axis=0)
    ridge = np.diag([1e-6] + [0.3 * len(homes)] * others.shape[1])
    return float(np.clip(np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ log_prices)[0], 0.3, 1))


def _correlations(columns: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (other - other.mean()) @ columns / (len(other) * other.std() * columns.std(axis=0) + 1e-9)
