"""Encodes texts and photos on the workers, ahead of training, and brings the results to this machine's cache."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import asdict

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

Encoded = tuple[dict[str, cache.Entry], dict[str, cache.Entry]]
"""Texts and photos, by digest."""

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
