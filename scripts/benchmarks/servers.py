"""Starts `mavm serve` or `mavm audit` on this machine, and asks it."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.processes import MAVM, FailedError, cpu_seconds, environment

PATIENCE_SECONDS = 600


@dataclass
class Server:
    process: subprocess.Popen
    client: httpx.Client

    def ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            reply = self.client.request(method, path, **request)
        except httpx.TransportError as error:
            raise FailedError(f"{method} {path}: {error!r}") from error
        if reply.is_error:
            raise FailedError(f"{method} {path}: {reply.status_code} {reply.text[:500]}")
        return reply

    def is_ready(self) -> bool:
        """Waits until it answers, and has finished what it does in the background at its start."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            before = cpu_seconds(self.process.pid)
            time.sleep(0.3)
            if cpu_seconds(self.process.pid) - before < 0.015:
                with suppress(FailedError):
                    return bool(self.ask("GET", "/"))
        return False


@contextmanager
def running(arguments: list, cache: Path, log: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [*MAVM, *map(str, arguments), "--port", str(port)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment(cache), stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_SECONDS, trust_env=False) as client,
    ):
        try:
            if not (server := Server(process, client)).is_ready():
                raise FailedError(f"{' '.join(command)}\n{log.read_text()[-2000:]}")
            yield server
        finally:
            process.terminate()
