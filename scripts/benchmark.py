"""Time the product, and print Markdown. Run it on an idle machine, under Linux.

Every command, Python call and HTTP route, on generated ads:

    python scripts/benchmark.py                       about ten minutes on two cores
    python scripts/benchmark.py --cases score http    the cases with any of these in their names; --list names all
    python scripts/benchmark.py --slow                also the sizes that take minutes, and fine-tuning and the demo

Beside its peers, where SHARED has the real sets under data/ and the peers' scripts under peers/:

    python scripts/benchmark.py SHARED                       the plain stack and Splink
    python scripts/benchmark.py SHARED --only plain_stack
    python scripts/benchmark.py SHARED --autogluon PYTHON    also AutoGluon, in the environment of that interpreter
"""

import argparse
import os
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import calls, commands, routes
from benchmarks.kit import Case, Kit
from benchmarks.processes import Cost, FailedError

CASES = [*commands.CASES, *calls.CASES, *routes.CASES]


def main() -> None:
    options = parsed_options()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as closing:
        work = options.keep or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        print(f"{len(os.sched_getaffinity(0))} cores, {'with' if has_vnni() else 'without'} VNNI\n")
        if options.shared:
            from benchmarks.peers import print_ratios

            wanted = options.only or ["plain_stack", "splink", *["autogluon"] * bool(options.autogluon)]
            print_ratios(wanted, options.shared, work, options.models or work, options.markets, options.autogluon)
        elif failed := print_costs(options, Kit(work.resolve(), closing)):
            sys.exit(f"failed: {'; '.join(failed)}")


def parsed_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, nargs="?", metavar="SHARED")
    parser.add_argument("--cases", nargs="+", default=[""], metavar="WORDS", help="end with $ to match a name's end")
    parser.add_argument("--list", action="store_true", help="name the cases and their sizes")
    parser.add_argument("--slow", action="store_true")
    parser.add_argument("--smallest", action="store_true", help="only each case's first size, to see that it runs")
    parser.add_argument("--keep", type=Path, help="keep the inputs and models in this folder, and reuse those in it")
    parser.add_argument("--only", nargs="+", choices=["plain_stack", "splink", "autogluon"])
    parser.add_argument("--markets", nargs="+", help="fewer markets than each comparison's own")
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON", help="an interpreter that has autogluon.tabular")
    parser.add_argument("--models", type=Path, help="reuse the models that the scoreboard's --keep left in this folder")
    options = parser.parse_args()
    if options.only and not options.shared:
        parser.error("the peers need SHARED")
    if "autogluon" in (options.only or ()) and not options.autogluon:
        parser.error("name AutoGluon's interpreter with --autogluon")
    if unknown := [words for words in options.cases if not named([words])]:
        parser.error(f"no case has {unknown[0]!r} in its name; --list names them")
    if options.list:
        print(*(f"{case.name}: {case.sizes}, slow {case.slow_sizes}" for case in named(options.cases)), sep="\n")
        parser.exit()
    return options


def named(wanted: list[str]) -> list[Case]:
    return [case for case in CASES if any(words in f"{case.name}$" for words in wanted)]


def print_costs(options: argparse.Namespace, kit: Kit) -> list[str]:
    """A case that fails does not stop the rest. Gives the names of those that did."""
    print("| Case | Sizes | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    failed = []
    for case in named(options.cases):
        sizes = (*case.sizes, *case.slow_sizes * options.slow)[: 1 if options.smallest else None]
        try:
            if sizes:
                print(row(case, sizes, list(case.measure(kit, sizes))), flush=True)
        except FailedError as error:
            print(error, file=sys.stderr)
            failed.append(case.name)
    return failed


def row(case: Case, sizes: tuple[int, ...], costs: list[Cost]) -> str:
    job, comma, inputs = case.name.partition(", ")
    unit = re.sub(r"s\b", "", case.unit, count=1) if sizes == (1,) else case.unit
    cells = [
        f"`{job}`{comma}{inputs}",
        f"{' / '.join(f'{size:,}' for size in sizes)} {unit}" if unit else "",
        " / ".join(seconds(cost.seconds) for cost in costs),
        " / ".join(seconds(cost.cpu_seconds) for cost in costs),
        " / ".join(f"{cost.megabytes:,}" for cost in costs),
    ]
    return f"| {' | '.join(cells)} |"


def seconds(value: float) -> str:
    return f"{value:.{3 if value < 0.1 else 2 if value < 1 else 1}f}"


def has_vnni() -> bool:
    return "vnni" in Path("/proc/cpuinfo").read_text()


if __name__ == "__main__":
    main()
