"""Rebuilds the prompted photo heads from photos/prompts.toml, so that no text tower loads at run time."""

import tomllib
from collections.abc import Callable

import numpy as np

from multimodal_avm.encoders.spec import SIGLIP, model_folder
from multimodal_avm.photos.heads import CUES, EXPOSURE, PROMPTED, SCENES, PhotoHeads
from multimodal_avm.stored import dump

Embed = Callable[[list[str]], np.ndarray]


def text_tower() -> Embed:
    import torch
    from transformers import AutoTokenizer, SiglipTextModel

    folder = model_folder(SIGLIP)
    tower, tokenizer = SiglipTextModel.from_pretrained(folder).eval(), AutoTokenizer.from_pretrained(folder)

    @torch.inference_mode()
    def embed(prompts: list[str]) -> np.ndarray:
        # SigLIP pools the last position, and was trained with every text padded to 64 tokens.
        ids = tokenizer(prompts, padding="max_length", max_length=64, return_tensors="pt").input_ids
        return torch.nn.functional.normalize(tower(input_ids=ids).pooler_output).numpy()

    return embed


def prompted_heads(embed: Embed) -> PhotoHeads:
    book = tomllib.loads(PROMPTED.with_name("prompts.toml").read_text(encoding="utf-8"))
    prompts = book["drawings"] | {
        scene: [template.format(subject) for subject in subjects for template in book["templates"]]
        for scene, subjects in book["scenes"].items()
    }
    rows = []
    for scene in SCENES:
        vector = embed(prompts[scene]).mean(axis=0)
        scale, shift = book["scene_scale"], book["scene_shifts"].get(scene, 0)
        rows.append([*(scale * vector / np.linalg.norm(vector)), *[0] * len(EXPOSURE), shift])
    for cue in (book["cues"][name] for name in CUES):
        vector = embed(cue["yes"]).mean(axis=0) - embed(cue["no"]).mean(axis=0)
        rows.append([*(cue["scale"] * vector), *(cue.get(name, 0) for name in EXPOSURE), cue["shift"]])
    return PhotoHeads(np.array(rows, np.float32))


if __name__ == "__main__":
    dump(prompted_heads(text_tower()), PROMPTED)
