"""Runs `mavm audit` for the scripts beside this one."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx


@contextmanager
def served(model: Path, ads: Path) -> Iterator[tuple[str, int]]:
    """The address and the process id of an app with a store of its own, once it has read every ad."""
    with tempfile.TemporaryDirectory() as scratch:
        log, options = Path(scratch, "log"), [f"--store={scratch}/store.sqlite", "--port=0", "--who=appraiser-1"]
        command = [sys.executable, "-m", "multimodal_avm", "audit", str(model), str(ads), "--threads=1", *options]
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
            try:
                while not (address := re.search(r"http://[\d.:]+", log.read_text())):
                    if process.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.5)
                while "data-busy" in httpx.get(address[0], timeout=None).text:
                    time.sleep(3)
                yield address[0], process.pid
            finally:
                process.kill()
