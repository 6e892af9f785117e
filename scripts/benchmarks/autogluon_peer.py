"""Times training and in-process scoring beside AutoGluon's best preset, which is given 300 s."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import mavm
from multimodal_avm import AVM, read_listings

MARKETS = ["king-county", "melbourne", "valencia"]


def compare(shared: Path, work: Path, python: Path, markets: list[str] | None) -> Iterator[dict]:
    for market in (market for market in MARKETS if market in (markets or MARKETS)):
        folder = shared / "data" / "markets" / market
        command = [python, shared / "peers" / "markets.py", "autogluon", folder, work / "theirs.csv"]
        # It ends: fit WALL CPU score WALL CPU
        report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
        training = mavm("train", folder / "train.csv", "--out", work / market)
        model = AVM.load(work / market)
        ads = read_listings(folder / "test.csv", known=model.pipeline.conventions)
        start = time.perf_counter()
        model.value(ads)
        scoring = time.perf_counter() - start
        row = {"job": f"train {market}", "peer": "AutoGluon", "our_megabytes": training.megabytes}
        yield row | {"peer_seconds": float(report[-5]), "our_seconds": training.seconds}
        row = {"job": f"score {market}, in-process", "peer": "AutoGluon"}
        yield row | {"peer_seconds": float(report[-2]), "our_seconds": scoring}
