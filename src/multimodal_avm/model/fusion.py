"""Late fusion in LightGBM: fields and place, with summaries of the rest that never saw the home's own price."""

from dataclasses import dataclass

import numpy as np

from multimodal_avm.config import ModelConfig
from multimodal_avm.features.encodings import look_up
from multimodal_avm.features.featurizer import MIN_ADS, Features
from multimodal_avm.model.trees import Search, Settings, Trees

# Trees cut along axes, and neighbourhoods don't.
BEARINGS = np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(6) * np.pi / 6]).T
ENCODING_FOLDS, ENCODING_PRIOR = 5, 10


@dataclass
class Fusion:
    """Two boosters. One values a home afresh; the other corrects the estimate from comparables."""

    gappy: np.ndarray  # the columns of numbers that training saw empty, and that the trees may so see empty
    encodings: list[np.ndarray]  # one a level of each category, with a zero last for the unknown
    centre: float
    afresh: Trees
    correcting: Trees

    @classmethod
    def fit(
        cls,
        homes: Features,
        summaries: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        config: ModelConfig,
        runtime: Settings,
    ) -> "Fusion":
        """The last of the `summaries` is the estimate from comparables."""
        centre, random = float(np.median(targets)), np.random.default_rng(runtime["seed"])
        gappy = homes.gaps.sum(axis=0) >= MIN_ADS
        folds = random.integers(ENCODING_FOLDS, size=len(homes))
        encoded = np.zeros(homes.categories.shape)
        for fold in range(ENCODING_FOLDS):
            others = _encodings(homes.categories[folds != fold], targets[folds != fold] - centre)
            encoded[folds == fold] = look_up(others, homes.categories[folds == fold])
        matrix = _matrix(homes, gappy, encoded, summaries)
        errors = targets - summaries[:, -1]
        settings = _settings(len(homes), float(np.median(np.abs(errors)))) | runtime

        def boost(goal: np.ndarray, columns: np.ndarray, rounds: int) -> Trees:
            chosen, search = settings | {"rounds": rounds}, Search.of(matrix, goal, weights, runtime["seed"])
            if config.eliminate_features:
                columns = search.eliminate(chosen, columns)
            if config.tune_seconds or config.tune_trials:
                chosen = search.tune(chosen, columns, config.tune_seconds / 2, config.tune_trials)
            return Trees.fit(matrix, goal, weights, chosen, columns)

        columns = np.arange(matrix.shape[1])
        afresh = boost(targets - centre, columns[:-1], settings["rounds"])
        return cls(gappy, _encodings(homes.categories, targets - centre), centre, afresh, boost(errors, columns, 150))

    def matrix(self, homes: Features, summaries: np.ndarray) -> np.ndarray:
        """Numbers, bearings, categories, then the summaries."""
        return _matrix(homes, self.gappy, look_up(self.encodings, homes.categories), summaries)

    def estimates(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.centre + self.afresh.predict(matrix), matrix[:, -1] + self.correcting.predict(matrix)


def bearings(homes: Features) -> np.ndarray:
    return np.where(np.isnan(homes.vagueness)[:, None], np.nan, homes.place @ BEARINGS)


def _matrix(homes: Features, gappy: np.ndarray, encoded: np.ndarray, summaries: np.ndarray) -> np.ndarray:
    matrix = np.hstack([homes.numbers, bearings(homes), encoded, summaries])
    matrix[:, : len(gappy)][homes.gaps & gappy] = np.nan
    return matrix


def _encodings(categories: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    known = [(codes[codes >= 0], targets[codes >= 0]) for codes in categories.T]
    return [np.append(np.bincount(codes, part) / (np.bincount(codes) + ENCODING_PRIOR), 0) for codes, part in known]


def _settings(homes: int, usual_error: float) -> Settings:
    def by_size(small: float, medium: float, large: float) -> float:
        return float(np.interp(np.log(homes), np.log([1000, 10_000, 250_000]), [small, medium, large]))

    return {
        "objective": "huber",
        "alpha": max(1.6 * usual_error, 0.05),
        "rounds": round(by_size(400, 600, 600)),
        "learning_rate": by_size(0.03, 0.05, 0.08),
        "num_leaves": round(by_size(12, 48, 127)),
        "min_data_in_leaf": round(by_size(5, 15, 50)),
        "feature_fraction": by_size(0.3, 0.5, 0.5),
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "feature_pre_filter": False,
    }
