"""The heads, one linear layer over a photo's embedding and exposure, and the verdicts that their outputs give."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.stored import STATE, Stage, restore

# Scenes are finer than the rooms that users see, as abstention must tell a hallway from a logo.
INDOORS = {room: room for room in ("kitchen", "bathroom", "bedroom", "living")}
INDOORS |= dict.fromkeys(("hall", "utility", "balcony"), "other")
OUTSIDE = dict.fromkeys(("shared", "garage"), "other") | dict.fromkeys(
    ("facade", "garden", "street", "view"), "exterior"
)
NOT_PLACES = {"floor_plan": "floor_plan"} | dict.fromkeys(("map", "logo", "document", "blank", "person"), "other")
ROOM_OF_SCENE = INDOORS | OUTSIDE | NOT_PLACES
SCENES = tuple(ROOM_OF_SCENE)
ROOMS = ("kitchen", "bathroom", "bedroom", "living", "exterior", "floor_plan", "other")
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

# Below this confidence, a verdict on windows is withheld.
SURE_ENOUGH = 0.55
WINDOW_SEEN = 0.75


@dataclass
class PhotoHeads:
    STAGE = Stage("photo_heads", 1)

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


def _exposure(thumbnail: np.ndarray) -> tuple[float, float]:
    """Encoders are trained to ignore brightness and blur, so these are measured. Both are near 0 for a usual photo."""
    grey = thumbnail / 255
    edges = np.abs(np.diff(grey, 2, axis=0)).mean() + np.abs(np.diff(grey, 2, axis=1)).mean()
    return grey.mean() - 0.5, np.log((edges + 0.002) / (0.5 * grey.std() + 0.02)) / 4


def probabilities(logits: np.ndarray) -> pd.DataFrame:
    """The chance of each room, each cue and of being `indoors` or a `place` at all; NaN where a head can't say."""
    scenes = dict(zip(SCENES, softmax(logits[:, : len(SCENES)], axis=1).T, strict=True))
    found = {room: sum(scenes[scene] for scene in SCENES if ROOM_OF_SCENE[scene] == room) for room in ROOMS}
    found |= dict(zip(CUES, expit(logits[:, len(SCENES) :]).T, strict=True))
    found["indoors"] = sum(scenes[scene] for scene in INDOORS)
    found["place"] = 1 - sum(scenes[scene] for scene in NOT_PLACES)
    table = pd.DataFrame(found)
    # Written so that a gate whose head is untaught stays open.
    no_interior = (table["indoors"] < 0.5) | (table["render"] > 0.5)
    table.loc[no_interior, ["renovation", "window", "lighting", "damage"]] = np.nan
    table.loc[no_interior | (table["window"] < WINDOW_SEEN), ["modern_frames", "aluminium", "double_glazing"]] = np.nan
    table.loc[table["place"] < 0.5, ["render", "quality"]] = np.nan
    return table


def verdicts(logits: np.ndarray) -> pd.DataFrame:
    chance = probabilities(logits)
    rooms = chance[list(ROOMS)].to_numpy()
    known = ~np.isnan(rooms).any(axis=1)
    scene = pd.Series(np.array(SCENES)[logits[:, : len(SCENES)].argmax(axis=1)], dtype="str")
    frames, frames_confidence = _either(chance["modern_frames"], "modern", "old")
    glazing, glazing_confidence = _either(chance["double_glazing"], "double", "single")
    windows, windows_confidence = window_material(chance["modern_frames"], chance["aluminium"])
    return pd.DataFrame(
        {
            "room": pd.Series(np.array(ROOMS)[rooms.argmax(axis=1)], dtype="str").where(known),
            "room_confidence": rooms.max(axis=1),
            "scene": scene.where(known).mask(chance["render"] > 0.5, "render"),
            "renovation_score": chance["renovation"],
            "renovation_confidence": _confidence(chance["renovation"]),
            "window_visible_p": chance["window"],
            "frames": frames,
            "frames_confidence": frames_confidence,
            "windows": windows.where(frames.notna()),
            "windows_confidence": windows_confidence.where(frames.notna()),
            "glazing": glazing,
            "glazing_confidence": glazing_confidence,
            "lighting_score": chance["lighting"],
            "lighting_confidence": _confidence(chance["lighting"]),
            "damage_score": chance["damage"],
            "damage_confidence": _confidence(chance["damage"]),
            "quality_score": chance["quality"],
        }
    ).round(4)


def window_material(modern: pd.Series, aluminium: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Old frames are wooden; modern ones are aluminium or PVC."""
    material = pd.Series(np.where(aluminium > 0.5, "aluminium", "pvc"), modern.index, dtype="str")
    old = modern < 0.5
    confidence = (modern * _confidence(aluminium)).mask(old, 1 - modern)
    return material.mask(old, "wood").where(confidence.notna()), confidence


def _either(chance: pd.Series, yes: str, no: str) -> tuple[pd.Series, pd.Series]:
    sure = _confidence(chance) >= SURE_ENOUGH
    return pd.Series(np.where(chance > 0.5, yes, no), dtype="str").where(sure), _confidence(chance).where(sure)


def _confidence(chance: pd.Series) -> pd.Series:
    return np.maximum(chance, 1 - chance)
