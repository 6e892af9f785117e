"""Times `read_listings` against `pandas.read_csv` on generated CSV files, in CPU seconds.

python scripts/reading_speed.py [--rows 1000000] [--sample ADS.csv]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.ingest import read_listings

GOAL = 5


def generated(rows: int) -> pd.DataFrame:
    """Ids and coordinates are nearly all distinct, so reading each spelling once saves nothing on them."""
    random = np.random.default_rng(0)
    area = random.lognormal(4.4, 0.4, rows).round(1)
    return pd.DataFrame(
        {
            "listing_id": "ad" + pd.Series(np.arange(rows)).astype("str"),
            "date": np.datetime64("2020-01-01") + random.integers(2000, size=rows).astype("timedelta64[D]"),
            "price": (area * random.lognormal(7.8, 0.3, rows)).round(-2).astype(int),
            "area_m2": area,
            "lat": random.uniform(40.5, 40.7, rows).round(6),
            "lon": random.uniform(22.8, 23.1, rows).round(6),
            "postcode": random.integers(54600, 54700, rows),
            "district": random.choice([f"District {number}" for number in range(60)], rows),
            "property_type": random.choice(["flat", "house", "studio"], rows),
            "year_built": random.integers(1930, 2025, rows),
            "floor": random.integers(9, size=rows),
            "bedrooms": random.integers(1, 6, rows),
            "km_to_centre": random.uniform(0, 15, rows).round(3),
        }
    )


def as_a_portal_writes(ads: pd.DataFrame) -> pd.DataFrame:
    def spelled(name: str, spell: Callable[..., str]) -> pd.Series:
        return ads[name].map({value: spell(value) for value in ads[name].unique()})

    return ads.assign(
        date=spelled("date", lambda date: f"{date:%d/%m/%Y}"),
        price=spelled("price", lambda price: f"{price:,} €".replace(",", ".")),
        area_m2=spelled("area_m2", lambda area: f"{area}τ.μ.".replace(".", ",", 1)),
        floor=spelled("floor", lambda floor: f"{floor}ος" if floor else "Ισόγειο"),
        bedrooms=spelled("bedrooms", lambda count: f"{count} υ/δ"),
    )


def files(folder: Path, rows: int, sample: Path | None) -> Iterator[tuple[str, Path, str]]:
    ads, path = generated(rows), folder / "ads.csv"
    ads.to_csv(path, index=False)
    yield "our own columns", path, ","
    as_a_portal_writes(ads).to_csv(path, index=False, sep=";", decimal=",")
    yield "a portal's spellings", path, ";"
    if sample:
        pd.read_csv(sample, dtype=str).sample(rows, replace=True, random_state=0).to_csv(path, index=False)
        yield f"{sample.name}, resampled", path, ","


def cpu_seconds(read: Callable[..., pd.DataFrame], path: Path, **options: str) -> float:
    start = time.process_time()
    read(path, **options)
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sample", type=Path, help="a real CSV file whose rows to repeat, too")
    options = parser.parse_args()
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for name, path, separator in files(Path(folder), options.rows, options.sample):
            theirs, ours = cpu_seconds(pd.read_csv, path, sep=separator), cpu_seconds(read_listings, path)
            print(
                f"{name}: read_csv {theirs:.2f} s, read_listings {ours:.2f} s, {ours / theirs:.1f} times (goal {GOAL})"
            )
            worst = max(worst, ours / theirs)
    return int(worst > GOAL)


if __name__ == "__main__":
    raise SystemExit(main())
