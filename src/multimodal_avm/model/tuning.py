"""Searches for LightGBM's settings and columns, on a split of one fit's own training homes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multimodal_avm.model.trees import Settings, Trees

HELD_OUT = 0.25
MIN_COLUMNS = 5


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

    def tune(self, start: Settings, columns: np.ndarray, seconds: float, trials: int) -> Settings:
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

    def eliminate(self, settings: Settings, columns: np.ndarray) -> np.ndarray:
        """Drop the least useful fifth of the columns, again and again, and keep the set that did best."""
        tried: list[tuple[float, np.ndarray]] = []
        while not tried or len(columns) >= MIN_COLUMNS:
            error, trees = self._try(settings, columns)
            tried.append((error, columns))
            by_use = np.argsort(trees.booster.feature_importance("gain"), kind="stable")
            columns = np.sort(columns[by_use[max(1, len(columns) // 5) :]])
        return min(tried, key=lambda outcome: outcome[0])[1]

    def _try(self, settings: Settings, columns: np.ndarray) -> tuple[float, Trees]:
        used, held_out = ~self.held_out, self.held_out
        trees = Trees.fit(self.matrix[used], self.targets[used], self.weights[used], settings, columns)
        errors = np.abs(trees.predict(self.matrix[held_out]) - self.targets[held_out])
        return float(np.average(errors, weights=self.weights[held_out])), trees
