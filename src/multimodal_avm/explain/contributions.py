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
from multimodal_avm.model.ensemble import NEW, Ensemble, one_blas_thread
from multimodal_avm.model.fold_model import OF_PROCESS, Estimate, FoldModel
from multimodal_avm.model.gaussian_process import GaussianProcess, Parts
from multimodal_avm.model.kernel import Matern, coordinates, distances
from multimodal_avm.model.members import BEARINGS, CORRECTION, DOUBT, ESTIMATE
from multimodal_avm.model.pipeline import ValuationPipeline

# With the parts' sum below this share of their sizes, they are taken to cancel, and their signs to say little.
CANCELLING = 0.25
KRIGED = "correction by comparables"


PATH_STEPS = 4
ROWS_AT_A_TIME = 64  # keeps each kernel matrix in the processor's cache


BACKGROUND, PROXY_HOMES = 200, 3000

_EXPLAINERS: dict[int, "Explainer"] = {}


class EffectColumns:
    """Adds up effects by the name of the input that they come from."""

    def __init__(self, featurizer: Featurizer, vectors: list[str]) -> None:
        self.numbers, self.categories = featurizer.number_columns, featurizer.categorical
        # For each column of the members' table but the estimate, its input.
        self.sources = featurizer.names | dict.fromkeys(BEARINGS, "place") | {CORRECTION: KRIGED, DOUBT: "doubt"}
        self.sources |= {OF_PROCESS + name: name for name in ("place", *vectors)}
        inputs = "area_m2", *self.numbers, "place", *self.categories, *vectors, KRIGED, "doubt", "date"
        self.names = list(dict.fromkeys(inputs))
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
    for matern in process.materns:
        if not matern.is_place:
            at_start += process.height(matern, starts if matern.scales[-2:].any() else starts[:1])
            along += _integrated_gradients(process, matern, starts, ends)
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
    by_place = is_placed * (corrections + fit.predict(market, plain).table[CORRECTION].to_numpy()) / 2

    kernel = fit.comparables.kernel
    relevance = kernel.linear + sum(matern.variance * matern.scales[:-2] ** 2 for matern in kernel.materns)
    apart = np.hstack(
        [relevance[: len(usual)] * (homes.numbers - usual) ** 2, kernel.categories * (homes.categories >= 0)]
    )
    by_trait = shared_out(corrections - by_place, np.column_stack([apart * ~of_place, np.full(len(homes), 1e-12)]))
    return ledger.spread(by_trait, [*names, "place"]) + ledger.enter(place=by_place)


def _integrated_gradients(process: GaussianProcess, matern: Matern, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    inducing_points, total = process.inducing_points * matern.scales, np.zeros(ends.shape)
    pulled = np.column_stack([inducing_points, np.ones(len(inducing_points))]) * process.dual_weights[:, None]
    for node, weight in zip(*np.polynomial.legendre.leggauss(PATH_STEPS), strict=True):
        points = (starts + (node + 1) / 2 * (ends - starts)) * matern.scales
        for rows in (slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(points), ROWS_AT_A_TIME)):
            distance = distances(points[rows], inducing_points)
            sums = matern.slope(distance, matern.at(distance)) @ pulled
            total[rows] += weight / 2 * (sums[:, -1:] * points[rows] - sums[:, :-1])
    return (total * matern.scales * (ends - starts))[:, :-2]


def explainer_of(pipeline: ValuationPipeline) -> "Explainer":
    """One for each model, kept while it lives, so that a service prepares it once."""
    if id(pipeline) not in _EXPLAINERS:
        _EXPLAINERS[id(pipeline)] = Explainer(pipeline.featurizer, pipeline.ensemble)
        weakref.finalize(pipeline, _EXPLAINERS.pop, id(pipeline), None)
    return _EXPLAINERS[id(pipeline)]


class Explainer:
    """Effects are measured from the average training home."""

    def __init__(self, featurizer: Featurizer, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self.ledger = ledger = EffectColumns(featurizer, list(ensemble.fold_models[NEW].process.directions))
        kept = ensemble.homes
        background = ensemble.market[kept[:: len(kept) // BACKGROUND + 1]]
        self.usual = usual = background.numbers.mean(axis=0, dtype=float)
        with one_blas_thread():
            self.proxy = ProxySources.fit(featurizer, ensemble.market[kept[:: len(kept) // PROXY_HOMES + 1]])
        self._centre = cache(
            lambda fold: field_effects(ensemble.fold_models[fold].process, background, None, usual, ledger).mean(0)
        )

    def effects(self, homes: Features, shares: np.ndarray, threads: int) -> pd.DataFrame:
        def work(fold: int, rows: np.ndarray, estimate: Estimate) -> np.ndarray:
            return self._blend(fold, homes[rows], estimate)

        return self.ledger.frame(self.ensemble.mixed(homes, shares, work, len(self.ledger.names), threads))

    def of_baseline(self, fold: int, homes: Features) -> np.ndarray:
        """The effects of the size, the ordered facts and the date."""
        baseline, ledger, order = self.ensemble.fold_models[fold].baseline, self.ledger, homes.order
        names = [
            *(ledger.numbers[at] for at, _ in order.numbers),
            *(ledger.categories[at] for at, _ in order.categories),
        ]
        ordered = ledger.spread(baseline.hedonic.effects(homes), names)
        return ordered + ledger.enter(area_m2=baseline.hedonic.size(homes), date=baseline.level(homes))

    def of_fields(self, fold: int, homes: Features, parts: Parts | None = None) -> np.ndarray:
        """The process's effects, without those of the wording and photos."""
        return field_effects(
            self.ensemble.fold_models[fold].process, homes, parts, self.usual, self.ledger
        ) - self._centre(fold)

    def without_proxy(self, logs: np.ndarray, homes: Features) -> np.ndarray:
        if self.proxy is None:
            return logs
        shares = passed_back(self.ledger.take(logs, ENERGY), self.proxy.parts(homes), self.proxy.usual_sizes)
        return logs + self.ledger.spread(shares, self.proxy.names)

    def _blend(self, fold: int, homes: Features, estimate: Estimate) -> np.ndarray:
        fit, ledger, table = self.ensemble.fold_models[fold], self.ledger, estimate.table
        corrections = table[CORRECTION].to_numpy()
        of_vectors = {name: estimate.parts[name] - usual for name, usual in fit.process.usual.items()}
        of_estimate = self.of_fields(fold, homes, estimate.parts) + ledger.enter(**{KRIGED: corrections}, **of_vectors)
        members = [(fit.members[name], weight) for name, weight in self.ensemble.weights.items()]
        learned = np.sum([weight * member.contributions(table) for member, weight in members], axis=0)
        is_estimate = table.columns == ESTIMATE
        logs = (
            sum(weight for member, weight in members if member.corrects) * of_estimate
            + ledger.spread(learned[:, ~is_estimate], [ledger.sources[name] for name in table.columns[~is_estimate]])
            + passed_back(learned[:, is_estimate].ravel(), of_estimate)
            + self.of_baseline(fold, homes)
            + ledger.enter(area_m2=estimate.local_size)
        )
        if not fit.is_exact:
            shares = correction_shares(fit, self.ensemble.market, homes, corrections, self.usual, ledger)
            logs += passed_back(ledger.take(logs, KRIGED), shares)
        return self.without_proxy(logs, homes)
