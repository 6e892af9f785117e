from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders


@pytest.fixture(scope="session")
def siglip():
    return Encoders(Config(preset="fast", threads=1))


@pytest.fixture(scope="session")
def backbone():
    """Encoders on a backbone that has no prompts."""

    def make(name="timm/resnet18.a1_in1k", teacher=False, size=64):
        photos = {"encoder": str(name), "size": size, "teacher": teacher}
        return Encoders(Config(preset="fast", precision="float32", threads=1, photos=photos))

    return make


@pytest.fixture(scope="session")
def tinted(tmp_path_factory):
    """Forty blotchy pictures, from red to blue."""
    folder, random = tmp_path_factory.mktemp("tinted"), np.random.default_rng(0)
    paths = [str(folder / f"{number:02}.png") for number in range(40)]
    for path, level in zip(paths, np.linspace(0, 150, len(paths)), strict=True):
        blots = random.integers(100, size=(4, 4, 3)) + np.array([150 - level, 60, level])
        Image.fromarray(blots.astype(np.uint8)).resize((80, 60), Image.Resampling.BICUBIC).save(path)
    return paths


@pytest.fixture(scope="session")
def floor_plan(tmp_path_factory):
    image = Image.new("RGB", (400, 300), "white")
    draw = ImageDraw.Draw(image)
    rooms = {
        "Living": (30, 30, 220, 180),
        "Bedroom": (220, 30, 370, 180),
        "Kitchen": (30, 180, 170, 270),
        "Bath": (270, 180, 370, 270),
    }
    draw.rectangle((30, 30, 370, 270), outline="black", width=7)
    for name, (left, top, right, bottom) in rooms.items():
        draw.rectangle((left, top, right, bottom), outline="black", width=4)
        draw.text(((left + right) / 2, (top + bottom) / 2), name, "black", anchor="mm", font_size=14)
        draw.pieslice((left - 15, top - 28, left + 45, top + 32), 0, 90, "white", "black")
    path = tmp_path_factory.mktemp("plan") / "plan.png"
    image.save(path)
    return str(path)


@pytest.fixture(scope="session")
def labelled(shared_data):
    labels = pd.read_csv(Path(__file__).with_name("model_labelled.csv"))
    return labels.assign(path=[str(shared_data / path) for path in labels["path"]])
