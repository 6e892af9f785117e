"""The value model with LightGBM on the GPU, beside the same on the CPU."""

import numpy as np

from gpu_checks.kit import Kit, Result, Skipped, timed
from multimodal_avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.model.trees import GPU_PAYS_FROM, Trees, trees_device


def check(kit: Kit) -> list[Result]:
    device = trees_device(Config(device=kit.device), GPU_PAYS_FROM)
    if device == "cpu":
        raise Skipped("this build of LightGBM finds no GPU")
    return [_boosting(device, rows) for rows in (15_000, 250_000)] + [_whole_model(device)]


def _boosting(device: str, rows: int) -> Result:
    matrix = np.random.default_rng(0).normal(size=(rows, 40))
    targets = np.sin(matrix[:, :10]).sum(1) * matrix[:, 10] / 10
    settings = {"objective": "huber", "alpha": 0.15, "rounds": 200, "num_leaves": 63, "num_threads": 4}
    (gpu, gpu_seconds), (cpu, cpu_seconds) = (
        timed(lambda on=on: Trees.fit(matrix, targets, None, settings | {"device_type": on})) for on in (device, "cpu")
    )
    apart = np.abs(gpu.predict(matrix[:5000]) - cpu.predict(matrix[:5000])).max()
    path = f"LightGBM `{device}`, {rows:,} rows"
    return Result(path, gpu_seconds, cpu_seconds, f"estimates differ by at most {apart:.1e}", apart < 1e-3)


def _whole_model(device: str) -> Result:
    homes, new = generate_homes(1000), generate_homes(500, seed=1)
    (gpu, gpu_seconds), (again, _), (cpu, cpu_seconds) = (
        timed(lambda on=on: AVM({"model": {"trees_device": on}}).fit(homes).value(new)["value"])
        for on in (device, device, "cpu")
    )
    apart, unstable = (np.abs(np.log(gpu / other)).max() for other in (cpu, again))
    comparison = f"values differ by at most {apart:.3%} from the CPU's, and {unstable:.3%} between two trainings"
    return Result("training, 1,000 homes", gpu_seconds, cpu_seconds, comparison, apart < 0.02 and unstable < 1e-4)
