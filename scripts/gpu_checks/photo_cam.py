"""Grad-CAM on the GPU gives the CPU's maps."""

import numpy as np
from PIL import Image

from gpu_checks.kit import Kit, Result, least_cosine, timed
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.pixels import encoder_input
from multimodal_avm.photos.cam import GradCam


def resnet(kit: Kit) -> str:
    """The folder of a ResNet-18 with random weights."""
    import timm
    from timm.models._hub import save_for_hf

    folder = kit.folder / "resnet"
    if not folder.exists():
        save_for_hf(timm.create_model("resnet18", zero_init_last=False), folder, safe_serialization=True)
    return str(folder)


def check(kit: Kit) -> list[Result]:
    return [compare(kit, "ViT", kit.photo_encoder), compare(kit, "ResNet", resnet(kit))]


def compare(kit: Kit, name: str, encoder: str) -> Result:
    photos = [np.array(encoder_input(Image.open(path), 160)) for path in kit.photos(1 if kit.small else 4)]

    def maps_on(device: str) -> tuple[np.ndarray, float]:
        config = Config(device=device, precision="float32", photos={"encoder": encoder, "size": 160})
        chosen = Encoders(config).photo
        directions = np.random.default_rng(0).normal(size=(2, len(chosen.backend(photos[:1])[0])))
        cam = GradCam(chosen)
        cam.maps(photos[0], directions[:1])  # the first call loads kernels
        return timed(lambda: np.vstack([cam.maps(pixels, directions).reshape(2, -1) for pixels in photos]))

    (ours, gpu_seconds), (theirs, cpu_seconds) = maps_on(kit.device), maps_on("cpu")
    cosine = least_cosine(ours, theirs)
    return Result(f"Grad-CAM, {name}", gpu_seconds, cpu_seconds, f"least cosine of maps {cosine:.4f}", cosine > 0.99)
