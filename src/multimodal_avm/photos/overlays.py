"""Draws Grad-CAM maps over photos."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from multimodal_avm.config import DETECTOR
from multimodal_avm.encoders.photo import PhotoEncoder
from multimodal_avm.encoders.pixels import decode_photo, encoder_input, photo_bytes
from multimodal_avm.errors import PhotoError
from multimodal_avm.files import atomic
from multimodal_avm.ingest.blur import safe_to_show
from multimodal_avm.photos.heads import INDOORS, OUTPUTS, ROOM_OF_SCENE, PhotoHeads
from multimodal_avm.progress import track

if TYPE_CHECKING:
    from multimodal_avm.photos.cam import GradCam

# For each head: its cue, the column of its verdict, and the words for no and yes.
DRAWN = {
    "renovation": ("renovation", "renovation_score", "worn", "new"),
    "window": ("window", "window_visible_p", "none", "visible"),
    "frames": ("modern_frames", "frames", "old", "modern"),
    "glazing": ("double_glazing", "glazing", "single", "double"),
    "lighting": ("lighting", "lighting_score", "dim", "bright"),
    "damage": ("damage", "damage_score", "none", "damaged"),
    "quality": ("quality", "quality_score", "poor", "good"),
}
LONGEST_SIDE = 640

log = logging.getLogger(__name__)

Question = tuple[str, np.ndarray]  # a caption, and the direction of the embedding that supports it


def questions(verdict: Mapping, heads: PhotoHeads) -> dict[str, Question]:
    """What speaks for each verdict on one photo. A head that abstained has nothing to show."""
    direction = dict(zip(OUTPUTS, heads.directions, strict=True))
    asked = {}
    if pd.notna(room := verdict["room"]):
        own = (
            [verdict["scene"]]
            if ROOM_OF_SCENE.get(verdict["scene"]) == room
            else [s for s, r in ROOM_OF_SCENE.items() if r == room]
        )
        rivals = [direction[scene] for scene in INDOORS if scene not in own]
        asked["room"] = f"room: {room}", np.mean([direction[scene] for scene in own], axis=0) - np.mean(rivals, axis=0)
    for head, (cue, column, no, yes) in DRAWN.items():
        if pd.notna(answer := verdict[column]):
            agreed = answer == yes if isinstance(answer, str) else answer > 0.5
            asked[head] = f"{head}: {yes if agreed else no}", direction[cue] * (1 if agreed else -1)
    return asked


def write_overlays(
    table: pd.DataFrame,
    encoder: PhotoEncoder,
    heads: PhotoHeads,
    folder: Path,
    wanted: Collection[str] = (),
    value_directions: np.ndarray | None = None,
    detector: str = DETECTOR,
) -> None:
    """Write `NUMBER-NAME-HEAD.jpg` for each judged photo of `table` and each head `wanted` (by default, all).

    `value_directions` has, for each row, the gradient of its ad's log value by the ad's embedding.
    """
    from multimodal_avm.photos.cam import GradCam  # it imports torch

    cam = GradCam(encoder)
    for position, verdict in enumerate(track(table.to_dict("records"), "Drawing overlays", len(table))):
        asked = questions(verdict, heads)
        if value_directions is not None and np.nan_to_num(value_directions[position]).any():
            asked["value"] = "value: raised", value_directions[position]
        asked = {head: question for head, question in asked.items() if head in wanted or not wanted}
        if not asked or pd.notna(verdict["skipped"]):
            continue
        try:
            content = photo_bytes(verdict["path"])
            heats = heat_maps(cam, content, np.stack([direction for _, direction in asked.values()]))
            photo = shown_photo(content, detector)
        except PhotoError as error:
            log.warning("no overlay for %s: %s", verdict["path"], error)
            continue
        for (head, (caption, _)), heat in zip(asked.items(), heats, strict=True):
            with atomic(folder / f"{position + 1:04}-{Path(verdict['path']).stem[:40]}-{head}.jpg") as scratch:
                painted(photo, heat, caption).save(scratch, quality=88)


def heat_maps(cam: "GradCam", content: bytes, directions: np.ndarray) -> np.ndarray:
    return cam.maps(np.array(encoder_input(decode_photo(content, cam.side), cam.side)), directions)


def shown_photo(content: bytes, detector: str = DETECTOR) -> Image.Image:
    """With people and vehicles blurred."""
    photo = decode_photo(content, LONGEST_SIDE)
    photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return safe_to_show(photo, detector)


def painted(photo: Image.Image, heat: np.ndarray, caption: str = "") -> Image.Image:
    """The photo under a map: red speaks for the verdict, blue against."""
    heat = np.asarray(Image.fromarray(heat / max(np.quantile(np.abs(heat), 0.98), 1e-12)).resize(photo.size))[..., None]
    grey = np.asarray(photo.convert("L"))[..., None]  # so that a red sofa is not taken for heat
    cover = 0.65 * ((np.abs(heat) - 0.2) / 0.8).clip(0, 1)
    colour = np.where(heat > 0, (255, 40, 0), (0, 110, 255))
    picture = Image.fromarray((grey * (1 - cover) + colour * cover).astype(np.uint8))
    font = ImageFont.load_default(max(11, photo.width // 28))
    ImageDraw.Draw(picture).text((5, 3), caption, "white", font, stroke_width=2, stroke_fill="black")
    return picture
