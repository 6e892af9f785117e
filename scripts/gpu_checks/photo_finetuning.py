"""Fine-tuning a photo encoder in mixed precision learns what it learns on the CPU, and the result loads."""

import numpy as np
import pandas as pd
from PIL import Image

from gpu_checks.kit import Kit, Result, timed
from gpu_checks.photo_cam import resnet
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.finetuning import Schedule
from multimodal_avm.photos import read_photos
from multimodal_avm.photos.finetuning import HEAD_RATE, finetune_encoder
from multimodal_avm.photos.labels import Labels


def check(kit: Kit) -> list[Result]:
    return [compare(kit, "ResNet", resnet(kit), 3e-4), compare(kit, "ViT", kit.photo_encoder, 2e-5)]


def compare(kit: Kit, name: str, encoder: str, rate: float) -> Result:
    """The lesson is that bluer photos are newer."""
    levels = np.linspace(0, 1, 48)
    paths = [str(kit.folder / f"tinted{number}.jpg") for number in range(len(levels))]
    for source, path, level in zip(kit.photos(len(levels)), paths, levels, strict=True):
        tint = Image.new("RGB", (96, 96), (int(255 * (1 - level)), 128, int(255 * level)))
        Image.blend(Image.open(source).resize(tint.size), tint, 0.6).save(path)
    ads = pd.DataFrame({"photos": [[path] for path in paths]})

    def encoders(device: str, folder: str) -> Encoders:
        photos = {"encoder": folder, "size": 64, "teacher": False}
        return Encoders(Config(device=device, precision="float32" if device == "cpu" else "auto", photos=photos))

    def learn_on(device: str) -> tuple[float, float]:
        start, out = encoders(device, encoder), kit.folder / f"tuned-{name}-{device}"
        photo_results = read_photos(ads, start)
        labels = Labels(ads[[]], pd.DataFrame({"renovation": levels}))
        schedule = Schedule(2 if kit.small else 6, 8, rate, HEAD_RATE)
        _, seconds = timed(lambda: finetune_encoder(photo_results, labels, np.arange(len(ads)), start, schedule, out))
        scores = read_photos(ads, encoders(device, str(out))).photos["renovation_score"]
        return scores.corr(pd.Series(levels), method="spearman"), seconds

    (ours, gpu_seconds), (theirs, cpu_seconds) = learn_on(kit.device), learn_on("cpu")
    comparison = f"rank correlation with the labels {ours:.3f}, CPU {theirs:.3f}"
    return Result(f"Photo fine-tuning, {name}", gpu_seconds, cpu_seconds, comparison, ours > max(0.7, theirs - 0.1))
