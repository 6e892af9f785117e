"""Score ever more ads, drawn from a CSV file of plain ones, twice each, and print the time and the peak memory.

python scripts/score_at_scale.py MODEL ADS [--rows 100000 1000000] [OPTIONS OF SCORE]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.many_ads import write_many
from benchmarks.processes import mavm


def main(model: Path, sample: Path, sizes: list[int], options: list[str]) -> None:
    for rows in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            ads, out, cache = (Path(scratch, name) for name in ("ads.csv", "values.csv", "cache"))
            write_many(sample, rows, ads)
            for turn in ("first", "again"):
                cost = mavm("score", model, ads, "--out", out, *options, cache=cache)
                print(
                    f"{rows:,} rows, {turn}: {cost.seconds:.1f} s ({cost.cpu_seconds:.1f} CPU s), {cost.megabytes} MB"
                )
            print(f"cached: {sum(path.stat().st_size for path in cache.rglob('*.sqlite')) // rows} bytes a row")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("ads", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    given, others = parser.parse_known_args()
    main(given.model, given.ads, given.rows, others)
