"""Turns the heads' outputs into verdicts on each photo, abstaining where the photo can't show the answer."""

import numpy as np
import pandas as pd

from multimodal_avm.photos.heads import CUES, INDOORS, NOT_PLACES, ROOM_OF_SCENE, SCENES, sigmoid

ROOMS = ("kitchen", "bathroom", "bedroom", "living", "exterior", "floor_plan", "other")
# Below this confidence, a verdict on windows is withheld.
SURE_ENOUGH = 0.55
WINDOW_SEEN = 0.75


def chances(logits: np.ndarray) -> pd.DataFrame:
    """The chance of each room, each cue and of being `indoors` or a `place` at all; NaN where a head can't say."""
    odds = np.exp(logits[:, : len(SCENES)] - logits[:, : len(SCENES)].max(axis=1, keepdims=True))
    scenes = dict(zip(SCENES, odds.T / odds.sum(axis=1), strict=True))
    found = {room: sum(scenes[scene] for scene in SCENES if ROOM_OF_SCENE[scene] == room) for room in ROOMS}
    found |= dict(zip(CUES, sigmoid(logits[:, len(SCENES) :]).T, strict=True))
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
    chance = chances(logits)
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
