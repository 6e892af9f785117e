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


def effects(subjects: Subjects, values: np.ndarray, trained: Trained, config: Config) -> pd.DataFrame:
    """`base_value` and an `effect_NAME` for each group that the model has, in money."""
    logs = column_effects(subjects, trained, config)
    logs = logs.T.groupby(group_of).sum().T
    logs = logs[[group for group in GROUPS if group in logs]]
    # Effects multiply, so each gets the share of the money that it has of the logs.
    total = logs.sum(axis=1).to_numpy()
    base = values / np.exp(total)
    money_a_log = base * np.where(total == 0, 1, np.expm1(total) / np.where(total == 0, 1, total))
    table = logs.mul(money_a_log, axis=0).add_prefix("effect_")
    table.insert(0, "base_value", base)
    return table


def column_effects(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    """The effect on the log value of each column, of `place`, and of each summary of the wording and photos."""
    features, valuer = subjects.features, trained.valuer
    outside = outside_the_fits(trained, subjects)
    ledger = _Ledger(trained.describer, valuer.fits[-1].summary_names[:-1], list(outside))
    kept = np.flatnonzero(trained.homes["price"].notna())
    background = valuer.market[kept[:: len(kept) // BACKGROUND + 1]]
    usual = background.numbers.mean(axis=0, dtype=float)
    centres = {
        fold: _field_effects(valuer.fits[fold].process, background, usual, ledger).mean(axis=0)
        for fold in np.unique(subjects.folds)
    }

    def work(fold: int, rows: np.ndarray, estimate: Estimate) -> np.ndarray:
        fit, homes = valuer.fits[fold], features[rows]
        of_process = _field_effects(fit.process, homes, usual, ledger) - centres[fold]
        return _blend_effects(fit, homes, estimate, of_process, valuer.blend, ledger)

    logs = ledger.spread(outside.to_numpy(), list(outside))
    for rows, batch in valuer.each(features, subjects.folds, work, thread_count(config)):
        logs[rows] += batch
    return pd.DataFrame(logs, columns=ledger.names)


class _Ledger:
    """Adds up effects by the name of the input that they come from."""

    def __init__(self, describer: Describer, summaries: list[str], others: list[str]) -> None:
        self.numbers, self.categories = describer.number_columns, describer.categorical
        self.tree_columns = [*self.numbers, *["place"] * BEARINGS.shape[1], *self.categories, *summaries]
        self.names = pd.Index(["area_m2", *self.tree_columns, *others]).unique()

    def spread(self, effects: np.ndarray, names: list[str]) -> np.ndarray:
        return effects @ np.eye(len(self.names))[self.names.get_indexer(names)]

    def enter(self, **effects: np.ndarray) -> np.ndarray:
        return self.spread(np.column_stack(list(effects.values())), list(effects))


def _blend_effects(
    fit: Fit, homes: Features, estimate: Estimate, of_fields: np.ndarray, blend: np.ndarray, ledger: _Ledger
) -> np.ndarray:
    of_vectors = {name: estimate.parts[name] - usual for name, usual in fit.process.usual.items()}
    of_comparables = of_fields + ledger.enter(correction=fit.summary(estimate, "correction"), **of_vectors)
    boosters = fit.fusion.afresh, fit.fusion.correcting
    of_trees = np.tensordot(blend[1:], [trees.shap(estimate.matrix) for trees in boosters], 1)
    return (
        (blend[0] + blend[2]) * of_comparables
        + ledger.spread(of_trees[:, :-1], ledger.tree_columns)
        # The trees also see the estimate from comparables, whose effect goes back to what made that estimate.
        + _shared_out(of_trees[:, -1], of_comparables)
        + ledger.enter(area_m2=fit.baseline.size(homes), date=estimate.level)
    )


def _field_effects(process: Process, homes: Features, usual: np.ndarray, ledger: _Ledger) -> np.ndarray:
    """The place's effect is what a usual home would be worth there; the fields account for the rest."""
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
    return ledger.spread(
        np.column_stack([by_number, premiums, by_place]), [*ledger.numbers, *ledger.categories, "place"]
    )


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
