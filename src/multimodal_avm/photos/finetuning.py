"""Trains a photo encoder end to end, with its heads, and writes it as a folder that the config can name."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.encoders.finetuning import Schedule, checkpoint_path, finetune
from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.pixels import decode_photo, encoder_input, photo_bytes
from multimodal_avm.encoders.spec import EncoderSpec, model_settings
from multimodal_avm.errors import InputError, PhotoError
from multimodal_avm.files import atomic
from multimodal_avm.photos.heads import (
    CUES,
    EXPOSURE,
    OUTPUTS,
    OWN_HEADS,
    ROOM_OF_SCENE,
    SCENES,
    PhotoHeads,
    head_inputs,
    heads_of,
)
from multimodal_avm.photos.labels import Labels
from multimodal_avm.photos.learning import distil, weights_by_cue
from multimodal_avm.photos.reading import PhotoResults
from multimodal_avm.photos.summary import ad_means
from multimodal_avm.stored import dump

# The scenes' log odds spread far wider than a cue's, and must not drown the cues.
SCENES_WEIGHT = 0.1
AD_LABELS_WEIGHT = 2.0

REPORT = "finetuning.json"
HELD_OUT = 0.15
MIN_HOMES = 10
MAX_HELD_OUT_HOMES = 1000
PHOTOS_AN_AD = 5  # in one batch
CERTAIN = 3.0  # the log odds that a photo's own label stands for
HEAD_RATE = 0.01  # heads act on a unit vector, so their weights are large

log = logging.getLogger(__name__)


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
    # torchvision's random transforms draw from torch's one generator, which threads share: a resumed run would differ.
    kept = random.uniform(0.75, 1, 2) * image.size
    corner = random.uniform(0, image.size - kept)
    left, top, right, bottom = map(round, (*corner, *(corner + kept + 1).clip(max=image.size)))
    image = encoder_input(transforms.crop(image, top, left, bottom - top, right - left), side)
    if random.random() < 0.5:
        image = transforms.horizontal_flip(image)
    image = transforms.adjust_contrast(image, random.uniform(0.85, 1.15))
    return np.array(transforms.adjust_saturation(image, 0 if random.random() < 0.1 else random.uniform(0.8, 1.2)))


def finetune_encoder(
    photo_results: PhotoResults, labels: Labels, homes: np.ndarray, encoders: Encoders, schedule: Schedule, out: Path
) -> dict | None:
    """`photo_results` is as read without heads. Returns the report, or None in a process that is not the main one."""
    spec, rows = encoders.photo.spec, photo_results.photos["row"].to_numpy()
    training, held_out = split_by_home(photo_results.photos, homes, schedule.seed)
    targets, say = _targets(photo_results, labels.photos), weights_by_cue(photo_results)
    ad_labels = labels.ads.reindex(columns=list(CUES)).to_numpy(np.float32)
    taught = ~np.isnan(targets[training]).all(axis=0)
    taught[len(SCENES) :] |= ~np.isnan(ad_labels[rows[training]]).all(axis=0)
    if not taught.any():
        raise InputError("there is nothing to learn from: the ads give no labels, and `photos.teacher` is off")
    heads = heads_of(spec) or distil(
        replace(photo_results, logits=np.where(training[:, None], photo_results.logits, np.nan)), schedule.seed
    )
    inputs = head_inputs(photo_results.embeddings, photo_results.thumbnails)
    exposure = inputs[:, -len(EXPOSURE) - 1 :]
    student = Student(PhotoNetwork.of(spec), heads)
    ads = np.split(np.flatnonzero(training), np.flatnonzero(np.diff(rows[training])) + 1)

    def make_batch(positions: np.ndarray, random: np.random.Generator) -> dict[str, torch.Tensor]:
        bags = [random.permutation(ads[position])[:PHOTOS_AN_AD] for position in positions]
        photos, owners = np.concatenate(bags), rows[[bag[0] for bag in bags]]
        arrays = {
            "exposure": exposure[photos],
            "targets": targets[photos],
            "bags": (owners[:, None] == rows[photos])[..., None] * say[photos],
            "labels": ad_labels[owners],
        }
        pixels = np.stack(
            [augmented(_open(photo_results, photo, 2 * spec.size), spec.size, random) for photo in photos]
        )
        return {"pixels": torch.from_numpy(pixels)} | {
            name: torch.tensor(a, dtype=torch.float32) for name, a in arrays.items()
        }

    examples = json.dumps([spec.key, photo_results.photos["digest"][training].tolist(), labels.photos.to_csv()])
    digest = digest_of(examples.encode() + ad_labels.tobytes())
    if not finetune(student, len(ads), make_batch, schedule, encoders.runtime, checkpoint_path(out), digest):
        return None
    checked = np.flatnonzero(held_out)
    outcomes = {"frozen": heads.logits(inputs[checked]), "tuned": _logits(student, photo_results, checked, exposure)}
    report = {
        "base": spec.name,
        "size": spec.size,
        "training_photos": int(training.sum()),
        "held_out_photos": len(checked),
    }
    for name, logits in outcomes.items():
        report[name] = _agreement(logits, targets[checked], rows[checked], say[checked], ad_labels)
    weights = np.where(taught[:, None], student.head.detach().cpu().numpy(), np.nan)
    with atomic(out) as scratch:
        student.encoder.save(scratch)
        dump(PhotoHeads(weights), scratch / OWN_HEADS)
        (scratch / REPORT).write_text(json.dumps(report, indent=2), encoding="utf-8")
    checkpoint_path(out).unlink(missing_ok=True)
    return report


def usual_rate(spec: EncoderSpec) -> float:
    settings = model_settings(spec.folder())
    return 3e-4 if "resne" in settings.get("architecture", settings.get("model_type", "")) else 2e-5


def split_by_home(photos: pd.DataFrame, homes: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Which photos train, and which are held out. A stock photo that trains is not held out too."""
    home = homes[photos["row"].to_numpy()]
    distinct = np.random.default_rng(seed).permutation(np.unique(home))
    if len(distinct) < MIN_HOMES:
        raise InputError(f"fine-tuning needs {MIN_HOMES} homes with photos, and these ads have {len(distinct)}")
    training = ~np.isin(home, distinct[: min(round(HELD_OUT * len(distinct)), MAX_HELD_OUT_HOMES)])
    return training, ~photos["digest"].isin(photos["digest"][training]).to_numpy()


