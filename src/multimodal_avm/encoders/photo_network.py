"""A photo encoder as a torch module: any image model from timm or transformers. Imported only when torch is needed."""

import inspect
import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from multimodal_avm.encoders.spec import EncoderSpec, model_settings
from multimodal_avm.errors import InputError

# Places in the 14 by 14 table where SigLIP keeps notes on the whole picture, whatever the patch there shows. Attention
# rests on 139, and on a second such token that only arises at full size, so 139 is listed twice.
REGISTERS = [41, 55, 139, 139, 153, 167]

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PREPARATION = "preprocessor_config.json"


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


class PhotoNetwork(torch.nn.Module):
    """Pixels (batch, side, side, 3), from 0 to 255, to one embedding a photo. Normalisation is part of it."""

    def __init__(self, folder: Path, side: int, attention: str = "sdpa", cropped: bool = False) -> None:
        super().__init__()
        self.folder, self.side, self.cropped = folder, side, cropped
        settings = model_settings(folder)
        self.from_timm = "architecture" in settings
        self.options: dict[str, bool] = {}
        try:
            mean, spread = self._load_timm(settings) if self.from_timm else self._load(settings, attention)
        except (ValueError, RuntimeError, KeyError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{folder}: can't be used as a photo encoder at {side} pixels: {cause}") from error
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(spread).view(1, 3, 1, 1))

    @classmethod
    def of(cls, spec: EncoderSpec, attention: str = "sdpa") -> "PhotoNetwork":
        return cls(spec.folder(), spec.size, attention, spec.cropped)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        pixels = (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.spread
        if self.from_timm:
            return self.model(pixels)
        outputs = self.model(pixel_values=pixels, **self.options)
        if (pooled := outputs.get("pooler_output")) is not None:
            return pooled.flatten(1)
        states = outputs.last_hidden_state
        if states.dim() == 4:
            return states.mean((2, 3))
        return states[:, 0] if hasattr(getattr(self.model, "embeddings", None), "cls_token") else states.mean(1)

    def save(self, target: Path) -> None:
        """Write a folder that loads as this network, and that remembers its size."""
        target.mkdir(parents=True, exist_ok=True)
        if self.from_timm:
            weights = {name: tensor.cpu().contiguous() for name, tensor in self.model.state_dict().items()}
            save_file(weights, target / "model.safetensors")
        else:
            self.model.save_pretrained(target)
        if (self.folder / _PREPARATION).exists():
            shutil.copyfile(self.folder / _PREPARATION, target / _PREPARATION)
        settings = model_settings(self.folder if self.from_timm else target)
        settings |= {"photo_size": self.side, "photo_cropped": self.cropped}
        (target / "config.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")

    def _load_timm(self, settings: dict) -> tuple:
        import timm

        size = {"img_size": self.side} if settings.get("pretrained_cfg", {}).get("fixed_input_size") else {}
        self.model = timm.create_model(f"local-dir:{self.folder}", pretrained=True, num_classes=0, **size)
        return self.model.pretrained_cfg["mean"], self.model.pretrained_cfg["std"]

    def _load(self, settings: dict, attention: str) -> tuple:
        import transformers

        transformers.utils.logging.set_verbosity_error()
        transformers.utils.logging.disable_progress_bar()
        if settings["model_type"] in ("siglip", "siglip_vision_model"):
            self.model = transformers.SiglipVisionModel.from_pretrained(self.folder, attn_implementation=attention)
            (crop_positions if self.cropped else stretch_positions)(self.model, self.side)
        else:
            self.model = _image_model(self.folder, settings, attention)
            if "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters:
                self.options["interpolate_pos_encoding"] = True
        self.model.float()
        preparation = self.folder / _PREPARATION
        stated = json.loads(preparation.read_text(encoding="utf-8")) if preparation.exists() else {}
        return stated.get("image_mean", _IMAGENET[0]), stated.get("image_std", _IMAGENET[1])


def _image_model(folder: Path, settings: dict, attention: str) -> torch.nn.Module:
    from transformers import AutoModel

    options: dict = {"attn_implementation": "eager"} if attention == "eager" else {}
    if "mask_ratio" in settings:  # a masked autoencoder would hide random patches
        options["mask_ratio"] = 0.0
    model, loading = AutoModel.from_pretrained(folder, output_loading_info=True, **options)
    model = getattr(model, "vision_model", model)
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise ValueError(f"a `{settings['model_type']}` model takes no images")
    if any(key.startswith("pooler.") for key in loading["missing_keys"]):
        model.pooler = None  # classifiers are saved without it, so it would be random
    return model
