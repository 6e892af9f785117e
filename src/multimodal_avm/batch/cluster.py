"""A Dask cluster as a run's workers, for scoring and for encoding texts and photos ahead of training."""

import logging
import os
import pickle
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.batch.cache import code_version
from multimodal_avm.batch.workers import Workers, in_tasks, work_of
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders, cache
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.encoders.runtime import Runtime, has_cuda, thread_count
from multimodal_avm.encoders.text import text_digest
from multimodal_avm.errors import InputError, MavmError, PhotoError, needs_extra
from multimodal_avm.ingest import parse_listings
from multimodal_avm.progress import track
from multimodal_avm.text import masked_texts

with needs_extra("cluster"):
    import dask
    import distributed
    from distributed.comm import CommClosedError


Encoded = tuple[dict[str, cache.Entry], dict[str, cache.Entry]]
"""Texts and photos, by digest."""

log = logging.getLogger(__name__)


LOCAL = "local"
CONNECT_SECONDS, NO_WORKER_SECONDS = 10, 600
KEPT_A_WORKER = 2  # a model and its canary

_kept: OrderedDict[str, Any] = OrderedDict()
_keeping = threading.Lock()


def encode_with(workers: Workers, listings: pd.DataFrame, config: Config) -> None:
    wanted = [*schema.PROSE * (config.model.text != "off"), *["photos"] * (config.model.photos != "off")]
    ads = parse_listings(listings, config).filter([name for name in wanted if name not in config.model.drop])
    work = work_of(ads)
    if not (work > 1).any():
        return
    if not (cap := cache.cap_in_bytes()):
        raise InputError("--cluster hands its encodings to training through the cache, which MAVM_CACHE_GB=0 turns off")
    # Training finds only what was made on its own kind of device.
    own = Encoders(config)
    pinned = config.model_copy(update={"device": own.runtime.device, "preset": own.preset})
    shared = workers.share(workers.encoders(Encoders(pinned)))
    tasks, waiting, size = in_tasks(work, workers.count), deque[Callable[[], Encoded]](), 0
    for number in track(range(len(tasks)), "Encoding", len(tasks)):
        for rows in tasks[number + len(waiting) : number + 2 * workers.count]:
            waiting.append(workers.submit(_encode, shared, ads.take(rows).reset_index(drop=True)))
        texts, photos = waiting.popleft()()
        if texts:
            own.text.cache.put(texts)
        if photos:
            own.photo.cache.put(photos)
        size += sum(array.nbytes for entry in (*texts.values(), *photos.values()) for array in entry.values())
    if size > cap / 2:
        log.warning("the encodings take %.1f GB; unless MAVM_CACHE_GB is twice that, some are made again", size / 2**30)


def _encode(encoders: Encoders, ads: pd.DataFrame) -> Encoded:
    texts = list(dict.fromkeys(filter(None, masked_texts(ads))))
    paths = list({path: None for listed in ads.get("photos", ()) for path in listed})
    read = map(asdict, encoders.text.encode(texts) if texts else ())
    seen = [asdict(p) for p in (encoders.photo.encode(paths) if paths else ()) if not isinstance(p, PhotoError)]
    return dict(zip(map(text_digest, texts), read, strict=True)), {entry.pop("digest"): entry for entry in seen}


def encode_on(address: str, listings: pd.DataFrame, config: Config) -> None:
    """Has the cluster encode the ads' texts and photos, into this machine's cache, for training to find."""
    with connected(address, config) as workers:
        encode_with(workers, listings, config)


@dataclass
class _Shared:
    name: str
    content: distributed.Future


