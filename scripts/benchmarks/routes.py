"""Every HTTP route, of a server on this machine that has answered it once before."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.kit import Case, Kit
from benchmarks.processes import MAVM, Cost, FailedError, cost_within, environment

STARTING_SECONDS = 300


@contextmanager
def server(kit: Kit, *arguments: object) -> Iterator[tuple[int, Callable[..., httpx.Response]]]:
    """Its process id, and a way to ask it that fails on any refusal."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command, log = [*MAVM, *map(str, arguments), "--port", str(port)], kit.new("log.txt")

    def ask(method: str, path: str, **request: object) -> httpx.Response:
        if (reply := client.request(method, path, **request)).is_error:
            raise FailedError(f"{method} {path}: {reply.status_code} {reply.text[:500]}")
        return reply

    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment(kit.cold_cache()), stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=STARTING_SECONDS, trust_env=False) as client,
    ):
        try:
            if not _answers(client, process):
                raise FailedError(f"{' '.join(command)}\n{log.read_text()[-2000:]}")
            yield process.pid, ask
        finally:
            process.terminate()


def _answers(client: httpx.Client, process: subprocess.Popen) -> bool:
    deadline = time.monotonic() + STARTING_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            return bool(client.get("/"))
        time.sleep(0.02)
    return False


def _request(path: Path) -> dict:
    ads = json.loads(pd.read_csv(path).drop(columns="price").to_json(orient="records"))
    photos = [
        (f"photos.{position}", (Path(photo).name, Path(photo).read_bytes()))
        for position, ad in enumerate(ads)
        for photo in ad.pop("photos", "").split("|")
        if photo
    ]
    return {"data": {"ads": json.dumps(ads)}, "files": photos} if photos else {"json": ads}


def _service(name: str, kind: str, sizes: tuple[int, ...] = (1,)) -> Case:
    method, path = name.partition(",")[0].split()

    def measure(kit: Kit, sizes: Sequence[int]) -> Iterator[Cost]:
        requests = [_request(kit.ads(kind, size)) if method == "POST" else {} for size in sizes]
        with server(kit, "serve", kit.model(kind)) as (pid, ask):
            ask(method, path, **requests[0])
            yield from (cost_within(pid, partial(ask, method, path, **request)) for request in requests)

    return Case(f"http serve {name}", measure, sizes, unit="ads" if method == "POST" else "")


CASES = [
    _service("POST /value", "plain", (1, 100, 1000)),
    _service("POST /value, 300 columns", "wide", (1, 100, 1000)),
    _service("POST /value, prose", "prose", (1, 10, 100)),
    _service("POST /value, prose and 5 photos", "photos", (1, 10)),
    _service("POST /explain", "plain", (1, 100, 1000)),
    _service("POST /extract", "prose", (1, 10)),
    *(_service(f"GET /{page}", "plain") for page in ("health", "metrics", "openapi.json", "docs")),
]
