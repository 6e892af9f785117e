"""How often `mavm drift` alarms on a market that has not changed, and whether it does on one that has.

    python scripts/drift_alarms.py ADS... [--trainings 20]

Each training is on a random half of the ads, and the other half is checked: as it is, with prices 10% up and 10% down,
and with areas in square feet. With `--halves N`, so are N random halves of that other half, as they are.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import AVM, read_listings
from multimodal_avm.ops.drift.check import check_drift

SQUARE_FEET = 10.764


def halves_of(ads: pd.DataFrame, random: np.random.Generator) -> list[pd.DataFrame]:
    return [ads.iloc[np.sort(rows)] for rows in np.array_split(random.permutation(len(ads)), 2)]


def measure(path: Path, trainings: int, halves: int, threads: int | None) -> None:
    ads, advice = read_listings(path), {}
    for seed in range(trainings):
        random = np.random.default_rng(seed)
        taught, new = halves_of(ads, random)
        model = AVM({"threads": threads}).fit(taught)
        area = new["area_m2"] * SQUARE_FEET
        cases = [
            ("unchanged", new),
            *(("its halves", halves_of(new, random)[0]) for _ in range(halves)),
            ("10% up", new.assign(price=new["price"] * 1.1)),
            ("10% down", new.assign(price=new["price"] * 0.9)),
            ("square feet", new.assign(area_m2=area.where(area < 20_000))),
        ]
        for case, checked in cases:
            found = check_drift(model, checked)
            advice.setdefault(case, Counter())[found.advice] += 1
            if found.drifted and case in ("unchanged", "its halves"):
                print(f"  false alarm, seed {seed}: {found.reasons}", flush=True)
    print(f"{path}, {len(new):,} ads:", *(f"{case} {dict(counts)};" for case, counts in advice.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ads", type=Path, nargs="+")
    parser.add_argument("--trainings", type=int, default=20)
    parser.add_argument("--halves", type=int, default=0)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    for path in options.ads:
        measure(path, options.trainings, options.halves, options.threads)
