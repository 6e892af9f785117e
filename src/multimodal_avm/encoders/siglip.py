"""Fits SigLIP, which was trained at 224 pixels, to another size."""

import torch

# Places in the 14 by 14 table where SigLIP keeps notes on the whole picture, whatever the patch there shows. Attention
# rests on 139, and on a second such token that only arises at full size, so 139 is listed twice.
REGISTERS = [41, 55, 139, 139, 153, 167]


def stretch_positions(model: torch.nn.Module, side: int) -> None:
    """Interpolate the position table once, rather than on every photo."""
    embeddings = _owner(model).embeddings
    table = embeddings.position_embedding.weight.detach()
    old, new = round(len(table) ** 0.5), side // embeddings.patch_size
    grid = table.T.reshape(1, -1, old, old)
    grid = torch.nn.functional.interpolate(grid, size=(new, new), mode="bicubic", align_corners=False)
    embeddings.position_embedding = torch.nn.Embedding.from_pretrained(grid.flatten(2)[0].T.contiguous(), freeze=False)
    embeddings.position_ids = torch.arange(new * new)[None]
    model.config.image_size = side


def crop_positions(model: torch.nn.Module, side: int) -> None:
    """Give the patches the middle of the table, and the registers tokens of their own.

    A table stretched to under 160 pixels loses its registers, and with them a third of the rooms.
    """
    owner = _owner(model)
    owner.embeddings = _CroppedEmbeddings(owner.embeddings, side)


class _CroppedEmbeddings(torch.nn.Module):
    def __init__(self, embeddings: torch.nn.Module, side: int) -> None:
        super().__init__()
        # Under their own names, so that a fine-tuned network is saved as a plain SigLIP.
        self.patch_embedding, self.position_embedding = embeddings.patch_embedding, embeddings.position_embedding
        old, new = round(len(self.position_embedding.weight) ** 0.5), side // embeddings.patch_size
        middle = torch.arange(new) + (old - new) // 2
        self.places = (middle[:, None] * old + middle).flatten().tolist()

    def forward(self, pixel_values: torch.Tensor, **_: bool) -> torch.Tensor:
        patches, table = self.patch_embedding(pixel_values).flatten(2).transpose(1, 2), self.position_embedding.weight
        return torch.cat([patches.mean(1, keepdim=True) + table[REGISTERS], patches + table[self.places]], 1)


def _owner(model: torch.nn.Module) -> torch.nn.Module:
    return next(module for module in model.modules() if hasattr(module, "embeddings"))
