"""Both encoders in half precision on the GPU, beside int8 and float32 on the CPU."""

import shutil
from collections.abc import Iterator

import numpy as np

from gpu_checks.kit import Kit, Result, least_cosine, timed
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.cache import cache_folder


def check(kit: Kit) -> list[Result]:
    texts, photos = (8, 8) if kit.small else (1024, 1024)
    return [*_compare(kit, "text", kit.texts(texts)), *_compare(kit, "photo", kit.photos(photos))]


def _compare(kit: Kit, kind: str, items: list[str]) -> Iterator[Result]:
    def embed(device: str, precision: str, *batches: list[str]) -> list[tuple[np.ndarray, float]]:
        chosen = {"text": {"encoder": kit.text_encoder}, "photos": {"encoder": kit.photo_encoder}}
        encoder = getattr(Encoders(Config(preset="best", device=device, precision=precision, **chosen)), kind)
        outcomes = []
        for batch in (items[:4], *batches):  # the first loads and warms up
            shutil.rmtree(cache_folder() / "listings", ignore_errors=True)
            outcomes.append(timed(lambda batch=batch: np.stack([item.embedding for item in encoder.encode(batch)])))
        return outcomes[1:]

    (gpu, gpu_seconds), (alone, alone_seconds), (backwards, _) = embed(
        kit.device, "auto", items, items[3:4], items[::-1]
    )
    [(int8, int8_seconds)] = embed("cpu", "auto", items)
    [(exact, _)] = embed("cpu", "float32", items[:32])
    to_exact, to_int8 = least_cosine(gpu[:32], exact), least_cosine(gpu, int8)
    comparison = f"least cosine {to_exact:.5f} to float32, {to_int8:.5f} to int8"
    passed = to_exact > 0.999 and to_int8 > 0.98
    yield Result(f"{kind} encoder, {len(items)} items", gpu_seconds, int8_seconds, comparison, passed)
    moved = max(np.abs(alone[0] - gpu[3]).max(), np.abs(backwards[::-1] - gpu).max())
    comparison = f"alone or in reverse order, embeddings move by {moved:g}"
    yield Result(f"{kind} encoder, 1 item", alone_seconds, float("nan"), comparison, moved == 0)