def _targets(photo_results: PhotoResults, labels: pd.DataFrame) -> np.ndarray:
    """The verdicts that the photos came with, overruled by any labels of their own."""
    targets = photo_results.logits.copy()
    for name, given in labels.items():
        known = given.notna().to_numpy()
        if name == "room":
            right = given[known].to_numpy()[:, None] == np.array(list(ROOM_OF_SCENE.values()))
            scenes = np.nan_to_num(targets[known, : len(SCENES)])
            best, rival = (np.where(side, scenes, -np.inf).max(axis=1, keepdims=True) for side in (right, ~right))
            targets[known, : len(SCENES)] = scenes + right * np.maximum(rival - best + 2 * CERTAIN, 0)
        else:
            targets[known, OUTPUTS.index(name)] = CERTAIN * (2 * given[known] - 1)
    return targets


def _open(photo_results: PhotoResults, photo: int, side: int) -> Image.Image:
    try:
        return decode_photo(photo_bytes(photo_results.photos["path"][photo]), side)
    except PhotoError as error:  # it was readable when the run began, and one photo must not end it
        log.warning("using the thumbnail of %s: %s", photo_results.photos["path"][photo], error)
        return Image.fromarray(photo_results.thumbnails[photo]).convert("RGB")


@torch.no_grad()
def _logits(student: Student, photo_results: PhotoResults, photos: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    side, parts = student.encoder.side, [np.zeros((0, len(OUTPUTS)))]
    for start in range(0, len(photos), 32):
        batch = photos[start : start + 32]
        pixels = np.stack([np.array(encoder_input(_open(photo_results, photo, side), side)) for photo in batch])
        tensors = (torch.from_numpy(array).to(student.head.device) for array in (pixels, exposure[batch]))
        parts.append(student.logits(*tensors).cpu().numpy())
    return np.concatenate(parts)


def _agreement(
    logits: np.ndarray, targets: np.ndarray, rows: np.ndarray, say: np.ndarray, ad_labels: np.ndarray
) -> dict[str, float]:
    """Rank correlations of each cue with the held-out photos' targets, and with their ads' labels."""
    figures = {}
    for position, cue in enumerate(CUES):
        found = logits[:, OUTPUTS.index(cue)]
        by_ad = ad_means(rows, say[:, position], found[:, None], len(ad_labels))[:, 0]
        pairs = {"photos": (found, targets[:, OUTPUTS.index(cue)]), "ads": (by_ad, ad_labels[:, position])}
        for level, pair in pairs.items():
            rho = pd.DataFrame(np.column_stack(pair)).corr("spearman", min_periods=5).iloc[0, 1]
            if pd.notna(rho):
                figures[f"{cue}, {level}"] = round(float(rho), 3)
    return figures
