"""Exports an encoder to ONNX with int8 weights. It runs once an encoder, and is the only CPU step that needs torch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.pixels import encoder_input
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.encoders.text_network import TextNetwork


class BalancedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear, peaks: torch.Tensor) -> None:
        super().__init__()
        self.narrows = linear.in_features > linear.out_features
        # Large channels are shrunk and their weights grown, half way each (SmoothQuant).
        scales = torch.ones_like(peaks) if self.narrows else (peaks / peaks.median()).clamp(min=1).sqrt()
        self.register_buffer("shrink", 1 / scales)
        self.register_buffer("weight", (linear.weight.detach() * scales).T.contiguous())
        self.register_buffer("bias", torch.zeros(linear.out_features) if linear.bias is None else linear.bias.detach())

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not self.narrows:
            return (inputs * self.shrink) @ self.weight + self.bias
        # After the MLP's activation, each token gets its own scale. Those values are never far below zero.
        token_peaks = inputs.amax(-1, keepdim=True).clamp(min=0.5)
        return (inputs * (1 / token_peaks)) @ self.weight * token_peaks + self.bias


def balance(network: torch.nn.Module, samples: torch.Tensor) -> None:
    """Replace the linear layers that see sequences. The large channels are the same for any input, so noise will do."""
    peaks: dict[torch.nn.Module, torch.Tensor] = {}

    def watch(linear: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if inputs[0].dim() == 3:
            peaks[linear] = inputs[0].abs().amax((0, 1))

    hooks = [m.register_forward_pre_hook(watch) for m in network.modules() if type(m) is torch.nn.Linear]
    with torch.no_grad():
        network(samples)
    for hook in hooks:
        hook.remove()
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if child in peaks:
                setattr(parent, name, BalancedLinear(child, peaks[child]))


class TextLayers(torch.nn.Module):
    """Word vectors to token states: a text encoder without its word table, which is most of its size."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        return self.model(inputs_embeds=words).last_hidden_state


def export_text(spec: EncoderSpec, target: Path, word_table: Path) -> None:
    network = TextNetwork(spec.folder(), attention="eager")
    words = network.model.get_input_embeddings().weight.detach()
    np.save(word_table, words.half().numpy())
    samples = words[np.random.default_rng(0).integers(len(words), size=(4, 48))]
    _export(TextLayers(network.model), samples, target, {"input": {1: "tokens"}, "output": {1: "tokens"}})


def export_photo(spec: EncoderSpec, target: Path) -> None:
    network = PhotoNetwork.of(spec, attention="eager")
    noise = np.random.default_rng(0).integers(256, size=(4, 12, 12, 3), dtype=np.uint8)
    blots = np.stack([np.array(encoder_input(Image.fromarray(pixels), spec.size)) for pixels in noise])
    _export(network, torch.from_numpy(blots), target, None)


def _export(network: torch.nn.Module, samples: torch.Tensor, target: Path, dynamic_axes: dict | None) -> None:
    balance(network.eval(), samples)
    exact = target.with_name("float.onnx")
    logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
    try:
        with warnings.catch_warnings(action="ignore"):
            names = {"input_names": ["input"], "output_names": ["output"]}
            torch.onnx.export(
                network, (samples[:1],), exact, dynamic_axes=dynamic_axes, dynamo=False, opset_version=20, **names
            )
            # Without VNNI, full-range weights overflow the 16-bit sums; with it, they gain next to nothing.
            quantize_dynamic(
                exact, target, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
            )
    finally:
        logging.disable(logging.NOTSET)
    exact.unlink()
