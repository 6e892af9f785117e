"""Grad-CAM: where in a photo an encoder found what a head, or the value model, responds to.

One layer's map is noisy, most of all in a ViT. So the maps of several late layers are summed, for the photo and for its
mirror image, and each layer's activations count from those of a blank picture.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from captum.attr import LayerGradCam
from torch.nn import functional

from multimodal_avm.encoders.photo import PhotoEncoder
from multimodal_avm.encoders.photo_network import PhotoNetwork

Outputs = dict[torch.nn.Module, torch.Tensor]


class GradCam:
    def __init__(self, encoder: PhotoEncoder) -> None:
        torch.set_num_threads(encoder.runtime.threads)
        self.device, self.side = encoder.runtime.device, encoder.spec.size
        self.network = PhotoNetwork.of(encoder.spec).to(self.device).eval().requires_grad_(False)
        blank = torch.full((1, self.side, self.side, 3), 128, device=self.device)
        outputs = self._outputs(blank, self.network.modules())
        self._blank = {layer: _as_grid(outputs[layer]) for layer in _late_layers(self.network, outputs)}

    def maps(self, pixels: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """For each direction of the unit embedding, how far each pixel pushes the photo that way.

        `pixels` is the encoder's input. The maps, (directions, side, side), are relative: each has a mean near zero.
        """
        photo = torch.tensor(pixels, device=self.device)
        pair = torch.stack([photo, photo.flip(1)])
        grids = tuple(
            _as_grid(output) - self._blank[layer] for layer, output in self._outputs(pair, self._blank).items()
        )
        tap = torch.nn.Identity()

        def score(*arguments: torch.Tensor) -> torch.Tensor:
            # Captum reads one layer, so all of ours pass through one tap, and lend the network their gradients.
            *inputs, direction = arguments
            tapped = dict(zip(self._blank, tap(tuple(inputs)), strict=True))
            with _hooked(
                self._blank, lambda layer, output: output + _like(tapped[layer] - tapped[layer].detach(), output)
            ):
                return functional.normalize(self.network(pair)) @ direction

        heats = []
        for direction in torch.tensor(directions, dtype=torch.float32, device=self.device):
            inputs = tuple(grid.clone().requires_grad_() for grid in grids)
            layers = LayerGradCam(score, tap).attribute(inputs, additional_forward_args=(direction,))
            both = sum(functional.interpolate(_standard(heat.detach()), self.side, mode="bicubic") for heat in layers)
            heats.append((both[0, 0] + both[1, 0].flip(1)).cpu().numpy() / (2 * len(layers)))  # type: ignore[index]
        return np.stack(heats)

    def _outputs(self, pixels: torch.Tensor, layers: Iterable[torch.nn.Module]) -> Outputs:
        """In the order that they are computed."""
        outputs: Outputs = {}

        def keep(layer: torch.nn.Module, output: torch.Tensor) -> None:
            if isinstance(output, torch.Tensor):
                outputs[layer] = output

        with _hooked(layers, keep), torch.no_grad():
            self.network(pixels)
        return outputs


@contextmanager
def _hooked(layers: Iterable[torch.nn.Module], on_output: Callable) -> Iterator[None]:
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda module, _, output: on_output(module, output)))
        yield


def _late_layers(network: torch.nn.Module, outputs: Outputs) -> list[torch.nn.Module]:
    """Of a ViT, what each attention in its second half reads. Of a convolutional network, its last two stages.

    A ViT that pools by its class token has no gradient at its last patches, so its last layer alone would show nothing.
    """
    names = {module: name for name, module in network.named_modules()}
    norms = [
        layer
        for layer, output in outputs.items()
        if isinstance(layer, torch.nn.LayerNorm) and output.dim() == 3 and output.shape[1] >= 4
        if not names[layer].endswith(("2", "after"))
    ]
    if norms:
        return norms[len(norms) // 2 :]
    last_of_size = {_as_grid(output).shape[-1]: layer for layer, output in outputs.items() if output.dim() == 4}
    return [layer for size, layer in last_of_size.items() if size > 1][-2:]


def _as_grid(output: torch.Tensor) -> torch.Tensor:
    """A view as (photos, channels, rows, columns), without the class and register tokens that come first."""
    if output.dim() == 3:
        side = math.isqrt(output.shape[1])
        output = output[:, -side * side :].unflatten(1, (side, side))
    elif output.shape[2] == output.shape[3]:
        return output
    return output.permute(0, 3, 1, 2)


def _like(grid: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    whole = torch.zeros_like(output)
    _as_grid(whole).copy_(grid)
    return whole


def _standard(heat: torch.Tensor) -> torch.Tensor:
    return (heat - heat.mean((2, 3), keepdim=True)) / heat.std((2, 3), keepdim=True).clamp(min=1e-12)
