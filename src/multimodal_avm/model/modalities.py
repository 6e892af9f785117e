"""Decides whether wording and photos help this market's values, by leaving each out of the Gaussian process."""

from dataclasses import dataclass, replace

import numpy as np

from multimodal_avm.config import ModelConfig
from multimodal_avm.features.featurizer import Features
from multimodal_avm.features.inputs import is_from
from multimodal_avm.model.fold_model import Baseline, at_most
from multimodal_avm.model.gaussian_process import Covariances, market_kernel

VECTORS = {"text": ("words", "letters", "text"), "photos": ("photos",)}
SAMPLE = 2000
LEAST_GAIN = 0.005  # noise gains nearly this much, as the kernel was fitted to the same homes


@dataclass
class Modality:
    used: bool
    gain: float | None  # the share of the leave-one-out error that it removes; None if the config decided

    def __str__(self) -> str:
        why = "as the config says" if self.gain is None else f"it changes the error by {-self.gain:+.1%}"
        return f"{'used' if self.used else 'not used'}: {why}"


def judge_modalities(
    homes: Features, columns: list[str], log_prices: np.ndarray, config: ModelConfig, seed: int
) -> dict[str, Modality]:
    """`columns` names the homes' numbers."""
    present = [name for name, vectors in VECTORS.items() if set(vectors) & set(homes.vectors)]
    verdicts = {name: Modality(True, None) for name in present}
    if open_questions := [name for name in present if getattr(config, name) == "auto"]:
        random = np.random.default_rng(seed)
        some = at_most(SAMPLE, len(homes), random)
        homes, weights = homes[some], np.ones(len(some))
        targets = Baseline.rough(homes, log_prices[some], weights).targets(homes, log_prices[some])
        kernel = market_kernel(homes, targets, weights, random)
        solver = Covariances(kernel, homes).robust(weights, targets)
        error = np.abs(solver.errors(targets)).mean()
        for name in open_questions:
            kept = {vector: variance for vector, variance in kernel.vectors.items() if vector not in VECTORS[name]}
            blind = replace(
                homes, numbers=homes.numbers * ~np.array([is_from(name, column) for column in columns], bool)
            )
            without = Covariances(replace(kernel, vectors=kept), blind).weighted(solver.weights)
            gain = float(1 - error / (np.abs(without.errors(targets)).mean() + 1e-12))
            verdicts[name] = Modality(gain > LEAST_GAIN, gain)
    return verdicts
