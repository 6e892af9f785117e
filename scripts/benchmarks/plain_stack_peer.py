"""Times `mavm score`, with no listing cached, beside the usual libraries merely encoding the same ads."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import mavm, run
from multimodal_avm.encoders.cache import cache_folder

MARKETS = ["moscow", "toulon"]


def compare(shared: Path, work: Path, models: Path, markets: list[str] | None) -> Iterator[dict]:
    for market in (market for market in MARKETS if market in (markets or MARKETS)):
        folder, model = shared / "data" / "markets" / market, models / "markets" / market / "model"
        if not model.exists():
            mavm("train", folder / "train.csv", "--out", model)
        cold = work / f"cache-{market}"
        cold.mkdir()
        (cold / "encoders").symlink_to((cache_folder() / "encoders").resolve())
        ours = mavm("score", model, folder / "test.csv", "--out", work / "values.csv", cache=cold)
        theirs = run(sys.executable, shared / "peers" / "plain_stack.py", folder / "test.csv")
        yield {
            "job": f"score {market}, whole process",
            "peer": "plain stack",
            "peer_seconds": theirs.seconds,
            "our_seconds": ours.seconds,
            "our_megabytes": ours.megabytes,
        }
