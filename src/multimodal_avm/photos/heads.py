"""The heads: one linear layer over a photo's embedding and its exposure."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.stored import STATE, restore

# Scenes are finer than the rooms that users see, as abstention must tell a hallway from a logo.
INDOORS = {room: room for room in ("kitchen", "bathroom", "bedroom", "living")}
INDOORS |= dict.fromkeys(("hall", "utility", "balcony"), "other")
OUTSIDE = dict.fromkeys(("shared", "garage"), "other") | dict.fromkeys(
    ("facade", "garden", "street", "view"), "exterior"
)
NOT_PLACES = {"floor_plan": "floor_plan"} | dict.fromkeys(("map", "logo", "document", "blank", "person"), "other")
ROOM_OF_SCENE = INDOORS | OUTSIDE | NOT_PLACES
SCENES = tuple(ROOM_OF_SCENE)
# Each is a question with a yes or no answer.
CUES = (
    "render",
    "renovation",
    "window",
    "modern_frames",
    "aluminium",
    "double_glazing",
    "lighting",
    "damage",
    "quality",
)
OUTPUTS = (*SCENES, *CUES)
EXPOSURE = ("brightness", "sharpness")

PROMPTED = Path(__file__).with_name("prompted")
OWN_HEADS = "heads"  # in a fine-tuned encoder's folder


@dataclass
class PhotoHeads:
    weights: np.ndarray  # (OUTPUTS, embedding + EXPOSURE + 1 for the bias); NaN for a head that nothing has taught
    refined: dict[str, int] = field(default_factory=dict)  # the cues that ads' labels improved, with how many ads

    @classmethod
    def untaught(cls, dimensions: int) -> "PhotoHeads":
        return cls(np.full((len(OUTPUTS), dimensions + len(EXPOSURE) + 1), np.nan))

    @property
    def directions(self) -> np.ndarray:
        """The weights on the embedding alone."""
        return self.weights[:, : -len(EXPOSURE) - 1]

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        # Unlike BLAS, einsum sums a row in the same order whatever its neighbours.
        return np.einsum("pd,od->po", inputs, self.weights, dtype=np.float64)


def heads_of(spec: EncoderSpec) -> PhotoHeads | None:
    """The heads that come with an encoder: a fine-tuned one's own, or the prompted ones if it is SigLIP."""
    if (Path(spec.name) / OWN_HEADS / STATE).is_file():
        return restore(PhotoHeads, Path(spec.name) / OWN_HEADS)
    if spec.is_siglip:
        return restore(PhotoHeads, PROMPTED)
    return None


def head_inputs(embeddings: np.ndarray, thumbnails: np.ndarray) -> np.ndarray:
    exposure = np.array([_exposure(thumbnail) for thumbnail in thumbnails], np.float32).reshape(-1, len(EXPOSURE))
    return np.hstack([embeddings, exposure, np.ones((len(embeddings), 1), np.float32)])


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _exposure(thumbnail: np.ndarray) -> tuple[float, float]:
    """Encoders are trained to ignore brightness and blur, so these are measured. Both are near 0 for a usual photo."""
    grey = thumbnail / 255
    edges = np.abs(np.diff(grey, 2, axis=0)).mean() + np.abs(np.diff(grey, 2, axis=1)).mean()
    return grey.mean() - 0.5, np.log((edges + 0.002) / (0.5 * grey.std() + 0.02)) / 4
