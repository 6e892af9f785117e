"""Compares each input of a model, in new homes and in those that it learned from."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from multimodal_avm.errors import InputError
from multimodal_avm.features.categories import keys_of
from multimodal_avm.features.inputs import AS_WORDED, ENERGY
from multimodal_avm.model.portrait import portrait, training_homes
from multimodal_avm.model.sketches import present
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects
from multimodal_avm.ops.drift.shifts import Shift, label_shift, mean_shift, number_shift, presence_shift

# An input has drifted if it has moved both far and beyond chance. Without the first, large files would always alarm;
# without the second, small files and wide tables would.
FALSE_ALARMS = 0.005  # for all the inputs together
LARGE_PSI, LARGE_DISTANCE = 0.2, 0.25
MIN_EMBEDDINGS, MAX_EMBEDDINGS = 10, 5000


def input_shifts(subjects: Subjects, rows: np.ndarray, trained: Trained, ignored: Collection[str]) -> list[Shift]:
    """Of the subjects' `rows`, which are one a home. The drifted come first, and then the largest."""
    before = training_homes(trained)
    shifts = [*_columns(subjects, rows, before, trained), *_embeddings(subjects, rows, len(before), trained)]
    if unknown := set(ignored) - {_input_of(shift) for shift in shifts}:
        raise InputError(f"--ignore: the model has no input {min(unknown)!r}")
    shifts = [shift for shift in shifts if _input_of(shift) not in ignored]
    for shift in shifts:
        shift.chance = min(1.0, shift.chance * len(shifts))
        shift.drifted = shift.chance < FALSE_ALARMS and size_of(shift) >= 1
    return sorted(shifts, key=lambda shift: (not shift.drifted, -size_of(shift)))


def size_of(shift: Shift) -> float:
    """1 is large."""
    return (shift.psi or 0) / LARGE_PSI + (shift.distance or 0) / LARGE_DISTANCE


def _input_of(shift: Shift) -> str:
    return shift.name.partition(":")[0] if shift.kind == "embedding" else shift.name.removesuffix(AS_WORDED)


def _columns(subjects: Subjects, rows: np.ndarray, before: pd.DataFrame, trained: Trained) -> Iterator[Shift]:
    describer, given = trained.describer, subjects.inputs.table.iloc[rows].reset_index(drop=True)
    now = portrait(subjects.features[rows], describer).join(given.reindex(columns=["lat", "lon"]).astype(float))
    for name in (*describer.numeric, *["lat", "lon"] * bool(describer.atlas)):
        kind = "energy proxy" if name == ENERGY else "column"
        shift = number_shift(name, kind, before[name].to_numpy(float), now[name].to_numpy(float))
        # The portrait pulls in what lies beyond training's range, and a wrong unit lies there.
        if len(stated := pd.to_numeric(given.get(name, now[name]), errors="coerce").dropna()):
            shift.now = float(stated.median())
        yield shift
    numbers = subjects.numbers[rows]
    taught = (numbers >= 0) & (trained.positions[numbers] >= 0)
    for name, cells in given.reindex(columns=describer.categorical).items():
        yield label_shift(str(name), before[name], keys_of(str(name), cells), taught)


def _embeddings(subjects: Subjects, rows: np.ndarray, homes: int, trained: Trained) -> Iterator[Shift]:
    for name, matrix in subjects.inputs.embeddings.items():
        now, sketch, centring = present(matrix[rows]), trained.sketches.get(name), trained.describer.centrings.get(name)
        given = len(now), len(rows) - len(now)
        if sketch:
            had, mean, spread = min(sketch.homes, homes), sketch.mean, np.sqrt(np.mean(sketch.measures[:, -1] ** 2))
        elif centring:  # a model of format 1 has no sketch, and knows only whether nearly every home had the modality
            had = homes if name in trained.ignorance.costs else max(1, homes * len(now) // len(rows))
            mean, spread = centring.mean, centring.spread
        else:
            continue
        if sketch or had == homes:
            yield presence_shift(name, (had, homes - had), given)
        if len(now) < MIN_EMBEDDINGS:
            continue
        now = now[:: len(now) // MAX_EMBEDDINGS + 1].astype(float)
        yield mean_shift(f"{name}: mean", now - mean, float(spread) or 1.0, had)
        if sketch:
            names = [*(f"axis {axis + 1}" for axis in range(sketch.axes.shape[1])), "distance from the mean"]
            for measure, then, found in zip(names, sketch.measures.T, sketch.measure(now).T, strict=True):
                yield number_shift(f"{name}: {measure}", "embedding", then, found)
