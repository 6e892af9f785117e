"""Time the review app's pages and corrections with 50,000 ads loaded. It reads CPU time from /proc, so needs Linux.

python scripts/audit/latency.py MODEL ADS [COUNT]

The ads are repeated up to COUNT, each time with new ids and a slightly different area and place.
"""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
from served import served

from multimodal_avm.ingest import read_listings, write_table

TIMES = 30


def enlarged(ads: Path, count: int, out: Path) -> None:
    listings, random = read_listings(ads), np.random.default_rng(0)
    listings = listings.take(np.arange(count) % len(listings)).reset_index(drop=True)
    listings["listing_id"] += "-" + listings.index.astype("str")
    for column in listings.columns.intersection(["lat", "lon"]):
        listings[column] += random.normal(0, 0.002, count)
    listings["area_m2"] = (listings["area_m2"] * random.uniform(0.97, 1.03, count)).round(1)
    write_table(listings, out)


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def main(model: Path, ads: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        enlarged(ads, count, large := Path(scratch, "ads.parquet"))
        with served(model, large) as (address, pid), httpx.Client(base_url=address, timeout=None) as client:
            megabytes = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10
            print(f"{count:,} ads read in {cpu_seconds(pid):.0f} CPU s, in {megabytes} MB")
            rows, pages = np.random.default_rng(0).choice(count, TIMES + 1, replace=False).tolist(), {}

            def open_home(row: int) -> httpx.Response:
                pages[row] = client.get(f"/home/{row}")
                return pages[row]

            def correct(row: int) -> httpx.Response:
                key = re.findall(r'name="key" value="(\d+)"', pages[row].text)[0]
                step = {"action": "correct", "field": "area_m2", "value": "111", "why": "timing", "seen": "0"}
                return client.post(f"/home/{row}", data=step | {"key": key}, follow_redirects=True)

            def finish(row: int) -> httpx.Response:
                step = dict(re.findall(r'name="(key|seen)" value="(\d+)"', pages[row].text)) | {"seen": str(10**9)}
                return client.post(f"/home/{row}", data=step | {"action": "finish"}, follow_redirects=True)

            jobs: dict[str, Callable[[int], httpx.Response]] = {
                "the queue": lambda row: client.get("/", params={"page": row % 500}),
                "a search": lambda row: client.get("/", params={"search": f"{row} 1"}),
                "a home": open_home,
                "a correction, and the revalued home": correct,
                "finishing, and the next home": finish,
            }
            for name, job in jobs.items():
                job(rows[0]).raise_for_status()
                times, before = [], cpu_seconds(pid)
                for row in rows[1:]:
                    start = time.perf_counter()
                    job(row).raise_for_status()
                    times.append(1000 * (time.perf_counter() - start))
                cpu, (median, slow) = 1000 * (cpu_seconds(pid) - before) / TIMES, np.quantile(times, [0.5, 0.95])
                print(f"{name}: {cpu:.0f} ms of the server's CPU; by the clock {median:.0f} ms, and {slow:.0f} at p95")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 50_000)
