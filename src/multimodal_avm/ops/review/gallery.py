"""An ad's photos for the page: blurred first, and under a Grad-CAM map if asked. They are kept in memory only."""

import io
import threading
from functools import lru_cache

import numpy as np
from PIL import Image

from multimodal_avm.encoders.pixels import photo_bytes
from multimodal_avm.explain.pictures import under_heat
from multimodal_avm.ops.review.desk import Desk
from multimodal_avm.photos.heads import OUTPUTS
from multimodal_avm.photos.overlays import shown_photo

CUES = ("renovation", "damage", "modern_frames", "lighting")
KEPT = 1000  # photos, of about 60 KB each


class Gallery:
    def __init__(self, desk: Desk) -> None:
        self.desk, self._blurring = desk, threading.Lock()
        self._blurred = lru_cache(KEPT)(self._blur)
        self.picture = lru_cache(KEPT)(self._picture)
        trained = desk.model.trained
        self.heats = [*["value"] * ("photos" in trained.describer.centrings), *(CUES if trained.reader.photos else ())]

    def _picture(self, row: int, path: str, heat: str) -> bytes:
        """A JPEG. `heat` is one of `heats`, or nothing."""
        with self._blurring:  # the detector takes all the cores, and a second call may find its photo done
            blurred = self._blurred(path)
        if not heat:
            return blurred
        photo, direction = Image.open(io.BytesIO(blurred)), self._direction(row, heat)
        return _jpeg(under_heat(photo, photo_bytes(path), direction, self.desk.model.encoders))

    def _blur(self, path: str) -> bytes:
        return _jpeg(shown_photo(photo_bytes(path), self.desk.model.config.read.detector))

    def _direction(self, row: int, heat: str) -> np.ndarray:
        trained = self.desk.model.trained
        if heat == "value":
            fold = self.desk.subjects(self.desk.corrected([row])).folds[0]
            return trained.valuer.fits[fold].process.directions["photos"]
        assert trained.reader.photos is not None
        return trained.reader.photos.directions[OUTPUTS.index(heat)]


def _jpeg(image: Image.Image) -> bytes:
    image.save(saved := io.BytesIO(), "JPEG", quality=85)
    return saved.getvalue()
