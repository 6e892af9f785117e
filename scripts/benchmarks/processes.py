"""Measures a whole process, or a stretch of a running one's life. It needs Linux."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

MAVM = sys.executable, "-m", "multimodal_avm"
ALARM = 3  # the job was done, and found drift or a broken gate


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int


class FailedError(Exception):
    pass


def run(*command: object, cache: Path | None = None) -> Cost:
    # A child's peak memory starts at its parent's, so this file, which is small, is run as the parent.
    launch = [sys.executable, "-P", __file__, *map(str, command)]
    done = subprocess.run(launch, env=environment(cache), capture_output=True, text=True, check=False)
    if done.returncode not in (0, ALARM):
        raise FailedError(f"{' '.join(launch[3:])}\n{done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout))


def mavm(*arguments: object, cache: Path | None = None) -> Cost:
    return run(*MAVM, *arguments, cache=cache)


def environment(cache: Path | None) -> dict[str, str]:
    return os.environ | ({"MAVM_CACHE": str(cache)} if cache else {})


def cost_within(pid: int, job: Callable[[], object], enough_seconds: float = 0.3) -> Cost:
    """What a job costs the process that does it. A quick job is repeated, and gets its median time."""
    process = Path("/proc", str(pid))
    (process / "clear_refs").write_text("5")  # forgets the peak so far
    before, times = cpu_seconds(pid), []
    while sum(times) <= enough_seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    peak = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    return Cost(median(times), (cpu_seconds(pid) - before) / len(times), peak // 1024)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
    print(json.dumps(Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)))
    sys.exit(os.waitstatus_to_exitcode(status))
