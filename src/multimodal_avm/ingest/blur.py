"""Makes a photo fit to store or show: no metadata, and no person or vehicle that could be recognised."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from multimodal_avm.config import DETECTOR
from multimodal_avm.encoders.spec import model_folder
from multimodal_avm.errors import MavmError

# Whole bodies and vehicles are blurred: they are found far more surely than faces and plates.
_PRIVATE = {"person", "car", "truck", "bus", "motorcycle"}
_CONFIDENCE = 0.5
_DETECTOR_SIDE = 800
_MARGIN = 0.05
_CELLS = 6

Box = tuple[int, int, int, int]


def safe_to_show(image: Image.Image, detector: str = DETECTOR) -> Image.Image:
    """An upright RGB copy. If the detector can't be had, this raises rather than let a photo through."""
    upright = ImageOps.exif_transpose(image).convert("RGB")
    safe = Image.frombytes("RGB", upright.size, upright.tobytes())
    for box in find_private(safe, detector):
        safe.paste(_blurred(safe.crop(box)), box)
    return safe


def find_private(image: Image.Image, detector: str = DETECTOR) -> list[Box]:
    import torch

    processor, model = _load(detector)
    scale = _DETECTOR_SIDE / max(image.size)
    resized = image.resize([max(32, round(side * scale)) for side in image.size], Image.Resampling.BILINEAR)
    with torch.inference_mode():
        outputs = model(**processor(resized, do_resize=False, return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, _CONFIDENCE, [image.size[::-1]])
    private = [model.config.id2label[label] in _PRIVATE for label in found["labels"].tolist()]
    corners = found["boxes"].numpy()[np.array(private, bool)]
    margins = np.tile(corners[:, 2:] - corners[:, :2], 2) * _MARGIN + 1
    boxes = (corners + margins * [-1, -1, 1, 1]).clip(0, image.size * 2).round().astype(int).tolist()
    return [(left, top, right, bottom) for left, top, right, bottom in boxes if left < right and top < bottom]


def _blurred(patch: Image.Image) -> Image.Image:
    # Shrinking throws the detail away; a blur alone can be partly undone.
    coarse = patch.resize((_CELLS, _CELLS), Image.Resampling.BOX).resize(patch.size, Image.Resampling.BILINEAR)
    return coarse.filter(ImageFilter.GaussianBlur(min(patch.size) / (2 * _CELLS)))


@cache
def _load(detector: str) -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection
    from transformers.utils import logging

    try:
        folder = model_folder(detector)
    except MavmError as error:
        raise MavmError(
            f"can't get the model {detector}, which finds people and vehicles to blur; to use a local folder, "
            'set detector = "FOLDER" under [read] in the config'
        ) from error
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return AutoImageProcessor.from_pretrained(folder), AutoModelForObjectDetection.from_pretrained(folder).eval()
