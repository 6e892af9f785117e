"""Runs a whole process and measures it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int


def run(*command: object, cache: Path | None = None) -> Cost:
    environment = os.environ | ({"MAVM_CACHE": str(cache)} if cache else {})
    start = time.perf_counter()
    process = subprocess.Popen([*map(str, command)], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


def mavm(*arguments: object, cache: Path | None = None) -> Cost:
    return run(sys.executable, "-m", "multimodal_avm", *arguments, cache=cache)
