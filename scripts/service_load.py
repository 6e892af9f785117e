"""Time `mavm serve` on one ad, and then hold it at twice its capacity.

    python scripts/service_load.py MODEL ADS.csv [--seconds 600]

With `--seconds 0` it only times. Each request is another ad of the file, and the service has no cache.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

TIMED, WARM_UP = 200, 10
QUEUE = 64  # the service's default
CAPACITY_SECONDS = 5
MAX_CONNECTIONS = 900

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def requests_of(ads: pd.DataFrame) -> Iterator[bytes]:
    """Ready for the wire, as a general client would cost more than the service does."""
    bodies = [json.dumps(ad.dropna().to_dict()).encode() for _, ad in ads.iterrows()]
    head = b"POST /value HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return cycle([head % len(body) + body for body in bodies])


async def ask(connection: Connection, request: bytes) -> int:
    reader, writer = connection
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
    return int(head.split()[1])


async def time_one_by_one(name: str, requests: Iterator[bytes], port: int, server: psutil.Process) -> None:
    connection, seconds = await asyncio.open_connection("127.0.0.1", port), []
    for number in range(WARM_UP + TIMED):
        if number == WARM_UP:
            spent = sum(server.cpu_times()[:2])
        start = time.perf_counter()
        assert await ask(connection, next(requests)) == 200
        seconds.append(time.perf_counter() - start)
    median, tail = 1000 * np.quantile(seconds[WARM_UP:], [0.5, 0.95])
    cpu = 1000 * (sum(server.cpu_times()[:2]) - spent) / TIMED
    print(f"{name}: median {median:.1f} ms, 95th percentile {tail:.1f} ms, mean CPU {cpu:.1f} ms")


async def capacity(requests: Iterator[bytes], port: int) -> float:
    """Answers a second, with the queue always full."""

    async def caller() -> int:
        connection, answered = await asyncio.open_connection("127.0.0.1", port), 0
        while time.perf_counter() < start + CAPACITY_SECONDS:
            answered += await ask(connection, next(requests)) == 200
        return answered

    start = time.perf_counter()
    return sum(await asyncio.gather(*(caller() for _ in range(QUEUE)))) / (time.perf_counter() - start)


async def soak(requests: Iterator[bytes], port: int, server: psutil.Process, rate: float, seconds: float) -> bool:
    """Requests leave on the clock, whether or not earlier ones are answered."""
    outcomes, idle, calls, memory = Counter[object](), [], set(), []

    async def call() -> None:
        while idle and idle[-1][0].at_eof():  # the service closes idle connections
            idle.pop()[1].close()
        try:
            connection = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
            outcomes[await ask(connection, next(requests))] += 1
            idle.append(connection)
        except (OSError, EOFError) as error:
            outcomes[type(error).__name__] += 1

    start, sent = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        while sent < elapsed * rate and len(calls) < MAX_CONNECTIONS:
            calls.add(task := asyncio.create_task(call()))
            task.add_done_callback(calls.discard)
            sent += 1
        if elapsed >= len(memory) * seconds / 10:
            memory.append(server.memory_info().rss / 2**20)
        await asyncio.sleep(0.002)
    await asyncio.gather(*calls)
    memory.append(server.memory_info().rss / 2**20)
    print(f"{seconds:g} s at {sent / seconds:,.0f} requests a second: {dict(outcomes)}")
    print("memory at each tenth, MB:", ", ".join(f"{size:.0f}" for size in memory))
    return set(outcomes) <= {200, 503}


async def measure(ads: pd.DataFrame, port: int, server: psutil.Process, seconds: float) -> bool:
    prose = ads.columns.intersection(["title", "description"])
    await time_one_by_one("a plain ad", requests_of(ads.drop(columns=prose)), port, server)
    requests = requests_of(ads)
    if len(prose):
        await time_one_by_one("an ad with text", requests, port, server)
    if not seconds:
        return True
    print(f"capacity: {(rate := await capacity(requests, port)):,.0f} requests a second")
    return await soak(requests, port, server, 2 * rate, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("ads", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    ads = pd.read_csv(options.ads, dtype={"listing_id": str}, nrows=2000).drop(columns="photos", errors="ignore")
    command = [sys.executable, "-m", "multimodal_avm", "serve", options.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = []
            for line in server.stderr:
                said.append(line)
                if line.startswith("listening"):
                    break
            else:
                sys.exit("".join(said))
            port = int(line.rpartition(":")[2])
            survived = asyncio.run(measure(ads, port, psutil.Process(server.pid), options.seconds))
        finally:
            server.terminate()
        print(server.stderr.read(), end="")
    sys.exit(not survived)


if __name__ == "__main__":
    main()
