"""The commands end to end on the GPU, in one process and through a Dask worker, beside the same on the CPU."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pandas as pd

from gpu_checks.kit import Kit, Result, Skipped, timed
from multimodal_avm.datasets import generate_town


def check(kit: Kit) -> list[Result]:
    if not importlib.util.find_spec("distributed"):
        raise Skipped("the extra `cluster` is not installed")
    folder = kit.folder / "cluster"
    ads = generate_town(40 if kit.small else 300, photo_folder=folder / "photos")
    ads.to_csv(folder / "ads.csv", index=False)
    for device in {kit.device, "cpu"}:
        (folder / f"{device}.toml").write_text(
            f'device = "{device}"\npreset = "best"\nmodel = {{ text = "on", photos = "on" }}\n'
            f'text.encoder = "{kit.text_encoder}"\nphotos = {{ encoder = "{kit.photo_encoder}", teacher = false }}\n'
        )

    def mavm(device: str, arguments: str, **variables: str) -> float:
        command = [sys.executable, "-m", "multimodal_avm", *arguments.split(), "--config", f"{device}.toml"]
        place = {"cwd": folder, "env": os.environ | variables, "stdout": subprocess.DEVNULL}
        return timed(lambda: subprocess.run(command, check=True, **place))[1]

    def score(device: str, options: str = "") -> tuple[np.ndarray, float]:
        seconds = mavm(device, f"score model ads.csv --out values.csv {options}", MAVM_CACHE_GB="0")
        return pd.read_csv(folder / "values.csv")["value"].to_numpy(), seconds

    mavm(kit.device, "train ads.csv --out model --cluster local")
    (here, seconds), (there, cluster_seconds) = score(kit.device), score(kit.device, "--cluster local")
    on_cpu, cpu_seconds = score("cpu")
    gap, moved = np.median(np.abs(on_cpu / here - 1)), np.abs(there / here - 1).max()
    return [
        Result(f"`score`, {len(ads)} ads", seconds, cpu_seconds, f"a median {gap:.2%} from int8's values", gap < 0.02),
        Result("the same on Dask", cluster_seconds, float("nan"), f"values move by {moved:g}", moved == 0),
    ]
