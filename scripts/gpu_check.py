"""Run each GPU path beside its CPU twin, compare the results and time both.

    python scripts/gpu_check.py                 every check in scripts/gpu_checks/
    python scripts/gpu_check.py encoders        some of them
    python scripts/gpu_check.py --rehearse      tiny networks, on the CPU: checks the checks

It needs no network and no data, and exits 1 if a check fails.
"""

import argparse
import os
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

import torch

from gpu_checks.kit import Kit, Skipped

CHECKS = sorted({path.stem for path in (Path(__file__).parent / "gpu_checks").glob("*.py")} - {"kit"})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", default=CHECKS, help=", ".join(CHECKS))
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    if not options.rehearse and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; --rehearse runs without one")
    device = "no GPU" if options.rehearse else torch.cuda.get_device_name()
    print(f"{device}, {os.cpu_count()} cores, torch {torch.__version__}\n")
    print("| Path | GPU s | CPU s | Comparison | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(MAVM_CACHE=f"{scratch}/cache", HF_HUB_OFFLINE="1")
        torch.manual_seed(0)
        kit = Kit(Path(scratch), "cpu" if options.rehearse else "cuda", small=options.rehearse)
        passed = [run(name, kit) for name in options.checks]
    return 0 if all(passed) else 1


def run(name: str, kit: Kit) -> bool:
    try:
        results = import_module(f"gpu_checks.{name}").check(kit)
    except Skipped as reason:
        print(f"| {name} | | | {reason} | skipped |")
        return True
    except Exception:  # one broken path must not hide the others
        traceback.print_exc()
        print(f"| {name} | | | | FAILED |")
        return False
    for result in results:
        seconds = f"{result.gpu_seconds:.2f} | {result.cpu_seconds:.2f}".replace("nan", "")
        print(
            f"| {result.path} | {seconds} | {result.comparison} | {'ok' if result.passed else 'FAILED'} |", flush=True
        )
    return all(result.passed for result in results)


if __name__ == "__main__":
    sys.exit(main())
