"""One home's photos as a page may show them, with where in them the model found what it paid for."""

import base64
import io
import logging
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.photo import PhotoEncoder
from multimodal_avm.encoders.pixels import photo_bytes
from multimodal_avm.errors import MavmError
from multimodal_avm.explain.plain import plain
from multimodal_avm.explain.removal import photo_effects
from multimodal_avm.model.valuation import Valuation
from multimodal_avm.photos.heads import OUTPUTS
from multimodal_avm.photos.overlays import heat_maps, painted, shown_photo

if TYPE_CHECKING:
    from multimodal_avm.photos.cam import GradCam

SHOWN, WITH_HEAT = 6, 3  # each costs seconds on a CPU

log = logging.getLogger(__name__)

_LOOKING = threading.Lock()  # Grad-CAM hooks into its one network


@dataclass
class Picture:
    path: str
    room: str | None
    renovation_score: float | None
    money: float | None  # the value less that without this photo
    image: str | None  # a data URL, with people and vehicles blurred; None if they could not be
    heat: str | None = None  # the same under its Grad-CAM map
    heat_of: str | None = None  # value, or renovation for a model that takes only facts from photos


def pictures(subject: Valuation) -> list[Picture]:
    """Those that move the value most, and those that a fact was read from."""
    money, photos = photo_effects(subject), subject.reading.photo_results.photos.set_index("path")
    claims = subject.reading.facts.evidence
    cited = claims.loc[claims["chosen"], "photo"].dropna().tolist()
    paths = list(dict.fromkeys([*list(money)[:WITH_HEAT], *cited, *money, *photos.index]))[:SHOWN]
    (heat_of, direction), encoders = _question(subject), subject.encoders
    found = []
    for rank, path in enumerate(paths):
        verdict = photos.loc[path]
        picture = Picture(path, plain(verdict["room"]), plain(verdict["renovation_score"]), money.get(path), None)
        try:
            content = photo_bytes(path)
            photo = shown_photo(content, encoders.config.read.detector)
            picture.image = _data_url(photo)
            if rank < WITH_HEAT and direction.any():
                picture.heat, picture.heat_of = _data_url(under_heat(photo, content, direction, encoders)), heat_of
        except MavmError as error:
            log.warning("the report lacks a picture of %s: %s", path, error)
        found.append(picture)
    return found


def _question(subject: Valuation) -> tuple[str, np.ndarray]:
    pipeline = subject.pipeline
    directions, heads = pipeline.ensemble.fold_models[subject.folds[0]].process.directions, pipeline.extractor.photos
    if "photos" in directions:
        return "value", directions["photos"]
    return "renovation", heads.directions[OUTPUTS.index("renovation")] if heads else np.zeros(0)


def under_heat(photo: Image.Image, content: bytes, direction: np.ndarray, encoders: Encoders) -> Image.Image:
    with _LOOKING:
        return painted(photo, heat_maps(_cam(encoders.photo), content, direction[None])[0])


@lru_cache(1)
def _cam(encoder: PhotoEncoder) -> "GradCam":
    from multimodal_avm.photos.cam import GradCam

    return GradCam(encoder)


def _data_url(image: Image.Image) -> str:
    image.save(saved := io.BytesIO(), "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(saved.getvalue()).decode()
