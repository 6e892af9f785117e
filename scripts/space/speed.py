"""Times `mavm space build`, then `mavm space features` for homes at the addresses on the map."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from multimodal_avm.space.osm import read_osm


def timed(label: str, *arguments: object) -> None:
    process = subprocess.Popen([sys.executable, "-m", "multimodal_avm", "space", *map(str, arguments)])
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    print(f"{label}: {used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 2**20:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osm", type=Path)
    parser.add_argument("gtfs", type=Path)
    parser.add_argument("--homes", type=int, default=100_000)
    parser.add_argument("--city", type=Path, help="keep the city here")
    arguments = parser.parse_args()
    homes = pd.DataFrame(read_osm(arguments.osm, {}).addresses).sample(arguments.homes, replace=True, random_state=0)
    homes = homes.assign(listing_id=range(len(homes)), address=homes["street"] + " " + homes["number"])
    with tempfile.TemporaryDirectory() as scratch:
        city, ads = arguments.city or Path(scratch, "city"), Path(scratch, "ads.csv")
        timed("build", "build", "--osm", arguments.osm, "--gtfs", arguments.gtfs, "--out", city)
        for columns, out in ((["lat", "lon"], "parquet"), (["lat", "lon"], "csv"), (["address"], "parquet")):
            homes[["listing_id", *columns]].to_csv(ads, index=False)
            timed(f"features from {columns} to {out}", "features", city, ads, "--out", Path(scratch, f"out.{out}"))


if __name__ == "__main__":
    main()
