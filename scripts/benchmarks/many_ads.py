"""A large file of ads, drawn from a small one."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS_AT_A_TIME = 100_000


def write_many(sample: Path, rows: int, path: Path) -> None:
    """Each has an id of its own, and is moved by some 300 m and resized by some 10%, so that few are reposts."""
    ads, random = pd.read_csv(sample, dtype=str), np.random.default_rng(0)
    for start in range(0, rows, ROWS_AT_A_TIME):
        part = ads.sample(count := min(ROWS_AT_A_TIME, rows - start), replace=True, random_state=random)
        part["listing_id"] = [f"ad{number}" for number in range(start, start + count)]
        for name in part.columns.intersection(["lat", "lon"]):
            part[name] = (part[name].astype(float) + random.normal(0, 0.003, count)).round(5)
        if "area_m2" in part:
            part["area_m2"] = (part["area_m2"].astype(float) * random.lognormal(0, 0.1, count)).round(1)
        part.to_csv(path, mode="a" if start else "w", header=not start, index=False)
