"""Time the product beside its peers, in one run.

    python scripts/benchmark.py SHARED                       the plain stack and Splink
    python scripts/benchmark.py SHARED --only plain_stack
    python scripts/benchmark.py SHARED --autogluon PYTHON    also AutoGluon, in the environment of that interpreter

SHARED is a folder with the real sets under data/ and the peers' scripts under peers/. Run it on an idle machine.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import autogluon_peer, plain_stack_peer, splink_peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--only", nargs="+", choices=["plain_stack", "splink", "autogluon"])
    parser.add_argument("--markets", nargs="+", help="fewer markets than each comparison's own")
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON", help="an interpreter that has autogluon.tabular")
    parser.add_argument("--models", type=Path, help="reuse the models that the scoreboard's --keep left in this folder")
    options = parser.parse_args()
    wanted = options.only or ["plain_stack", "splink", *["autogluon"] * bool(options.autogluon)]
    if "autogluon" in wanted and not options.autogluon:
        parser.error("name AutoGluon's interpreter with --autogluon")

    print(f"{os.cpu_count()} cores, {'with' if has_vnni() else 'without'} VNNI\n")
    print("| Job | Peer | Peer's s | Our s | Ratio | Our peak MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        work, shared = Path(scratch), options.shared
        comparisons = {
            "plain_stack": lambda: plain_stack_peer.compare(shared, work, options.models or work, options.markets),
            "splink": lambda: splink_peer.compare(shared),
            "autogluon": lambda: autogluon_peer.compare(shared, work, options.autogluon, options.markets),
        }
        for name in wanted:
            for row in comparisons[name]():
                theirs, ours = row["peer_seconds"], row["our_seconds"]
                figures = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} | {row.get('our_megabytes', '')}"
                print(f"| {row['job']} | {row['peer']} | {figures} |", flush=True)


def has_vnni() -> bool:
    processor = Path("/proc/cpuinfo")
    return processor.exists() and "vnni" in processor.read_text()


if __name__ == "__main__":
    main()
