"""Exports an encoder to ONNX with int8 weights. It runs once an encoder, and is the only CPU step that needs torch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.prepared import GRAPH, WORDS
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.encoders.text_network import TextLayers, TextNetwork


def export_text(spec: EncoderSpec, target: Path) -> None:
    network = TextNetwork(spec.folder(), attention="eager")
    words = network.model.get_input_embeddings().weight.detach()
    np.save(target / WORDS, words.half().numpy())
    _export(TextLayers(network), words[None, :16], target, {"input": {1: "tokens"}, "output": {1: "tokens"}})


def export_photo(spec: EncoderSpec, target: Path) -> None:
    network = PhotoNetwork(spec.folder(), spec.size, attention="eager")
    _export(network, torch.zeros(1, spec.size, spec.size, 3, dtype=torch.uint8), target, None)


def _export(network: torch.nn.Module, example: torch.Tensor, target: Path, dynamic_axes: dict | None) -> None:
    exact = target / "float.onnx"
    logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
    try:
        with warnings.catch_warnings(action="ignore"):
            names = {"input_names": ["input"], "output_names": ["output"]}
            torch.onnx.export(
                network.eval(), (example,), exact, dynamic_axes=dynamic_axes, dynamo=False, opset_version=20, **names
            )
            # Without VNNI, full-range weights overflow the 16-bit sums; with it, they gain next to nothing.
            quantize_dynamic(
                exact, target / GRAPH, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
            )
    finally:
        logging.disable(logging.NOTSET)
    exact.unlink()
