"""Exports an encoder to ONNX with int8 weights. It runs once an encoder, and is the only CPU step that needs torch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from multimodal_avm.encoders.balance import balance
from multimodal_avm.encoders.photo import encoder_input
from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.prepared import GRAPH, WORDS
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.encoders.text_network import TextLayers, TextNetwork


def export_text(spec: EncoderSpec, target: Path) -> None:
    network = TextNetwork(spec.folder(), attention="eager")
    words = network.model.get_input_embeddings().weight.detach()
    np.save(target / WORDS, words.half().numpy())
    samples = words[np.random.default_rng(0).integers(len(words), size=(4, 48))]
    _export(TextLayers(network), samples, target, {"input": {1: "tokens"}, "output": {1: "tokens"}})


def export_photo(spec: EncoderSpec, target: Path) -> None:
    network = PhotoNetwork.of(spec, attention="eager")
    noise = np.random.default_rng(0).integers(256, size=(4, 12, 12, 3), dtype=np.uint8)
    blots = np.stack([np.array(encoder_input(Image.fromarray(pixels), spec.size)) for pixels in noise])
    _export(network, torch.from_numpy(blots), target, None)


def _export(network: torch.nn.Module, samples: torch.Tensor, target: Path, dynamic_axes: dict | None) -> None:
    balance(network.eval(), samples)
    exact = target / "float.onnx"
    logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
    try:
        with warnings.catch_warnings(action="ignore"):
            names = {"input_names": ["input"], "output_names": ["output"]}
            torch.onnx.export(
                network, (samples[:1],), exact, dynamic_axes=dynamic_axes, dynamo=False, opset_version=20, **names
            )
            # Without VNNI, full-range weights overflow the 16-bit sums; with it, they gain next to nothing.
            quantize_dynamic(
                exact, target / GRAPH, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
            )
    finally:
        logging.disable(logging.NOTSET)
    exact.unlink()
