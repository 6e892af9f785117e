"""Where encoders run (the device, the precision and the threads), and how work is done ahead of its caller."""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Literal

import joblib
import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError

# Token ids to token states, or pixels to embeddings, item by item.
Backend = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


@dataclass(frozen=True)
class Runtime:
    device: Literal["cpu", "cuda"]
    precision: Literal["int8", "float16", "float32"]
    threads: int

    @classmethod
    def of(cls, config: Config) -> "Runtime":
        on_gpu = config.device != "cpu" and has_cuda()
        if config.device == "cuda" and not on_gpu:
            raise InputError("`device` is cuda, but torch finds no CUDA device")
        reduced: Literal["int8", "float16"] = "float16" if on_gpu else "int8"
        precision = reduced if config.precision == "auto" else config.precision
        return cls("cuda" if on_gpu else "cpu", precision, thread_count(config))

    @property
    def chunk(self) -> int:
        """How many items to take at a time: enough to keep the device busy, and few enough to show progress."""
        return 256 if self.device == "cuda" else 16 * self.threads


def thread_count(config: Config) -> int:
    return config.threads or joblib.cpu_count()


@cache
def has_cuda() -> bool:
    try:
        # Asking the driver first spares machines without one the seconds that importing torch takes.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return bool(torch.cuda.is_available())


def run_ahead[T](items: Iterator[T], runtime: Runtime) -> Iterator[T]:
    """Start on the first item now, in a thread, and stay one ahead of the caller."""
    # Torch stays in the caller's thread, which has the choice of GPU; nor can it load two networks at once.
    if runtime.threads == 1 or runtime.precision != "int8":
        return items
    pool = ThreadPoolExecutor(1)

    def rest(coming: Future[list[T]]) -> Iterator[T]:
        with pool:
            while ready := coming.result():
                coming = pool.submit(list, islice(items, 1))
                yield ready[0]

    return rest(pool.submit(list, islice(items, 1)))


def map_ahead[T, R](work: Callable[[T], R], items: Iterable[T], threads: int, ahead: int) -> Iterator[R]:
    """Like `map`, in threads, with at most `ahead` results waiting, so that memory stays flat."""
    waiting: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
