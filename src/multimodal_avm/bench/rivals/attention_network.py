"""Early fusion: each group of fields and each embedding becomes a token, and the tokens attend to each other."""

import torch
from torch import nn

HEADS = 4


class CrossModal(nn.Module):
    def __init__(self, sizes: list[int], embeddings: int, width: int, dropout: float) -> None:
        """`sizes` are the inputs of each token. The last `embeddings` of them are embeddings, which ads can lack."""
        super().__init__()
        self.sizes, self.fields = sizes, len(sizes) - embeddings
        self.readers = nn.ModuleList(
            nn.Sequential(nn.Linear(size, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
            if token < self.fields
            # Thousands of inputs would learn a few hundred homes by heart.
            else nn.Sequential(nn.Dropout(0.5), nn.Linear(size, width))
            for token, size in enumerate(sizes)
        )
        self.query = nn.Parameter(torch.zeros(1, 1, width))
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, 4 * width), nn.GELU(), self.dropout, nn.Linear(4 * width, 1))
        self.straight = nn.Linear(width, 1)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each home's value, and the attention that each of its tokens gets."""
        parts = inputs.split(self.sizes, dim=1)
        absent = torch.stack([(part == 0).all(dim=1) for part in parts], dim=1)
        absent[:, : self.fields] = False
        tokens = torch.stack([reader(part) for reader, part in zip(self.readers, parts, strict=True)], dim=1)
        # The query is a token that every home has, so that one with nothing else still attends to something.
        tokens = torch.cat([self.query.expand(len(inputs), -1, -1), tokens], dim=1)
        absent = nn.functional.pad(absent, (1, 0))
        normed = self.norm(tokens)
        mixed, weights = self.attention(normed, normed, normed, key_padding_mask=absent)
        present = (~absent)[..., None] / (len(self.sizes) + 1) ** 0.5
        own, heard = (tokens * present).sum(dim=1), (mixed * present).sum(dim=1)
        values = self.straight(own) + self.head(torch.cat([own, heard], dim=1))
        return values[:, 0], weights.mean(dim=1)[:, 1:]
