"""Rewrites a network's linear layers so that int8 loses little, without changing what they compute.

ONNX Runtime gives a whole activation one int8 scale. A few channels of a transformer are always large, and a few tokens
are huge inside its MLPs; both would leave the rest only a handful of levels.
"""

import torch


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
