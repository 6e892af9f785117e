"""Kill `mavm score --store` at random moments, run it again, and compare all that it leaves with an undisturbed run's.

python scripts/kill_runs.py MODEL ADS [KILLS] [ROWS]
"""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd

from benchmarks.many_ads import write_many

# The command itself, in windows and tasks of a tenth the size, so that a short run has many moments of each kind.
COMMAND = """
from multimodal_avm import avm, cli
from multimodal_avm.batch import tasks
avm.ROWS_AT_A_TIME //= 10
tasks.MOST_WORK //= 10
cli.main()
"""
TABLES = "SELECT listing_id, version, home FROM ad", "SELECT listing_id, value, property_id FROM prediction"


def run(model: Path, ads: Path, folder: Path, seconds: float | None = None) -> bool:
    """Whether it ran to its end. After `seconds` it gets SIGKILL."""
    options = "--out", folder / "values.csv", "--store", folder / "store.sqlite"
    command = [sys.executable, "-c", COMMAND, "score", model, ads, *options]
    with suppress(subprocess.TimeoutExpired):
        cache = {"MAVM_CACHE": str(folder / "cache")}
        subprocess.run(command, env=os.environ | cache, timeout=seconds, capture_output=True, check=True)
        return True
    return False


def left_in(folder: Path) -> tuple:
    values = pd.read_csv(folder / "values.csv", dtype=str).drop(columns="valued_at").to_csv()
    with closing(sqlite3.connect(folder / "store.sqlite")) as store:
        return values, sorted(os.listdir(folder)), *(store.execute(query).fetchall() for query in TABLES)  # noqa: PTH208


def main(model: Path, sample: Path, kills: int = 20, rows: int = 12_000) -> None:
    draw, same, killed = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        write_many(sample, rows, ads := Path(scratch, "ads.csv"))
        start = time.monotonic()
        run(model, ads, Path(scratch, "calm"))
        seconds, expected = time.monotonic() - start, left_in(Path(scratch, "calm"))
        while killed < kills:
            folder, moment = Path(tempfile.mkdtemp(dir=scratch)), draw.uniform(0.1, 1) * seconds
            if run(model, ads, folder, moment):
                continue
            killed += 1
            assert not (folder / "values.csv").exists() or left_in(folder)[0] == expected[0], "a half-written output"
            run(model, ads, folder)
            same += (is_same := left_in(folder) == expected)
            print(f"killed at {moment:.1f} of {seconds:.1f} s: {'the same' if is_same else 'DIFFERENT'}", flush=True)
    print(f"{same} of {kills} ended as the undisturbed run did")
    sys.exit(same < kills)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
