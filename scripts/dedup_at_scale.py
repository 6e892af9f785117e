"""Runs `mavm dedup --store` on generated ads, then adds a night's 1,000 more, and gives each run's time and memory.

    python scripts/dedup_at_scale.py 1000000

The ads are generated, so the share of reposts found shows only that the run did its work.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

NIGHT = 1000
REPOSTED = 0.25
HOMES_A_TOWN, HOMES_A_BUILDING, WORDS = 25_000, 4, 25


def generate(count: int, described: float, rng: np.random.Generator) -> pd.DataFrame:
    """Flats in buildings in towns, in random order. Reposts change price, area and pin a little."""
    homes = int(count * (1 - REPOSTED))
    vocabulary = np.array(["".join(rng.choice(list("aeioubdfglmnprst"), 6)) for _ in range(20_000)], object)
    buildings, towns = homes // HOMES_A_BUILDING + 1, homes // HOMES_A_TOWN + 1
    town, building = rng.integers(0, towns, buildings), rng.integers(0, buildings, homes)
    place = rng.uniform((37, 20), (41, 26), (towns, 2))[town] + rng.normal(0, 0.02, (buildings, 2))
    street = vocabulary[(place * 300).astype(int) @ (997, 1) % len(vocabulary)]
    area = rng.lognormal(4.4, 0.35, homes).round()
    texts = [" ".join(rng.choice(vocabulary, WORDS)) if has else "" for has in rng.random(homes) < described]
    ads = pd.DataFrame(
        {
            "home": np.arange(homes),
            "price": area * rng.lognormal(7.7, 0.25, homes),
            "area_m2": area,
            "bedrooms": (area / 35 + rng.normal(0, 0.5, homes)).clip(0).round(),
            "bathrooms": 1 + (area > 100),
            "floor": rng.integers(0, 8, homes),
            "year_built": rng.integers(1950, 2024, buildings)[building],
            "lift": rng.choice(["yes", "no"], buildings)[building],
            "heating": rng.choice(["central", "autonomous", ""], homes),
            "lat": place[building, 0],
            "lon": place[building, 1],
            "address": (street + " Street " + rng.integers(1, 200, buildings).astype(str).astype(object))[building],
            "description": texts,
        }
    )
    again = ads.take(rng.integers(0, homes, count - homes))
    again["price"] *= rng.choice([1, 1, 0.97, 0.93], len(again))
    again["area_m2"] += rng.choice([0, 0, 0, 1, -1], len(again))
    again[["lat", "lon"]] += rng.normal(0, 0.0002, (len(again), 2))
    ads = pd.concat([ads, again]).sample(frac=1, random_state=0).round({"price": -3, "lat": 6, "lon": 6})
    dates = np.datetime64("2025-01-01") + rng.integers(0, 365, count)
    return ads.assign(listing_id=np.arange(count), source=rng.choice(["a", "b", "c"], count), date=dates)


def run(ads: pd.DataFrame, folder: Path) -> pd.Series:
    ads.drop(columns="home").to_csv(folder / "ads.csv", index=False)
    command = [sys.executable, "-m", "multimodal_avm", "dedup", "ads.csv", "--out", "out.csv", "--store", "store.db"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        sys.exit("dedup failed")
    seconds, cpu, size = time.perf_counter() - start, usage.ru_utime + usage.ru_stime, (folder / "store.db").stat()
    print(f"{len(ads):,} ads: {seconds:.1f} s, {cpu:.1f} CPU s, {usage.ru_maxrss / 2**20:.2f} GB at most,", end=" ")
    print(f"a store of {size.st_size / 2**20:.0f} MB", flush=True)
    return pd.read_csv(folder / "out.csv")["property_id"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ads", type=int)
    parser.add_argument("--described", type=float, default=1, help="the share of homes that have a description")
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the files")
    options = parser.parse_args()
    ads = generate(options.ads + NIGHT, options.described, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as scratch:
        found = pd.concat([run(part, options.keep or Path(scratch)) for part in (ads[:-NIGHT], ads[-NIGHT:])])
    both = pd.DataFrame({"true": ads["home"].array, "found": found.array})
    right, true, merged = (both.duplicated(by).sum() for by in (["true", "found"], "true", "found"))
    print(f"{right / true:.2%} of reposts were found, and {right / merged:.2%} of merges were right")


if __name__ == "__main__":
    main()
