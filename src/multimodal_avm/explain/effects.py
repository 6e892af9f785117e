"""Splits each value into a base and one effect a group, which add up to it for the whole blend.

The trees are split by TreeSHAP. The Gaussian process is a sum already, but for its kernels over many fields at once:
those are split by integrated gradients, the Shapley value of a smooth function.
"""

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.explain.groups import GROUPS, group_of
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.categories import look_up
from multimodal_avm.features.describer import Describer
from multimodal_avm.model.fit import Estimate, Fit
from multimodal_avm.model.fusion import BEARINGS
from multimodal_avm.model.kernel import Bump, coordinates, distances
from multimodal_avm.model.process import Process
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, outside_the_fits

PATH_STEPS = 5
BACKGROUND = 200
SIZE, LOCATION, DATE = (GROUPS.index(name) for name in ("size", "location", "market_date"))


def effects(subjects: Subjects, values: np.ndarray, trained: Trained, config: Config) -> pd.DataFrame:
    """`base_value` and an `effect_NAME` for each group that the model has, in money."""
    features, valuer, describer = subjects.features, trained.valuer, trained.describer
    placed = np.flatnonzero(trained.homes["price"].notna())
    background = valuer.market[placed[:: len(placed) // BACKGROUND + 1]]
    usual = background.numbers.mean(axis=0, dtype=float)
    centres = {
        fold: _field_effects(valuer.fits[fold].process, background, usual, describer).mean(axis=0)
        for fold in np.unique(subjects.folds)
    }

    def work(fold: int, rows: np.ndarray, estimate: Estimate) -> np.ndarray:
        fit, homes = valuer.fits[fold], features[rows]
        of_process = _field_effects(fit.process, homes, usual, describer) - centres[fold]
        return _blend_effects(fit, homes, estimate, of_process, valuer.blend, describer)

    logs = np.zeros((len(features), len(GROUPS)))
    for rows, batch in valuer.each(features, subjects.folds, work, thread_count(config)):
        logs[rows] = batch
    logs[:, DATE] += outside_the_fits(trained, features)

    # Effects multiply, so each gets the share of the money that it has of the logs.
    total = logs.sum(1)
    base = values / np.exp(total)
    money_a_log = base * np.where(np.abs(total) < 1e-12, 1, np.expm1(total) / np.where(total == 0, 1, total))
    table = pd.DataFrame(logs * money_a_log[:, None], columns=[f"effect_{name}" for name in GROUPS])
    return table.iloc[:, _groups_of(trained)].assign(base_value=base)[
        ["base_value", *table.columns[_groups_of(trained)]]
    ]


def _groups_of(trained: Trained) -> list[int]:
    describer, fit = trained.describer, trained.valuer.fits[-1]
    names = [*describer.number_columns, *describer.categorical, *fit.summary_names[:-1]]
    return sorted({SIZE, DATE, *map(group_of, names)})


def _blend_effects(
    fit: Fit, homes: Features, estimate: Estimate, of_process: np.ndarray, blend: np.ndarray, describer: Describer
) -> np.ndarray:
    for name in fit.process.directions:
        of_process[:, group_of(name)] += estimate.parts[name] - fit.process.usual[name]
    of_process[:, group_of("correction")] += estimate.matrix[
        :, fit.summary_names.index("correction") - len(fit.summary_names)
    ]

    of_trees = blend[1] * fit.fusion.afresh.shap(estimate.matrix) + blend[2] * fit.fusion.correcting.shap(
        estimate.matrix
    )
    names = [*describer.number_columns, *["place"] * BEARINGS.shape[1], *describer.categorical, *fit.summary_names[:-1]]
    logs = (blend[0] + blend[2]) * of_process + _grouped(of_trees[:, :-1], names)
    # The trees also see the estimate from comparables, whose effect goes back to what made that estimate.
    logs += _shared_out(of_trees[:, -1], of_process)
    logs[:, SIZE] += fit.baseline.size(homes)
    logs[:, DATE] += estimate.level
    return logs


def _field_effects(process: Process, homes: Features, usual: np.ndarray, describer: Describer) -> np.ndarray:
    """Location is what a usual home would be worth at the place; the fields account for the rest."""
    points = coordinates(homes)
    starts = np.hstack([np.broadcast_to(usual, homes.numbers.shape), homes.place])
    by_number, by_place = (homes.numbers - usual) * process.slopes, np.zeros(len(homes))
    for bump in process.bumps:
        at_start = process.height(bump, starts)
        by_place += at_start
        if not bump.is_place:
            along = _integrated_gradients(process, bump, starts, points)
            by_number += along + _shared_out(process.height(bump, points) - at_start - along.sum(1), along)
    premiums = look_up(process.premiums, homes.categories)
    logs = _grouped(by_number, describer.number_columns) + _grouped(premiums, describer.categorical)
    logs[:, LOCATION] += by_place
    return logs


def _integrated_gradients(process: Process, bump: Bump, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    anchors, total = process.anchors * bump.scales, np.zeros(ends.shape)
    for node, weight in zip(*np.polynomial.legendre.leggauss(PATH_STEPS), strict=True):
        points = (starts + (node + 1) / 2 * (ends - starts)) * bump.scales
        distance = distances(points, anchors)
        pulls = bump.slope(distance, bump.at(distance)) * process.pulls
        total += weight / 2 * (pulls.sum(1, keepdims=True) * points - pulls @ anchors)
    return (total * bump.scales * (ends - starts))[:, :-2]


def _shared_out(amounts: np.ndarray, effects: np.ndarray) -> np.ndarray:
    sizes = np.abs(effects)
    return amounts[:, None] * sizes / sizes.sum(1, keepdims=True).clip(min=1e-300)


def _grouped(effects: np.ndarray, names: list[str]) -> np.ndarray:
    return effects @ np.eye(len(GROUPS))[np.array([group_of(name) for name in names], int)]
