"""Splits the whole blend's log price by input. Every summary passes its effect back to what it was made of.

The process is a sum already, but for its kernels over many fields at once: those are split by integrated gradients,
the Shapley value of a smooth function.
"""

import weakref
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from multimodal_avm.explain.groups import group_of
from multimodal_avm.explain.proxy import ProxySources
from multimodal_avm.features.encodings import look_up
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import ENERGY
from multimodal_avm.model.ensemble import Ensemble, one_blas_thread
from multimodal_avm.model.fold_model import Estimate, FoldModel
from multimodal_avm.model.fusion import BEARINGS
from multimodal_avm.model.gaussian_process import GaussianProcess, Parts
from multimodal_avm.model.kernel import Matern, coordinates, distances
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.trees import Trees
from multimodal_avm.model.treeshap import TreeShap

# With the parts' sum below this share of their sizes, they are taken to cancel, and their signs to say little.
CANCELLING = 0.25
KRIGED = "correction by comparables"


PATH_STEPS = 4
ROWS_AT_A_TIME = 64  # keeps each kernel matrix in the processor's cache


BACKGROUND, PROXY_HOMES = 200, 3000
FEW_ROWS = 24  # LightGBM splits fewer in less time than it takes to lay out its trees

_EXPLAINERS: dict[int, "Explainer"] = {}


class EffectColumns:
    def __init__(self, describer: Featurizer, summaries: list[str]) -> None:
        self.numbers, self.categories = describer.number_columns, describer.categorical
        summaries = [KRIGED if name == "correction" else name for name in summaries]
        self.tree_columns = [*self.numbers, *["place"] * BEARINGS.shape[1], *self.categories, *summaries]
        self.names = list(dict.fromkeys(["area_m2", *self.tree_columns, "date"]))
        self._positions = {name: position for position, name in enumerate(self.names)}

    def spread(self, effects: np.ndarray, names: list[str]) -> np.ndarray:
        """From a column for each of `names`, which may repeat, to one for each of the ledger's."""
        table = np.zeros((len(effects), len(self.names)))
        for name, column in zip(names, effects.T, strict=True):
            table[:, self._positions[name]] += column
        return table

    def enter(self, **effects: np.ndarray) -> np.ndarray:
        return self.spread(np.column_stack(list(effects.values())), list(effects))

    def take(self, table: np.ndarray, name: str) -> np.ndarray:
        """Empty a column of the table, and give what it held."""
        held = table[:, self._positions[name]].copy()
        table[:, self._positions[name]] = 0
        return held

    def frame(self, table: np.ndarray) -> pd.DataFrame:
        """The correction is left out: by now it has gone back to what made it."""
        return pd.DataFrame(table, columns=self.names).drop(columns=KRIGED)


