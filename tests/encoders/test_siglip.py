from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from multimodal_avm.config import Config
from multimodal_avm.datasets import draw_room
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.photo import PhotoEncoder
from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.pixels import encoder_input
from multimodal_avm.encoders.runtime import Runtime
from multimodal_avm.encoders.spec import SIGLIP, EncoderSpec
from multimodal_avm.photos.cam import GradCam
from multimodal_avm.photos.reading import judge_photos

TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
PIXELS = np.array(encoder_input(draw_room(True, True, np.random.default_rng(0)), 64))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**TINY)).save_pretrained(folder)
    return replace(EncoderSpec.find(str(folder), 64), cropped=True)


def embed(spec):
    with torch.no_grad():
        return PhotoNetwork.of(spec).eval()(torch.from_numpy(PIXELS)[None])


def test_only_new_models_under_160_pixels_are_cropped():
    small, usual = (EncoderSpec.for_photos(SIGLIP, size, 160) for size in (128, None))
    assert (small.cropped, usual.cropped) == (True, False)
    earlier = EncoderSpec(**{name: value for name, value in asdict(small).items() if name != "cropped"})
    assert not earlier.cropped and earlier.key != small.key
    assert not EncoderSpec.for_photos("timm/resnet18.a1_in1k", 128, 160).cropped


def test_a_cropped_network_is_saved_as_one(tiny, tmp_path):
    PhotoNetwork.of(tiny).save(tmp_path)
    saved = EncoderSpec.for_photos(str(tmp_path), None, 160)
    assert (saved.size, saved.cropped) == (64, True)
    torch.testing.assert_close(embed(saved), embed(tiny))
    assert not torch.allclose(embed(replace(tiny, cropped=False)), embed(tiny))


def test_a_cropped_network_can_be_trained_and_mapped(tiny):
    network = PhotoNetwork.of(tiny)
    network(torch.from_numpy(PIXELS)[None]).square().sum().backward()
    assert all(weight.grad.any() for name, weight in network.named_parameters() if "embedding" in name)
    [heat] = GradCam(PhotoEncoder(tiny, Runtime("cpu", "float32", 1))).maps(PIXELS, np.eye(32)[:1])
    assert heat.shape == (64, 64) and heat.std() > 0


def test_rooms_are_still_told_apart_at_128_pixels(shared_data):
    folder = shared_data / "photos" / "spain-grey"
    answers = pd.read_csv(folder / "answers.csv")[:20]
    encoders = Encoders(Config(preset="fast", device="cpu", precision="float32", photos={"size": 128}))
    found = judge_photos([str(folder / path) for path in answers["path"]], encoders)
    assert (found["room"] == answers["room"]).mean() >= 0.8
