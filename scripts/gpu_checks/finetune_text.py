"""Fine-tuning the text encoder in mixed precision learns what it learns on the CPU, and resumes to the same weights."""

import random
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from gpu_checks.kit import Kit, Result, timed
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.finetuning import Schedule
from multimodal_avm.text.ner.finetune import TaggingNetwork, finetune_text, weakly_labelled

OPENINGS = ("renovated flat", "bright flat", "flat in 1978")
DETAILS = ("85 sqm", "2 bedrooms", "lift", "bathroom", "view", "near floor", "bright and bright")


def check(kit: Kit) -> list[Result]:
    rng = random.Random(0)
    texts = [f"{rng.choice(OPENINGS)} with {' , '.join(rng.sample(DETAILS, 4))} ." for _ in range(80)]
    ads = pd.DataFrame({"description": texts})
    schedule = Schedule(3, 8, 2e-5, 2e-3, checkpoint_steps=10)

    def learn_on(device: str, out: Path) -> float:
        precision = "float32" if device == "cpu" else "auto"
        encoders = Encoders(Config(device=device, precision=precision, text={"encoder": kit.text_encoder}))
        scores = finetune_text(weakly_labelled(ads, ads[[]], encoders, len(ads)), [], encoders, schedule, out)
        return scores.loc["all", "f1"]

    whole, resumed = kit.folder / "tuned-text", kit.folder / "resumed-text"
    ours, gpu_seconds = timed(lambda: learn_on(kit.device, whole))
    theirs, cpu_seconds = timed(lambda: learn_on("cpu", kit.folder / "tuned-text-cpu"))
    # Stopping at the very end leaves the last checkpoint, a few steps short.
    with suppress(InterruptedError), patch.object(TaggingNetwork, "save", side_effect=InterruptedError):
        learn_on(kit.device, resumed)
    learn_on(kit.device, resumed)
    same = len({(folder / "model.safetensors").read_bytes() for folder in (whole, resumed)}) == 1
    comparison = f"held-out F1 {ours:.3f}, CPU {theirs:.3f}; resumed to {'the same' if same else 'other'} weights"
    return [Result("Text fine-tuning", gpu_seconds, cpu_seconds, comparison, same and ours > max(0.8, theirs - 0.05))]
