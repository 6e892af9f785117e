"""How the value bends with each main number: for single homes (ICE), on average (PDP), and locally (ALE)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.explain.overview.sample import Sample
from multimodal_avm.explain.units import with_column
from multimodal_avm.features.inputs import ENERGY, PROSE_AREA

CURVES, POINTS, ICE_HOMES = 6, 11, 80
TAIL = 0.02
LEAST_HOMES = 10


@dataclass
class Curve:
    """Its heights are log values, less that at the middle point."""

    column: str
    points: np.ndarray
    ice: np.ndarray  # homes by points
    ale: np.ndarray
    partner: str | None  # the number that the column's effect varies with most

    @property
    def pdp(self) -> np.ndarray:
        return self.ice.mean(axis=0)


def curves_of(sample: Sample) -> list[Curve]:
    cells = sample.cells.drop(columns=[ENERGY, PROSE_AREA], errors="ignore")
    cells = cells.loc[:, cells.count() >= LEAST_HOMES]
    points = {name: _points(cells[name]) for name in sample.effects if name in cells}
    drawn = [name for name in points if len(points[name]) > 2][:CURVES]
    return [_curve(sample, name, points[name], cells[list(points)[: 2 * CURVES]]) for name in drawn]


def _points(cells: pd.Series) -> np.ndarray:
    return np.unique(np.quantile(cells.dropna(), np.linspace(TAIL, 1 - TAIL, POINTS), method="nearest"))


def _curve(sample: Sample, name: str, points: np.ndarray, numbers: pd.DataFrame) -> Curve:
    def log_values(rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return sample.log_values(rows, with_column(sample.trained.describer, sample.homes[rows], name, cells))

    rows, middle = np.flatnonzero(sample.cells[name].between(points[0], points[-1])), len(points) // 2
    some = rows[:ICE_HOMES]
    ice = log_values(some.repeat(len(points)), np.tile(points, len(some))).reshape(len(some), -1)
    # ALE moves each home only across its own step, so it never asks about a studio with five bedrooms.
    steps = np.searchsorted(points, sample.cells[name].to_numpy()[rows]).clip(min=1) - 1
    rises = log_values(rows, points[steps + 1]) - log_values(rows, points[steps])
    ale = np.append(0, (np.bincount(steps, rises) / np.bincount(steps)).cumsum())
    partner = _partner(sample.effects[name].iloc[rows], steps, numbers.iloc[rows].drop(columns=name, errors="ignore"))
    return Curve(name, points, ice - ice[:, [middle]], ale - ale[middle], partner)


def _partner(effects: pd.Series, steps: np.ndarray, others: pd.DataFrame) -> str | None:
    """The one that goes most with what is left of the effect among homes of one step."""
    left = effects - effects.groupby(steps).transform("mean")
    ranks = others.rank(pct=True)
    ranks = (ranks - ranks.groupby(steps).transform("mean")).fillna(0)
    scores = (ranks.mul(left, axis=0).groupby(steps).sum().abs().sum() / np.sqrt((ranks**2).sum())).dropna()
    return str(scores.idxmax()) if len(scores) else None