class Cluster(Workers):
    windows_ahead = 2

    def __init__(self, client: distributed.Client, is_local: bool) -> None:
        self.client, self._is_local = client, is_local

    @property
    def count(self) -> int:  # type: ignore[override]
        return max(sum(self.client.nthreads().values()), 1)

    def encoders(self, like: Encoders) -> Encoders:
        """Unloaded, and held to one kind of device, so that a value is the same whichever worker gives it."""
        config = like.config
        device = self.submit(_device, config)() if like.text_spec or like.photo_spec else config.device
        # A task has one of its worker's threads. One that feeds a GPU decodes photos in many.
        threads = config.threads if device == "cuda" else 1
        # `forget` could not reach another machine's cache.
        like = like if self._is_local else like.unrecorded()
        return replace(like, config=config.model_copy(update={"device": device, "threads": threads}))

    def share(self, thing: Any) -> _Shared:
        # As a task, not scattered: the scheduler can then make it again when the worker that holds it dies.
        content = pickle.dumps(thing)
        return _Shared(digest_of(content), self.client.submit(bytes, content, pure=False))

    def submit[R](self, task: Callable[..., R], *arguments: Any) -> Callable[[], R]:
        shared, *rest = arguments
        sent: tuple[Any, ...]
        if isinstance(shared, _Shared):
            sent = shared.name, shared.content, pickle.dumps((task, rest))
        else:
            sent = None, None, pickle.dumps((task, arguments))
        future = self.client.submit(_do, code_version(), *sent, pure=False)
        return lambda: self._result(future)

    def _result(self, future: distributed.Future) -> Any:
        staffed_at = time.monotonic()
        try:
            while not future.done():
                with suppress(TimeoutError):
                    return future.result(timeout=10)
                staffed_at = time.monotonic() if self.client.nthreads() else staffed_at
                if time.monotonic() - staffed_at > NO_WORKER_SECONDS:
                    raise MavmError(f"the cluster has had no worker for {NO_WORKER_SECONDS} s")
            return future.result()
        except distributed.KilledWorker as error:
            raise MavmError("workers keep dying on the same ads; they may lack memory") from error
        except (CancelledError, CommClosedError) as error:
            raise MavmError("the cluster's scheduler is gone; run again, and what is done will be kept") from error


@contextmanager
def connected(address: str, config: Config) -> Iterator[Cluster]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "4GB"}))
        target = stack.enter_context(_local_cluster(config)) if address == LOCAL else address
        try:
            client = stack.enter_context(distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster {address}: no Dask scheduler answers there; give its address, or `local`"
            ) from error
        log.info("the cluster has %d workers", len(client.nthreads()))
        yield Cluster(client, address == LOCAL)


def _local_cluster(config: Config) -> distributed.SpecCluster:
    """A worker for each GPU, or else for each core. Every port is on loopback, and nothing is spilled to disk."""
    gpus = _gpus(config)
    places = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}] * thread_count(config)
    private = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = private | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    workers = {n: {"cls": distributed.Nanny, "options": options | {"env": env}} for n, env in enumerate(places)}
    scheduler = {"cls": distributed.Scheduler, "options": private | {"port": 0}}
    return distributed.SpecCluster(workers, scheduler, silence_logs=logging.ERROR)


def _gpus(config: Config) -> list[str]:
    if config.device == "cpu" or not has_cuda():
        return []
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else list(map(str, range(64))))[: torch.cuda.device_count()]


def _device(config: Config) -> str:
    return Runtime.of(config).device


def _do(version: str, name: str | None, shared: bytes | None, call: bytes) -> Any:
    """On a worker. Nothing is unpacked before the code is known to be the same."""
    if version != code_version():
        raise MavmError(f"a worker has other code ({code_version()}) than this machine ({version}); install the same")
    task, arguments = pickle.loads(call)
    return task(_keep(name, shared), *arguments) if name and shared else task(*arguments)


def _keep(name: str, content: bytes) -> Any:
    """Once for all of a worker's threads and tasks, so that it loads each encoder once."""
    with _keeping:
        if name not in _kept:
            _kept[name] = pickle.loads(content)
        _kept.move_to_end(name)
        if len(_kept) > KEPT_A_WORKER:
            _kept.popitem(last=False)
        return _kept[name]
