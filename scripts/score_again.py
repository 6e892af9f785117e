"""Score a file twice in one process, from an empty cache of listings, and print how much quicker the second time is.

python scripts/score_again.py MODEL ADS
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from multimodal_avm import AVM, read_listings
from multimodal_avm.batch.run import Order, score_ads
from multimodal_avm.config import Config
from multimodal_avm.encoders.cache import cache_folder


def main(model: Path, ads: Path) -> None:
    prepared, loaded = (cache_folder() / "encoders").resolve(), AVM.load(model)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MAVM_CACHE"] = scratch
        Path(scratch, "encoders").symlink_to(prepared)
        order = Order(model, [ads], Path(scratch, "values.csv"))
        turns = {
            "score, first": lambda: score_ads(order, Config()),
            "score, again": lambda: score_ads(order, Config()),
            "AVM.value, which reuses only the encodings": lambda: loaded.value(read_listings(ads)),
        }
        for name, turn in turns.items():
            wall, cpu = time.perf_counter(), time.process_time()
            turn()
            print(f"{name}: {time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} CPU s)")
        for path in Path(scratch, "listings").glob("*.sqlite"):
            print(f"{path.name}: {path.stat().st_size >> 10} kB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
