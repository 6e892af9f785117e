"""A photo encoder as a torch module. Imported only to export one, or to run it in torch."""

import json
from pathlib import Path

import torch

from multimodal_avm.encoders.spec import model_settings

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PhotoNetwork(torch.nn.Module):
    """Pixels (batch, side, side, 3), from 0 to 255, to one embedding a photo. Normalisation is part of it."""

    def __init__(self, folder: Path, side: int, attention: str = "sdpa") -> None:
        super().__init__()
        settings = model_settings(folder)
        self.from_timm = "architecture" in settings
        self.options: dict[str, bool] = {}
        mean, spread = (
            self._load_timm(folder, side) if self.from_timm else self._load(folder, settings, side, attention)
        )
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(spread).view(1, 3, 1, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        pixels = (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.spread
        if self.from_timm:
            return self.model(pixels)
        return self.model(pixel_values=pixels, **self.options).pooler_output.flatten(1)

    def _load_timm(self, folder: Path, side: int) -> tuple:
        import timm

        self.model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        if hasattr(self.model, "set_input_size"):
            self.model.set_input_size(img_size=(side, side))
        return self.model.pretrained_cfg["mean"], self.model.pretrained_cfg["std"]

    def _load(self, folder: Path, settings: dict, side: int, attention: str) -> tuple:
        import transformers

        transformers.utils.logging.set_verbosity_error()
        transformers.utils.logging.disable_progress_bar()
        if settings["model_type"].startswith("siglip"):
            self.model = transformers.SiglipVisionModel.from_pretrained(folder, attn_implementation=attention)
            _resize_siglip(self.model, side)
        else:
            self.model = transformers.AutoModel.from_pretrained(folder)
        preparation = folder / "preprocessor_config.json"
        stated = json.loads(preparation.read_text(encoding="utf-8")) if preparation.exists() else {}
        return stated.get("image_mean", _IMAGENET[0]), stated.get("image_std", _IMAGENET[1])


def _resize_siglip(model: torch.nn.Module, side: int) -> None:
    """Interpolate the position table once, rather than on every photo."""
    embeddings = next(module for module in model.modules() if hasattr(module, "position_embedding"))
    table = embeddings.position_embedding.weight.detach()
    old, new = round(len(table) ** 0.5), side // embeddings.patch_size
    grid = table.T.reshape(1, -1, old, old)
    grid = torch.nn.functional.interpolate(grid, size=(new, new), mode="bicubic", align_corners=False)
    embeddings.position_embedding = torch.nn.Embedding.from_pretrained(grid.flatten(2)[0].T.contiguous(), freeze=False)
    embeddings.position_ids = torch.arange(new * new)[None]
    model.config.image_size = side
