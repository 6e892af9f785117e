"""A text encoder as a torch module. Imported only to export one, or to run it in torch."""

from pathlib import Path

import torch
from transformers import AutoModel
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
