"""LightGBM: training on the best device there is, a booster that is stored as text, and the search for its settings."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import has_cuda
from multimodal_avm.errors import InputError
from multimodal_avm.model.treeshap import TreeShap
from multimodal_avm.stored import Document

if TYPE_CHECKING:
    import lightgbm  # it brings scikit-learn, and a second of start-up that only a value needs

Parameters = dict[str, Any]

GPU_PAYS_FROM = 200_000  # homes; below it, moving histograms to and from a GPU costs more than it saves
FEW_ROWS = 24  # LightGBM's own TreeSHAP does fewer in less time than it takes to lay out the trees for ours
_ALWAYS = {"verbosity": -1, "deterministic": True, "force_col_wise": True, "gpu_use_dp": True, "num_threads": 1}
HELD_OUT, MIN_COLUMNS = 0.25, 5  # in a search for settings and columns


@dataclass
class Trees:
    text: Document
    columns: np.ndarray  # those of the matrix that it reads

    @classmethod
    def fit(
        cls,
        matrix: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        settings: Parameters,
        columns: np.ndarray | None = None,
    ) -> "Trees":
        import lightgbm

        columns = np.arange(matrix.shape[1]) if columns is None else columns
        settings = _ALWAYS | settings
        rounds = settings.pop("rounds")
        booster = lightgbm.train(settings, lightgbm.Dataset(matrix[:, columns], targets, weight=weights), rounds)
        return cls(Document(booster.model_to_string()), columns)

    @cached_property
    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    @cached_property
    def _tree_shap(self) -> TreeShap:
        return TreeShap(self.text)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.predict(matrix[:, self.columns], num_threads=1))

    def gains(self, count: int) -> np.ndarray:
        """How much its splits on each of the matrix's first columns gained."""
        return np.bincount(self.columns, self.booster.feature_importance("gain"), count)[:count]

    def shap(self, matrix: np.ndarray) -> np.ndarray:
        """TreeSHAP values for each column of the matrix."""
        values, read = np.zeros(matrix.shape), matrix[:, self.columns]
        if len(matrix) < FEW_ROWS:
            values[:, self.columns] = np.asarray(self.booster.predict(read, pred_contrib=True, num_threads=1))[:, :-1]
        else:
            values[:, self.columns] = self._tree_shap.values(read)
        return values


def trees_device(config: Config, homes: int) -> str:
    """LightGBM never falls back by itself, and its usual build has OpenCL (`gpu`) but not `cuda`."""
    wanted = config.model.trees_device
    if wanted == "auto":
        on_gpu = homes >= GPU_PAYS_FROM and config.device != "cpu" and has_cuda()
        return next((device for device in ("cuda", "gpu") if on_gpu and not _fault_of(device)), "cpu")
    if wanted != "cpu" and (fault := _fault_of(wanted)):
        raise InputError(f"`model.trees_device` is {wanted}, but LightGBM says: {fault}")
    return wanted


@cache
def _fault_of(device: str) -> str:
    import lightgbm

    column = np.arange(100.0)
    try:
        with _native_errors_hidden():
            Trees.fit(column[:, None], column, None, {"device_type": device, "rounds": 1})
    except lightgbm.basic.LightGBMError as error:
        return str(error).splitlines()[0]
    return ""


@contextmanager
def _native_errors_hidden() -> Iterator[None]:
    """LightGBM prints `Fatal` for a device that it lacks, and OpenCL its compiler's warnings."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with tempfile.TemporaryFile() as sink:
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


@dataclass
class Search:
    matrix: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray, seed: int) -> "Search":
        held_out = np.random.default_rng(seed).permutation(len(targets)) < HELD_OUT * len(targets)
        return cls(matrix, targets, weights, held_out)

    def tune(self, start: Parameters, columns: np.ndarray, seconds: float, trials: int) -> Parameters:
        """The defaults are the first trial, so they are replaced only by settings that did better."""
        import optuna

        ranges: dict[str, tuple[Any, Any]] = {
            "learning_rate": (0.01, 0.15),
            "num_leaves": (4, 255),
            "min_data_in_leaf": (3, 200),
            "feature_fraction": (0.15, 1.0),
            "lambda_l2": (0.01, 100.0),
        }

        def error_of(trial: optuna.Trial) -> float:
            chosen = {
                name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(name, low, high, log=True)
                for name, (low, high) in ranges.items()
            }
            return self._try(start | chosen, columns)[0]

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=start["seed"], n_startup_trials=5))
        study.enqueue_trial({name: start[name] for name in ranges})
        study.optimize(error_of, n_trials=trials + 1 if trials else None, timeout=seconds or None)
        return start | (study.best_params if study.trials else {})

    def eliminate(self, settings: Parameters, columns: np.ndarray) -> np.ndarray:
        """Drop the least useful fifth of the columns, again and again, and keep the set that did best."""
        tried: list[tuple[float, np.ndarray]] = []
        while not tried or len(columns) >= MIN_COLUMNS:
            error, trees = self._try(settings, columns)
            tried.append((error, columns))
            by_use = np.argsort(trees.booster.feature_importance("gain"), kind="stable")
            columns = np.sort(columns[by_use[max(1, len(columns) // 5) :]])
        return min(tried, key=lambda outcome: outcome[0])[1]

    def _try(self, settings: Parameters, columns: np.ndarray) -> tuple[float, Trees]:
        used, held_out = ~self.held_out, self.held_out
        trees = Trees.fit(self.matrix[used], self.targets[used], self.weights[used], settings, columns)
        errors = np.abs(trees.predict(self.matrix[held_out]) - self.targets[held_out])
        return float(np.average(errors, weights=self.weights[held_out])), trees
