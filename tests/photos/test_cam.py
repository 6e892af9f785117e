import numpy as np
import pytest
from PIL import Image
from skimage import data

from multimodal_avm.photos.cam import GradCam


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "facebook/dinov2-small"])
def test_the_map_finds_the_object_that_the_direction_stands_for(name, backbone):
    encoders = backbone(name, size=168)
    background = Image.fromarray(data.grass()).convert("RGB").resize((168, 168))
    cat = Image.fromarray(data.chelsea()[:, 80:380])
    scene = background.copy()
    scene.paste(cat.resize((84, 84)), (84, 0))
    with_cat, without = (e / np.linalg.norm(e) for e in encoders.photo.backend([np.array(scene), np.array(background)]))
    towards, away = GradCam(encoders.photo).maps(np.array(scene), np.stack([with_cat - without, without - with_cat]))
    assert (towards > np.quantile(towards, 0.9))[:84, 84:].sum() > 0.5 * 0.1 * 168**2  # twice what chance would give
    np.testing.assert_allclose(away, -towards, atol=1e-4)
