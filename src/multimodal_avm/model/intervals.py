"""Prediction intervals: quantile models say how wide each home's should be, and conformal scores make them hold."""

from dataclasses import dataclass

import numpy as np

from multimodal_avm.errors import InputError
from multimodal_avm.model.trees import Parameters, Trees
from multimodal_avm.stored import Stage

TAIL = 0.1  # the quantile models learn this far into each tail; the scores carry them to any level
SHAPE_HOMES, MAX_SCORES = 60_000, 20_000
ISOTONIC_FROM = 2000  # homes; with fewer, it fits noise
JUDGED_AT = 0.95


@dataclass
class SpreadModel:
    """How far below and above its estimate a home's log price may well lie."""

    sides: list[Trees]
    floor: float
    curve: np.ndarray | None = None  # isotonic: from the log of the modelled width to that of the errors seen

    @classmethod
    def fit(cls, cues: np.ndarray, errors: np.ndarray, runtime: Parameters) -> "SpreadModel":
        step, is_small = len(errors) // SHAPE_HOMES + 1, len(errors) < 3000
        settings = runtime | {
            "objective": "quantile",
            "alpha": 1 - TAIL,
            "rounds": int(np.clip(len(errors) // 12, 20, 150)),
            "learning_rate": 0.03 if is_small else 0.05,
            "num_leaves": 4 if is_small else 12,
            "min_data_in_leaf": int(np.clip(len(errors) // 12, 30, 150)),
            "feature_fraction": 0.5,
            "feature_pre_filter": False,
        }
        sides = [Trees.fit(cues[::step], sign * errors[::step], None, settings) for sign in (-1, 1)]
        return cls(sides, 0.4 * float(np.quantile(np.abs(errors), 1 - 2 * TAIL)) + 1e-4)

    def spreads(self, cues: np.ndarray) -> np.ndarray:
        sides = np.column_stack([side.predict(cues) for side in self.sides]).clip(min=self.floor)
        # Each side is a noisy estimate, and they share most of their causes.
        return _bent(0.6 * sides + 0.4 * sides[:, ::-1], self.curve)


@dataclass
class ConformalIntervals:
    STAGE = Stage("intervals", 1)

    shape: SpreadModel
    scores: np.ndarray  # each held-out error, over the spread on its side
    folds: np.ndarray | None  # for CV+: the fold that each score came from

    @classmethod
    def fit(
        cls, cues: np.ndarray, errors: np.ndarray, folds: np.ndarray, later: np.ndarray, plus: bool, runtime: Parameters
    ) -> "ConformalIntervals":
        """From cross-validation, and from the `later` rows, which were valued out of time. No score is in-sample.

        The spreads learn from both: only later homes show what a new suburb or a new kind of home costs.
        """
        shape, scored = SpreadModel.fit(cues, errors, runtime), later if later.any() else ~later
        spreads = np.zeros((len(errors), 2))
        for fold in np.unique(folds):
            others = SpreadModel.fit(cues[folds != fold], errors[folds != fold], runtime)
            spreads[folds == fold] = others.spreads(cues[folds == fold])
        spreads = spreads[scored]
        shape.curve = _useful_curve(spreads, errors[scored])
        step = len(spreads) // MAX_SCORES + 1
        scores = scores_of(errors[scored], _bent(spreads, shape.curve))[::step]
        return cls(shape, scores, folds[scored][::step] if plus else None)

    def reach(self, level: float) -> float:
        """How many spreads hold the price with this chance."""
        return float(np.sort(self.scores)[self._rank(level)])

    def plus_bounds(self, by_fold: np.ndarray, spreads: np.ndarray, level: float) -> np.ndarray:
        """CV+ (Barber and others, 2021): each score is laid off from the estimate of the fit that gave it."""
        rank, centres = self._rank(level), by_fold[:, self.folds]
        low = -np.partition(spreads[:, :1] * self.scores - centres, rank, axis=1)[:, rank]
        high = np.partition(spreads[:, 1:] * self.scores + centres, rank, axis=1)[:, rank]
        return np.column_stack([low, high])

    def _rank(self, level: float) -> int:
        rank = int(np.ceil(round((len(self.scores) + 1) * level, 9)))
        if rank > len(self.scores):
            raise InputError(
                f"a {100 * level:g}% interval needs at least {homes_needed(level)} homes to be "
                f"calibrated on, and this model has {len(self.scores)}; choose a lower level or train on more"
            )
        return rank - 1


def homes_needed(level: float) -> int:
    return int(np.ceil(round(level / (1 - level), 6)))


def scores_of(errors: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return np.maximum(-errors / spreads[:, 0], errors / spreads[:, 1])


def interval_score(errors: np.ndarray, spreads: np.ndarray) -> float:
    """Winkler's score once the spreads are scaled to hold: the width, and a penalty for each miss."""
    bounds = spreads * np.quantile(scores_of(errors, spreads), JUDGED_AT)
    misses = np.maximum(-errors - bounds[:, 0], errors - bounds[:, 1]).clip(min=0)
    return float((bounds.sum(1) + 2 / (1 - JUDGED_AT) * misses).mean())


def _bent(spreads: np.ndarray, curve: np.ndarray | None) -> np.ndarray:
    if curve is None:
        return spreads
    widths = np.log(spreads.mean(1))
    return spreads * np.exp(np.interp(widths, *curve) - widths.clip(curve[0, 0], curve[0, -1]))[:, None]


def _useful_curve(spreads: np.ndarray, errors: np.ndarray) -> np.ndarray | None:
    """The isotonic curve, if fitted on each half it lowers the other half's interval score."""
    if len(errors) < ISOTONIC_FROM:
        return None
    bent, odd = spreads.copy(), np.arange(len(errors)) % 2 == 1
    for half in (odd, ~odd):
        bent[half] = _bent(spreads[half], _curve(spreads[~half], errors[~half]))
    return _curve(spreads, errors) if interval_score(errors, bent) < interval_score(errors, spreads) else None


def _curve(spreads: np.ndarray, errors: np.ndarray) -> np.ndarray:
    from scipy.optimize import isotonic_regression

    widths = np.log(spreads.mean(1))
    bins = np.array_split(np.argsort(widths, kind="stable"), int(np.clip(len(errors) // 300, 3, 20)))
    seen = [np.log(np.quantile(np.abs(errors[rows]), 0.9) + 1e-6) for rows in bins]
    return np.array([[widths[rows].mean() for rows in bins], isotonic_regression(seen).x])
