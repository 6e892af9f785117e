"""Learning curves: the error against the number of training homes."""

from functools import partial

import numpy as np

from multimodal_avm.bench.trial import FoldData, Job, Tables
from multimodal_avm.model.training_set import MIN_HOMES

STUDY = "learning"
PARTS = (1, 2, 4, 8)


def jobs() -> list[Job]:
    return [Job(STUDY, f"1/{part}", partial(_on_a_part, part)) for part in PARTS]


def _on_a_part(part: int, trial: FoldData) -> Tables:
    """Each sample lies within the next larger."""
    shuffled = np.random.default_rng(trial.config.seed).permutation(len(trial.task.weights))
    rows = np.sort(shuffled[: max(len(shuffled) // part, MIN_HOMES)])
    fit = trial.whole if part == 1 else trial.variant(trial.task.on(rows))
    return {"values": trial.valued(f"1/{part}", fit.values(), trained_on=len(rows))}
