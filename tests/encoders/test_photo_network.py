import json

import pytest
import torch
import transformers

from multimodal_avm.encoders.photo_network import PhotoNetwork
from multimodal_avm.encoders.spec import model_folder
from multimodal_avm.errors import InputError

BACKBONES = {
    "timm/resnet18.a1_in1k": 512,
    "microsoft/resnet-50": 2048,
    "google/vit-base-patch16-224": 768,
    "facebook/dinov2-small": 384,
}
TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
PIXELS = torch.randint(256, (2, 64, 64, 3), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


def embed(folder):
    with torch.no_grad():
        return PhotoNetwork(folder, 64).eval()(PIXELS)


@pytest.mark.parametrize(("name", "dimensions"), BACKBONES.items())
def test_a_backbone_runs_at_another_size_with_nothing_random_in_it(name, dimensions):
    first, second = embed(model_folder(name)), embed(model_folder(name))
    assert first.shape == (2, dimensions)
    assert torch.equal(first, second)
    assert not torch.allclose(first[0], first[1])


@pytest.mark.parametrize("kind", ["ViTForImageClassification", "SiglipVisionModel", "CLIPVisionModel", "timm"])
def test_a_saved_network_loads_the_same_and_remembers_its_size(kind, tmp_path):
    if kind == "timm":
        import timm
        from timm.models._hub import save_for_hf

        save_for_hf(timm.create_model("test_vit"), tmp_path / "base", safe_serialization=True)
    else:
        model = getattr(transformers, kind)
        model(model.config_class(**TINY)).save_pretrained(tmp_path / "base")
    PhotoNetwork(tmp_path / "base", 64).save(tmp_path / "copy")
    torch.testing.assert_close(embed(tmp_path / "copy"), embed(tmp_path / "base"))
    assert json.loads((tmp_path / "copy" / "config.json").read_text())["photo_size"] == 64


def test_a_text_model_is_refused(tmp_path):
    transformers.BertModel(transformers.BertConfig(vocab_size=9, **TINY)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="takes no images"):
        PhotoNetwork(tmp_path, 64)
