"""Measures Grad-CAM's faithfulness: does blanking a map's hottest fifth move the score more than a random fifth?

    python scripts/measure_cam.py PHOTOS [--config FILE] [--photos 100] [--heads renovation room]

A random fifth is the same shape, rolled to a random place. The encoder is SigLIP or a fine-tuned one.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.photo import PhotoEncoder
from multimodal_avm.encoders.pixels import decode_photo, encoder_input, photo_bytes
from multimodal_avm.photos.cam import GradCam
from multimodal_avm.photos.overlays import questions
from multimodal_avm.photos.reading import find_photos, judge_photos, untrained_judge

DRAWS = 3


def moves(
    encoder: PhotoEncoder, pixels: np.ndarray, heat: np.ndarray, direction: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """How far the log odds move when the hottest fifth, and then each random one, is filled with the mean colour."""
    hottest = heat > np.quantile(heat, 0.8)
    masks = [hottest, *(np.roll(hottest, random.integers(len(heat), size=2), (0, 1)) for _ in range(DRAWS))]
    blank = pixels.mean(axis=(0, 1)).astype(np.uint8)
    embeddings = np.stack(encoder.backend([pixels, *(np.where(mask[..., None], blank, pixels) for mask in masks)]))
    scores = embeddings @ direction / np.linalg.norm(embeddings, axis=1)
    return np.abs(scores[1:] - scores[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--heads", nargs="+", default=["renovation", "room"])
    options = parser.parse_args()
    encoders, heads = untrained_judge(Encoders(load_config(options.config)))
    random = np.random.default_rng(0)
    table = judge_photos(
        random.permutation(find_photos([options.folder]))[: 2 * options.photos].tolist(), encoders, heads
    )
    cam, found = GradCam(encoders.photo), []
    for verdict in table.dropna(subset="renovation_score").head(options.photos).to_dict("records"):
        asked = {head: direction for head, (_, direction) in questions(verdict, heads).items() if head in options.heads}
        pixels = np.array(encoder_input(decode_photo(photo_bytes(verdict["path"]), cam.side), cam.side))
        for head, heat in zip(asked, cam.maps(pixels, np.stack(list(asked.values()))), strict=True):
            hot, *others = moves(encoders.photo, pixels, heat, asked[head], random)
            found.append((head, np.mean(hot > np.array(others)), hot > np.mean(others), hot, np.mean(others)))
    columns = ["head", "beats one draw", f"beats the mean of {DRAWS}", "hottest moves", "random moves"]
    by_head = pd.DataFrame(found, columns=columns).groupby("head")
    print(by_head.mean().round(3).assign(photos=by_head.size()).to_string())


if __name__ == "__main__":
    main()
