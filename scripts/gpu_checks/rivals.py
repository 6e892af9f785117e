"""The bench's two networks on the GPU, beside the same on the CPU."""

import numpy as np
import pandas as pd

from gpu_checks.kit import Kit, Result, timed
from multimodal_avm.bench.rivals import CannotRun, RivalFeaturizer, rival
from multimodal_avm.datasets import generate_homes
from multimodal_avm.features.inputs import Inputs


def check(kit: Kit) -> list[Result]:
    X, y = _homes(600 if kit.small else 10_000)
    return [_twins(name, X, y, kit) for name in ("attention", "tabnet")]


def _homes(count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Only the embeddings tell of the renovation and the view, and a tenth of the homes have no photos."""
    homes, random = generate_homes(count), np.random.default_rng(0)
    embeddings = {
        name: np.outer(homes[column], random.normal(size=size)) + random.normal(size=(count, size))
        for name, column, size in (("text", "sea", 384), ("photos", "renovated", 768))
    }
    embeddings["photos"][::10] = np.nan
    table = homes[["area_m2", "floor", "year_built", "lat", "lon"]].astype(float).join(homes[["date", "district"]])
    inputs = Inputs(table, [""] * count, embeddings)
    return RivalFeaturizer.fit(inputs).transform(inputs), np.log(homes["price"].to_numpy())


def _twins(name: str, X: pd.DataFrame, y: np.ndarray, kit: Kit) -> Result:
    known = np.arange(len(X)) % 7 > 0
    try:
        model = rival(name).set_params(steps=200 if kit.small else 1500)
    except CannotRun as reason:
        return Result(f"Rival `{name}`", np.nan, np.nan, f"not run: {reason}", False)
    (again, _), (gpu, gpu_seconds), (cpu, cpu_seconds) = (
        timed(lambda on=on: model.set_params(device=on).fit(X[known], y[known]).predict(X[~known]))
        for on in (kit.device, kit.device, "cpu")
    )
    # Dropout draws other numbers on a GPU, so the twins are as good as each other rather than the same.
    gpu_error, cpu_error = (100 * np.abs(values - y[~known]).mean() for values in (gpu, cpu))
    unstable = np.abs(gpu - again).max()
    comparison = (
        f"held-out error {gpu_error:.2f}, and {cpu_error:.2f} on the CPU; two trainings differ by {unstable:.1e}"
    )
    passed = gpu_error < 1.15 * cpu_error and unstable < 1e-4
    return Result(f"Rival `{name}`, {known.sum():,} homes", gpu_seconds, cpu_seconds, comparison, passed)
