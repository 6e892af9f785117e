"""Encodes texts and photos on the workers, ahead of training, and brings the results to this machine's cache."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders, cache
from multimodal_avm.encoders.text import text_digest
from multimodal_avm.errors import InputError, PhotoError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.ops.batch.tasks import in_tasks, work_of
from multimodal_avm.ops.batch.workers import Workers
from multimodal_avm.progress import track
from multimodal_avm.text import masked_texts

log = logging.getLogger(__name__)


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
    shared = workers.share(workers.encoders(replace(own, config=pinned)))
    tasks, waiting, size = in_tasks(work, workers.count), deque[Callable[[], list[cache.Encoding]]](), 0
    for number in track(range(len(tasks)), "Encoding", len(tasks)):
        for rows in tasks[number + len(waiting) : number + 2 * workers.count]:
            waiting.append(workers.submit(_encode, shared, ads.take(rows).reset_index(drop=True)))
        cache.admit(encodings := waiting.popleft()())
        size += sum(len(arrays) for _, _, arrays in encodings)
    if size > cap / 2:
        log.warning("the encodings take %.1f GB; unless MAVM_CACHE_GB is twice that, some are made again", size / 2**30)


def _encode(encoders: Encoders, ads: pd.DataFrame) -> list[cache.Encoding]:
    found = []
    if texts := list(dict.fromkeys(filter(None, masked_texts(ads)))):
        deque(encoders.text.encode(texts), maxlen=0)
        found += encoders.text.cache.export(map(text_digest, texts))
    if paths := list({path: None for listed in ads.get("photos", ()) for path in listed}):
        digests = [photo.digest for photo in encoders.photo.encode(paths) if not isinstance(photo, PhotoError)]
        found += encoders.photo.cache.export(digests)
    return found
