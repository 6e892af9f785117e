"""The network and the batches that photo fine-tuning trains with."""

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch.nn import functional

from multimodal_avm.encoders.photo import encoder_input
from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.photos.heads import CUES, SCENES, PhotoHeads

# The scenes' log odds spread far wider than a cue's, and must not drown the cues.
SCENES_WEIGHT = 0.1
AD_LABELS_WEIGHT = 2.0


class Student(torch.nn.Module):
    """An encoder with its heads. It learns each photo's targets, and each ad's labels from the mean of its photos."""

    def __init__(self, encoder: PhotoNetwork, heads: PhotoHeads) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = torch.nn.Parameter(torch.tensor(np.nan_to_num(heads.weights), dtype=torch.float32))
        # Sellers mention good news only. This takes up that bias, so that the heads keep their calibration.
        self.head_label_shift = torch.nn.Parameter(torch.zeros(len(CUES)))

    def train(self, mode: bool = True) -> "Student":
        super().train(mode)
        for module in self.modules():
            # A batch is a few ads, whose statistics would be noise; and the heads were fitted to the stored ones.
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def logits(self, pixels: torch.Tensor, exposure: torch.Tensor) -> torch.Tensor:
        embeddings = self.encoder(pixels).float()
        with torch.autocast(pixels.device.type, enabled=False):
            return torch.cat([functional.normalize(embeddings), exposure], 1) @ self.head.T

    def forward(
        self,
        pixels: torch.Tensor,
        exposure: torch.Tensor,
        targets: torch.Tensor,
        bags: torch.Tensor,
        labels: torch.Tensor,
    ) -> torch.Tensor:
        """`bags` is (ads, photos, cues): each photo's say in each ad's label. Targets and labels may be NaN."""
        logits = self.logits(pixels, exposure)
        scenes, cues = (logits - targets.nan_to_num()).mul(~targets.isnan()).split([len(SCENES), len(CUES)], 1)
        loss = SCENES_WEIGHT * scenes.var(1).mean() + cues.square().sum(1).mean() / 2
        say = bags.sum(1)
        ad_logits = (bags * logits[:, len(SCENES) :]).sum(1) / say.clamp(min=1e-6) + self.head_label_shift
        misses = functional.binary_cross_entropy_with_logits(ad_logits, labels.nan_to_num(), reduction="none")
        return loss + AD_LABELS_WEIGHT * (misses * (~labels.isnan() & (say > 0))).sum(1).mean()


def augmented(image: Image.Image, side: int, random: np.random.Generator) -> np.ndarray:
    """As another portal might show the photo. Crops are mild, as windows are often at the edge."""
    kept = random.uniform(0.75, 1, 2) * image.size
    corner = random.uniform(0, image.size - kept)
    image = encoder_input(image.crop((*corner, *(corner + kept + 1).clip(max=image.size))), side)
    if random.random() < 0.5:
        image = ImageOps.mirror(image)
    image = ImageEnhance.Contrast(image).enhance(random.uniform(0.85, 1.15))
    return np.array(ImageEnhance.Color(image).enhance(0 if random.random() < 0.1 else random.uniform(0.8, 1.2)))
