"""Splits the whole blend's log price by input. Every summary passes its effect back to what it was made of."""

import weakref
from functools import cache

import numpy as np
import pandas as pd

from multimodal_avm.explain.ledger import KRIGED, Ledger, passed_back
from multimodal_avm.explain.process import correction_shares, field_effects
from multimodal_avm.explain.proxy import ProxySources
from multimodal_avm.explain.treeshap import TreeShap
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import Describer
from multimodal_avm.features.inputs import ENERGY
from multimodal_avm.model.fit import Estimate
from multimodal_avm.model.process import Parts
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.trees import Trees
from multimodal_avm.model.valuer import Valuer, one_blas_thread

BACKGROUND, PROXY_HOMES = 200, 3000
FEW_ROWS = 24  # LightGBM splits fewer in less time than it takes to lay out its trees

_SPLITTERS: dict[int, "Splitter"] = {}


def splitter_of(trained: Trained) -> "Splitter":
    """One for each model, kept while it lives, so that a service prepares it once."""
    if id(trained) not in _SPLITTERS:
        _SPLITTERS[id(trained)] = Splitter(trained.describer, trained.valuer)
        weakref.finalize(trained, _SPLITTERS.pop, id(trained), None)
    return _SPLITTERS[id(trained)]


class Splitter:
    """Effects are measured from the average training home."""

    def __init__(self, describer: Describer, valuer: Valuer) -> None:
        self.valuer = valuer
        self.ledger = ledger = Ledger(describer, valuer.fits[-1].summary_names[:-1])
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
