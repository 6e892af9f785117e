"""Count how often the ablation finds a planted photo effect, and how often it finds one in noise.

    python scripts/ablation_errors.py [PLANTED_RUNS NOISE_RUNS]

Each run generates a market of its own, gives each home a drawn picture, and runs the backtest's ablation on it.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import backtest
from multimodal_avm.datasets import draw_room

PREMIUM, NOISE = 0.25, 0.1  # in logs: of a renovated home, and the deviation that nothing explains


def draw_pictures(folder: Path, count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    pictures = pd.DataFrame({"path": [str(folder / f"{n}.jpg") for n in range(count)], "new": np.arange(count) % 2})
    for picture in pictures.itertuples():
        draw_room(random.random() < 0.5, picture.new, random).save(picture.path)
    return pictures


def market(pictures: pd.DataFrame, premium: float, seed: int) -> pd.DataFrame:
    """Without a premium, the pictures have nothing to do with the prices."""
    random, count = np.random.default_rng(seed), len(pictures)
    shown = pictures.iloc[random.permutation(count)].reset_index(drop=True)
    area, year = np.exp(random.normal(4.4, 0.35, count)).round(1), random.integers(1955, 2023, count)
    logs = 8.2 + 0.9 * np.log(area) + 0.005 * (year - 1985) + premium * shown["new"] + random.normal(0, NOISE, count)
    return pd.DataFrame({"price": np.exp(logs).round(), "area_m2": area, "year_built": year, "photos": shown["path"]})


def photo_step(ads: pd.DataFrame) -> pd.Series:
    settings = {
        "preset": "fast",
        "threads": 1,
        "backtest": {"studies": ["ablation"], "splits": ["grouped"], "folds": 2},
    }
    return backtest(ads, settings).ablation.set_index("model").loc["plus photos"]


def main(planted_runs: int = 4, noise_runs: int = 20) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pictures = draw_pictures(Path(folder), 200)
        for kind, premium, runs in (("planted", PREMIUM, planted_runs), ("noise", 0, noise_runs)):
            steps = pd.DataFrame(photo_step(market(pictures, premium, seed)) for seed in range(runs))
            print(steps[["gain", "gain_low", "gain_high", "p", "q", "verdict"]].round(3).to_string(index=False))
            hurts = (steps["verdict"] == "hurts").sum()
            print(f"{kind}: a significant gain in {steps['significant'].sum()} of {runs} runs, and loss in {hurts}")
            print(f"{kind}: the mean gain is {steps['gain'].mean():.1f}%")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
