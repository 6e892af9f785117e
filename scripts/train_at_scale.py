"""Train on a generated table, and print the time and the peak memory.

python scripts/train_at_scale.py [ROWS]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.processes import mavm
from multimodal_avm.datasets import generate_homes


def main(rows: int) -> None:
    homes = generate_homes(rows)
    for column in ("lat", "lon"):  # a larger market covers more ground
        homes[column] += (homes[column] - homes[column].mean()) * (rows / 10_000) ** 0.5
    with tempfile.TemporaryDirectory() as scratch:
        homes.round({"lat": 5, "lon": 5}).to_csv(f"{scratch}/ads.csv", index=False)
        del homes
        cost = mavm("train", f"{scratch}/ads.csv", "--out", f"{scratch}/model")
        size = sum(path.stat().st_size for path in Path(scratch, "model").iterdir()) >> 20
    print(f"{rows:,} rows: {cost.seconds:.0f} s ({cost.cpu_seconds:.0f} CPU s), {cost.megabytes} MB; model {size} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
