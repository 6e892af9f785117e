"""Runs encoders in torch: in half precision on CUDA, or in float32 anywhere.

A GPU picks its kernels by a batch's shape, and in half precision they round differently. So every batch is padded to a
shape that depends on the item alone, and an item gets the same bits in any company.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.runtime import Backend, Runtime
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.encoders.text_network import TextNetwork

LENGTH_STEP = 64
TEXTS_A_BATCH = {"cpu": 1, "cuda": 32}
PHOTOS_A_BATCH = {"cpu": 1, "cuda": 64}


def text_backend(spec: EncoderSpec, runtime: Runtime) -> Backend:
    network = _placed(TextNetwork(spec.folder()), runtime)
    rows, padding = TEXTS_A_BATCH[runtime.device], network.model.config.pad_token_id or 0

    def run_batch(windows: list[np.ndarray], length: int) -> list[np.ndarray]:
        ids = np.full((rows, length), padding)
        for row, window in enumerate(windows):
            ids[row, : len(window)] = window
        lengths = np.array([len(window) for window in windows] + [1] * (rows - len(windows)))
        states = _run(network, runtime, len(windows), ids, np.arange(length) < lengths[:, None])
        return [states[row, : len(window)] for row, window in enumerate(windows)]

    def run(windows: Sequence[np.ndarray]) -> list[np.ndarray]:
        by_length = defaultdict(list)
        for position, window in enumerate(windows):
            # Always at least one pad: a batch without any would be given another attention kernel.
            by_length[(len(window) // LENGTH_STEP + 1) * LENGTH_STEP].append(position)
        outputs: dict[int, np.ndarray] = {}
        for length, positions in by_length.items():
            for start in range(0, len(positions), rows):
                batch = positions[start : start + rows]
                outputs.update(zip(batch, run_batch([windows[position] for position in batch], length), strict=True))
        return [outputs[position] for position in range(len(windows))]

    return run


def photo_backend(spec: EncoderSpec, runtime: Runtime) -> Backend:
    network = _placed(PhotoNetwork.of(spec), runtime)
    rows = PHOTOS_A_BATCH[runtime.device]

    def run(photos: Sequence[np.ndarray]) -> list[np.ndarray]:
        outputs: list[np.ndarray] = []
        for start in range(0, len(photos), rows):
            batch = photos[start : start + rows]
            pixels = np.zeros((rows, spec.size, spec.size, 3), np.uint8)
            np.stack(batch, out=pixels[: len(batch)])
            outputs.extend(_run(network, runtime, len(batch), pixels))
        return outputs

    return run


def _placed(network: torch.nn.Module, runtime: Runtime) -> torch.nn.Module:
    torch.set_num_threads(runtime.threads)
    return network.to(runtime.device, getattr(torch, runtime.precision)).eval()


def _run(network: torch.nn.Module, runtime: Runtime, real_rows: int, *inputs: np.ndarray) -> np.ndarray:
    with torch.inference_mode():
        outputs = network(*(torch.from_numpy(array).to(runtime.device) for array in inputs))
        return outputs[:real_rows].float().cpu().numpy()
