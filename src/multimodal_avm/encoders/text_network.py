"""A text encoder as a torch module. Imported only to export one, or to run it in torch."""

from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging as transformers_logging


class TextNetwork(torch.nn.Module):
    """Token ids to token states."""

    def __init__(self, folder: Path, attention: str = "sdpa") -> None:
        super().__init__()
        transformers_logging.set_verbosity_error()
        transformers_logging.disable_progress_bar()
        self.model = AutoModel.from_pretrained(folder, attn_implementation=attention, dtype=torch.float32)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


class TextLayers(torch.nn.Module):
    """Word vectors to token states: a `TextNetwork` without its word table, which is most of its size."""

    def __init__(self, network: TextNetwork) -> None:
        super().__init__()
        self.model = network.model

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        return self.model(inputs_embeds=words).last_hidden_state


def write_tokenizer(folder: Path, target: Path) -> None:
    AutoTokenizer.from_pretrained(folder).backend_tokenizer.save(str(target))
