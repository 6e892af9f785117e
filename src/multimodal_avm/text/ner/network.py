"""The encoder and the head as one torch network, and its batches."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn import functional
from transformers import AutoTokenizer

from multimodal_avm.encoders.text import window_cuts
from multimodal_avm.encoders.text_network import TextNetwork
from multimodal_avm.text.ner.examples import Example, Targets
from multimodal_avm.text.ner.head import LENGTH, OFFSETS, REACH, Head, pieces_of, surface_features
from multimodal_avm.text.ner.starters import HEAD_FOLDER, save_head


class TaggingNetwork(torch.nn.Module):
    """Computes what `word_features` and `Head.logits` do, and returns the loss."""

    def __init__(self, folder: Path, head: Head) -> None:
        super().__init__()
        self.folder, self.labels = folder, head.labels
        # Eager attention, as the fused kernels' gradients differ from run to run.
        self.encoder = TextNetwork(folder, attention="eager")
        # The word table is most of the weights, and a market's ads touch little of it.
        self.encoder.model.get_input_embeddings().requires_grad_(False)
        self.head_weights = torch.nn.Parameter(torch.tensor(head.weights))
        self.head_bias = torch.nn.Parameter(torch.tensor(head.bias))

    def logits(
        self, ids: torch.Tensor, mask: torch.Tensor, pooling: torch.Tensor, surface: torch.Tensor
    ) -> torch.Tensor:
        states = LENGTH * functional.normalize((pooling @ self.encoder(ids, mask)).float(), dim=-1, eps=1e-6)
        features = functional.pad(torch.cat([states, surface], dim=-1), (0, 0, REACH, REACH))
        near = [features[:, REACH + offset : REACH + offset + surface.shape[1]] for offset in OFFSETS]
        return (torch.cat(near, dim=-1) @ self.head_weights.flatten(0, 1)).float() + self.head_bias

    def forward(self, targets: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
        losses = functional.binary_cross_entropy_with_logits(
            self.logits(**inputs), targets.nan_to_num(), reduction="none"
        )
        return (losses * ~targets.isnan()).sum() / len(targets)

    def save(self, folder: Path) -> None:
        self.encoder.model.save_pretrained(folder)
        AutoTokenizer.from_pretrained(self.folder).save_pretrained(folder)
        weights, bias = (parameter.detach().cpu().numpy() for parameter in (self.head_weights, self.head_bias))
        save_head(Head(self.labels, weights, bias), folder / HEAD_FOLDER)


class _Window(NamedTuple):
    example: Example
    ids: list[int]
    words: np.ndarray  # the positions of the words that lie wholly inside it
    first: np.ndarray  # for each of those, the range of its pieces in `ids`
    past: np.ndarray


class Windows:
    """The examples, cut into the same overlapping windows as the text pass uses."""

    def __init__(self, examples: Sequence[Example], targets: Targets, tokenizer: Tokenizer, size: int) -> None:
        self._targets = targets
        self._windows = []
        encodings = tokenizer.encode_batch([example.ad.masked.text for example in examples])
        for example, encoding in zip(examples, encodings, strict=True):
            ids = encoding.ids
            first, past = pieces_of(example.ad.tokens, np.array(encoding.offsets[1:-1]).reshape(-1, 2))
            for start, end in window_cuts(len(ids) - 2, size - 3):
                words = np.flatnonzero((first >= start) & (past <= end))
                framed = [ids[0], *ids[1 + start : 1 + end], ids[-1]]
                self._windows.append(_Window(example, framed, words, first[words] - start + 1, past[words] - start + 1))

    def __len__(self) -> int:
        return len(self._windows)

    def batch(self, positions: np.ndarray, _: np.random.Generator | None = None) -> dict[str, torch.Tensor]:
        rows = [self._arrays(self._windows[position]) for position in positions]
        return {name: _padded([row[name] for row in rows], np.nan if name == "targets" else 0) for name in rows[0]}

    def _arrays(self, window: _Window) -> dict[str, np.ndarray]:
        pieces = np.arange(len(window.ids))
        own = (pieces >= window.first[:, None]) & (pieces < window.past[:, None])
        # Each word's pieces, less as many times the mean of all but the two markers.
        inner = (pieces > 0) & (pieces < pieces[-1])
        pooling = own - own.sum(axis=1, keepdims=True) * inner / max(inner.sum(), 1)
        return {
            "ids": np.array(window.ids),
            "mask": np.ones_like(pieces),
            "pooling": pooling.astype(np.float32),
            "surface": surface_features(window.example.ad.tokens)[window.words],
            "targets": self._targets.of(window.example)[window.words],
        }


def _padded(arrays: list[np.ndarray], fill: float) -> torch.Tensor:
    padded = np.full((len(arrays), *np.max([array.shape for array in arrays], axis=0)), fill, arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)
