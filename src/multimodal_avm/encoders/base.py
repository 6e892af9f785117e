"""What the text and photo encoders share: a cache, and a backend that is loaded on first use."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from multimodal_avm.encoders.cache import Cache, Entry
from multimodal_avm.encoders.runtime import Backend, Runtime
from multimodal_avm.encoders.spec import RECIPES, EncoderSpec, Kind, prepared

GRAPH, WORDS = "int8.onnx", "words.npy"

CacheUse = Literal["keep", "read", "ignore"]


class Encoder:
    kind: ClassVar[Kind]

    def __init__(self, spec: EncoderSpec, runtime: Runtime, cache_use: CacheUse = "keep") -> None:
        self.spec, self.runtime, self.cache_use = spec, runtime, cache_use
        self.cache = Cache(f"{RECIPES[self.kind]}-{spec.key}-{runtime.device}-{runtime.precision}")

    @cached_property
    def backend(self) -> Backend:
        return _load_backend(self.kind, self.spec, self.runtime)

    def load(self) -> None:
        """Download, prepare and load now, rather than on first use."""
        _ = self.backend

    def _read_cache(self, digests: Iterable[str]) -> dict[str, Entry]:
        return {} if self.cache_use == "ignore" else self.cache.get(digests)

    def _write_cache(self, entries: Mapping[str, Entry]) -> None:
        if self.cache_use == "keep":
            self.cache.put(entries)


@lru_cache(4)
def _load_backend(kind: Kind, spec: EncoderSpec, runtime: Runtime) -> Backend:
    """The latest few stay loaded, so that models with the same encoders share them."""
    if runtime.precision == "int8":
        return _onnx_backend(kind, spec, runtime.threads)
    from multimodal_avm.encoders.torch_backend import photo_backend, text_backend

    return (text_backend if kind == "text" else photo_backend)(spec, runtime)


def _onnx_backend(kind: Kind, spec: EncoderSpec, threads: int) -> Backend:
    """Runs the int8 export on the CPU, without importing torch.

    Dynamic int8 takes its scale from the whole input, so in a batch an ad's neighbours would move its embedding. Each
    item therefore gets a call of its own, on one thread, and the cores work on different items. Nothing is padded.
    """
    import onnxruntime

    def export(target: Path) -> None:
        from multimodal_avm.encoders.export import export_photo, export_text

        if kind == "text":
            export_text(spec, target / GRAPH, target / WORDS)
        else:
            export_photo(spec, target / GRAPH)

    folder = prepared(spec, kind, "int8", export)
    words = np.load(folder / WORDS, mmap_mode="r") if kind == "text" else None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def run_one(item: np.ndarray) -> np.ndarray:
        inputs = item if words is None else words[item].astype(np.float32)
        return session.run(None, {"input": inputs[None]})[0][0]

    def run(items: Sequence[np.ndarray]) -> list[np.ndarray]:
        # Longest first, so that no core is left with a long item after the others have finished.
        order = sorted(range(len(items)), key=lambda position: -len(items[position]))
        with ThreadPoolExecutor(threads) as pool:
            outputs = dict(zip(order, pool.map(run_one, (items[position] for position in order)), strict=True))
        return [outputs[position] for position in range(len(items))]

    return run
