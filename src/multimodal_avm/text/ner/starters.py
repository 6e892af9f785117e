"""The heads that work with no training: one for each preset's encoder, and the one in a fine-tuned encoder's folder."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from multimodal_avm import stored
from multimodal_avm.encoders.spec import TEXT_PRESETS, EncoderSpec
from multimodal_avm.text.ner.head import Head

HEAD_FOLDER = "head"


def shipped_folder(preset: str) -> Path:
    return Path(__file__).parents[1] / "starters" / preset


def save_head(head: Head, folder: Path) -> None:
    stored.dump(replace(head, weights=head.weights.astype(np.float16)), folder)


@cache
def starter_head(spec: EncoderSpec) -> Head | None:
    """None for an encoder that is neither a preset's nor fine-tuned here: it has no head until `train` fits one."""
    folders = [shipped_folder(preset) for preset, (name, _) in TEXT_PRESETS.items() if name == spec.name]
    folder = folders[0] if folders else Path(spec.name) / HEAD_FOLDER
    if not folder.is_dir():
        return None
    head = stored.restore(Head, folder)
    return replace(head, weights=head.weights.astype(np.float32))
