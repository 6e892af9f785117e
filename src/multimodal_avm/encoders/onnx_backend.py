"""Runs int8 encoders on the CPU, without importing torch.

Dynamic int8 takes its scale from the whole input, so in a batch an ad's neighbours would move its embedding. Each item
therefore gets a call of its own, on one thread, and the cores work on different items. Nothing is padded.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from multimodal_avm.encoders.runtime import Backend, Runtime
from multimodal_avm.encoders.spec import GRAPH, WORDS, EncoderSpec, photo_graph, text_graph


def text_backend(spec: EncoderSpec, runtime: Runtime) -> Backend:
    folder = text_graph(spec)
    words = np.load(folder / WORDS, mmap_mode="r")
    return _one_at_a_time(folder, lambda ids: words[ids].astype(np.float32), runtime.threads)


def photo_backend(spec: EncoderSpec, runtime: Runtime) -> Backend:
    return _one_at_a_time(photo_graph(spec), lambda pixels: pixels, runtime.threads)


def _one_at_a_time(folder: Path, as_input: Callable[[np.ndarray], np.ndarray], threads: int) -> Backend:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def run_one(item: np.ndarray) -> np.ndarray:
        return session.run(None, {"input": as_input(item)[None]})[0][0]

    def run(items: Sequence[np.ndarray]) -> list[np.ndarray]:
        # Longest first, so that no core is left with a long item after the others have finished.
        order = sorted(range(len(items)), key=lambda position: -len(items[position]))
        with ThreadPoolExecutor(threads) as pool:
            outputs = dict(zip(order, pool.map(run_one, (items[position] for position in order)), strict=True))
        return [outputs[position] for position in range(len(items))]

    return run
