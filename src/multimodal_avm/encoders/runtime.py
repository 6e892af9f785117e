"""Where encoders run (the device, the precision and the threads), and what all encoders share."""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import import_module
from itertools import islice
from typing import ClassVar, Literal, TypeVar

import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.encoders.cache import Cache, Entry
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

# Token ids to token states, or pixels to embeddings, item by item.
Backend = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


CacheUse = Literal["keep", "read", "ignore"]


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


@lru_cache(4)
def load_backend(kind: Literal["text", "photo"], spec: EncoderSpec, runtime: Runtime) -> Backend:
    """The latest few stay loaded, so that models with the same encoders share them."""
    engine = "onnx" if runtime.precision == "int8" else "torch"
    return getattr(import_module(f"multimodal_avm.encoders.{engine}_backend"), f"{kind}_backend")(spec, runtime)


def thread_count(config: Config) -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return config.threads or available or 1


@cache
def has_cuda() -> bool:
    try:
        # Asking the driver first spares machines without one the seconds that importing torch takes.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return bool(torch.cuda.is_available())


def run_ahead(items: Iterator[T], runtime: Runtime) -> Iterator[T]:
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


def map_ahead(work: Callable[[T], R], items: Iterable[T], threads: int, ahead: int) -> Iterator[R]:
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


class Encoder:
    kind: ClassVar[Literal["text", "photo"]]
    recipe: ClassVar[str]

    def __init__(self, spec: EncoderSpec, runtime: Runtime, cache_use: CacheUse = "keep") -> None:
        self.spec, self.runtime, self.cache_use = spec, runtime, cache_use
        self.cache = Cache(f"{self.recipe}-{spec.key}-{runtime.device}-{runtime.precision}")

    @cached_property
    def backend(self) -> Backend:
        return load_backend(self.kind, self.spec, self.runtime)

    def load(self) -> None:
        """Download, prepare and load now, rather than on first use."""
        _ = self.backend

    def _recall(self, digests: Iterable[str]) -> dict[str, Entry]:
        return {} if self.cache_use == "ignore" else self.cache.get(digests)

    def _keep(self, entries: Mapping[str, Entry]) -> None:
        if entries and self.cache_use == "keep":
            self.cache.put(entries)