def shared_out(amounts: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Each row's amount, by the sizes of its parts; evenly if they have none."""
    sizes = np.abs(parts)
    sizes += ~sizes.any(axis=1, keepdims=True)
    return amounts[:, None] * sizes / sizes.sum(1, keepdims=True)


def passed_back(amounts: np.ndarray, parts: np.ndarray, usual_sizes: np.ndarray | float = 0) -> np.ndarray:
    """The effect of a summary, given to the parts that add up to it: one that lowered it gets the other sign.

    Where the parts cancel, or are all far below their usual sizes, it goes by their sizes alone.
    """
    total, sizes = parts.sum(1), np.abs(parts) + usual_sizes
    slopes = amounts * total / (total**2 + (CANCELLING * (sizes.sum(1) - np.abs(total))) ** 2).clip(min=1e-200)
    return slopes[:, None] * parts + shared_out(amounts - slopes * total, sizes)


def field_effects(
    process: GaussianProcess, homes: Features, parts: Parts | None, usual: np.ndarray, ledger: EffectColumns
) -> np.ndarray:
    """The place's effect is what a usual home would be worth there; the fields account for the rest."""
    parts = parts or replace(process, directions={}).parts(homes)
    starts, ends = np.hstack([np.broadcast_to(usual, homes.numbers.shape), homes.place]), coordinates(homes)
    premiums, at_start, along = (
        look_up(process.premiums, homes.categories),
        np.zeros(len(homes)),
        np.zeros(homes.numbers.shape),
    )
    for bump in process.bumps:
        if not bump.is_place:
            at_start += process.height(bump, starts if bump.scales[-2:].any() else starts[:1])
            along += _integrated_gradients(process, bump, starts, ends)
    # What the few steps of the integral miss.
    missed = parts["fields"] - homes.numbers @ process.slopes - premiums.sum(1) - at_start - along.sum(1)
    by_number = (homes.numbers - usual) * process.slopes + along + shared_out(missed, along)
    return ledger.spread(
        np.column_stack([by_number, premiums, parts["place"] + at_start]),
        [*ledger.numbers, *ledger.categories, "place"],
    )


def correction_shares(
    fit: FoldModel, market: Features, homes: Features, corrections: np.ndarray, usual: np.ndarray, ledger: EffectColumns
) -> np.ndarray:
    """The correction as the Shapley values of two players, the place and the home's traits.

    The place alone brings the correction that a usual home would get there. The rest needs both, and so is halved.
    The traits' half goes by how far each sets the home apart, as the comparables' kernel measures it.
    """
    names = [*ledger.numbers, *ledger.categories]
    of_place = np.array([group_of(name) == "location" for name in names], bool)
    numbers_of_place, categories_of_place = np.split(of_place, [len(usual)])
    plain = replace(
        homes,
        numbers=np.where(numbers_of_place, homes.numbers, usual).astype(homes.numbers.dtype),
        categories=np.where(categories_of_place, homes.categories, -1),
    )
    is_placed = ~np.isnan(homes.vagueness) | (plain.categories >= 0).any(1) | numbers_of_place.any()
    by_place = is_placed * (corrections + fit.summary(fit.estimate(market, plain), "correction")) / 2

    kernel = fit.comparables.kernel
    relevance = kernel.linear + sum(bump.variance * bump.scales[:-2] ** 2 for bump in kernel.bumps)
    apart = np.hstack(
        [relevance[: len(usual)] * (homes.numbers - usual) ** 2, kernel.categories * (homes.categories >= 0)]
    )
    by_trait = shared_out(corrections - by_place, np.column_stack([apart * ~of_place, np.full(len(homes), 1e-12)]))
    return ledger.spread(by_trait, [*names, "place"]) + ledger.enter(place=by_place)


def _integrated_gradients(process: GaussianProcess, bump: Matern, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    anchors, total = process.anchors * bump.scales, np.zeros(ends.shape)
    pulled = np.column_stack([anchors, np.ones(len(anchors))]) * process.pulls[:, None]
    for node, weight in zip(*np.polynomial.legendre.leggauss(PATH_STEPS), strict=True):
        points = (starts + (node + 1) / 2 * (ends - starts)) * bump.scales
        for rows in (slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(points), ROWS_AT_A_TIME)):
            distance = distances(points[rows], anchors)
            sums = bump.slope(distance, bump.at(distance)) @ pulled
            total[rows] += weight / 2 * (sums[:, -1:] * points[rows] - sums[:, :-1])
    return (total * bump.scales * (ends - starts))[:, :-2]


def explainer_of(trained: ValuationPipeline) -> "Explainer":
    """One for each model, kept while it lives, so that a service prepares it once."""
    if id(trained) not in _EXPLAINERS:
        _EXPLAINERS[id(trained)] = Explainer(trained.describer, trained.valuer)
        weakref.finalize(trained, _EXPLAINERS.pop, id(trained), None)
    return _EXPLAINERS[id(trained)]


class Explainer:
    """Effects are measured from the average training home."""

    def __init__(self, describer: Featurizer, valuer: Ensemble) -> None:
        self.valuer = valuer
        self.ledger = ledger = EffectColumns(describer, valuer.fits[-1].summary_names[:-1])
        kept = valuer.fits[-1].comparables.homes  # without those that were erased
        background = valuer.market[kept[:: len(kept) // BACKGROUND + 1]]
        self.usual = usual = background.numbers.mean(axis=0, dtype=float)
        with one_blas_thread():
            self.proxy = ProxySources.fit(describer, valuer.market[kept[:: len(kept) // PROXY_HOMES + 1]])
        self._centre = cache(
            lambda fold: field_effects(valuer.fits[fold].process, background, None, usual, ledger).mean(0)
        )
        self._laid_out = cache(TreeShap)

    def effects(self, homes: Features, folds: np.ndarray, threads: int) -> pd.DataFrame:
        logs = np.zeros((len(homes), len(self.ledger.names)))
        for rows, batch in self.valuer.each(homes, folds, lambda f, rows, e: self._blend(f, homes[rows], e), threads):
            logs[rows] = batch
        return self.ledger.frame(logs)

    def of_fields(self, fold: int, homes: Features, parts: Parts | None = None) -> np.ndarray:
        """The process's effects, without those of the wording and photos."""
        return field_effects(self.valuer.fits[fold].process, homes, parts, self.usual, self.ledger) - self._centre(fold)

    def without_proxy(self, logs: np.ndarray, homes: Features) -> np.ndarray:
        if self.proxy is None:
            return logs
        shares = passed_back(self.ledger.take(logs, ENERGY), self.proxy.parts(homes), self.proxy.usual_sizes)
        return logs + self.ledger.spread(shares, self.proxy.names)

    def _blend(self, fold: int, homes: Features, estimate: Estimate) -> np.ndarray:
        fit, blend, ledger = self.valuer.fits[fold], self.valuer.blend, self.ledger
        corrections = fit.summary(estimate, "correction")
        of_vectors = {name: estimate.parts[name] - usual for name, usual in fit.process.usual.items()}
        of_estimate = self.of_fields(fold, homes, estimate.parts) + ledger.enter(**{KRIGED: corrections}, **of_vectors)
        boosters = fit.fusion.afresh, fit.fusion.correcting
        of_trees = np.tensordot(blend[1:], [self._of_trees(trees, estimate.matrix) for trees in boosters], 1)
        logs = (
            (blend[0] + blend[2]) * of_estimate
            + ledger.spread(of_trees[:, :-1], ledger.tree_columns)
            + passed_back(of_trees[:, -1], of_estimate)  # the trees see the estimate too
            + ledger.enter(area_m2=fit.baseline.size(homes), date=estimate.level)
        )
        if not fit.is_exact:
            shares = correction_shares(fit, self.valuer.market, homes, corrections, self.usual, ledger)
            logs += passed_back(ledger.take(logs, KRIGED), shares)
        return self.without_proxy(logs, homes)

    def _of_trees(self, trees: Trees, matrix: np.ndarray) -> np.ndarray:
        if len(matrix) < FEW_ROWS:
            return trees.shap(matrix)
        values = np.zeros(matrix.shape)
        values[:, trees.columns] = self._laid_out(trees.text).values(matrix[:, trees.columns])
        return values
