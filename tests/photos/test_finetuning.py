import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from multimodal_avm import AVM
from multimodal_avm.encoders.finetuning import Schedule
from multimodal_avm.errors import InputError
from multimodal_avm.photos import read_photos
from multimodal_avm.photos.finetuning import finetune_encoder, split_by_home
from multimodal_avm.photos.labels import Labels


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    import timm
    import torch
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("tiny")
    save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return folder


def test_no_home_or_photo_is_on_both_sides():
    photos = pd.DataFrame(
        {"row": np.repeat(np.arange(60), 2), "digest": [d for row in range(60) for d in (str(row), "stock")]}
    )
    homes = np.arange(60) // 3
    training, held_out = split_by_home(photos, homes, 0)
    assert held_out.sum() == 9
    assert not set(homes[photos["row"][training]]) & set(homes[photos["row"][held_out]])
    with pytest.raises(InputError, match="needs 10 homes"):
        split_by_home(photos, homes % 4, 0)


def test_photo_labels_teach_rooms_and_cues(tiny, tinted, backbone, tmp_path):
    ads, encoders = pd.DataFrame({"photos": [[path] for path in tinted]}), backbone(tiny)
    photo_results = read_photos(ads, encoders)
    given = pd.DataFrame({"room": ["kitchen"] * 20 + ["bathroom"] * 20, "damage": np.linspace(1, 0, 40)})
    schedule = Schedule(8, 4, 1e-3, 0.1)
    with pytest.raises(InputError, match="nothing to learn"):
        finetune_encoder(photo_results, Labels(ads[[]], given[[]]), np.arange(40), encoders, schedule, tmp_path / "out")
    report = finetune_encoder(
        photo_results, Labels(ads[[]], given), np.arange(40), encoders, schedule, tmp_path / "out"
    )
    photos = read_photos(ads, backbone(tmp_path / "out")).photos
    assert report["tuned"]["damage, photos"] > 0.7
    assert (photos["room"] == given["room"]).mean() > 0.8
    assert photos["renovation_score"].isna().all()


def test_the_command_learns_from_ads_resumes_after_a_kill_and_keeps_other_folders(tiny, tinted, mavm, tmp_path):
    pd.DataFrame({"photos": tinted, "renovation": ["none"] * 20 + ["full"] * 20}).to_csv(
        tmp_path / "ads.csv", index=False
    )
    (tmp_path / "c.toml").write_text('precision = "float32"\ndevice = "cpu"\n[photos]\nteacher = false\n')
    command = ["finetune", "photos", tmp_path / "ads.csv", "--config", tmp_path / "c.toml", "--encoder", tiny]
    command += ["--size", 32, "--epochs", 8, "--checkpoint-steps", 5, "--threads", 1, "--out"]
    with subprocess.Popen([sys.executable, "-m", "multimodal_avm", *map(str, command), tmp_path / "out"]) as first:
        while first.poll() is None and not (tmp_path / "out.checkpoint").exists():
            time.sleep(0.01)
        first.kill()
    assert "resuming from step" in mavm(*command, tmp_path / "out").stderr
    assert not (tmp_path / "out.checkpoint").exists()
    assert json.loads((tmp_path / "out" / "finetuning.json").read_text())["tuned"]["renovation, ads"] > 0.5
    before, after = (load_file(folder / "model.safetensors") for folder in (tiny, tmp_path / "out"))
    assert any(not np.array_equal(before[name], after[name]) for name in after)
    assert "won't be replaced" in mavm(*command, tmp_path, code=2).stderr


def test_a_tuned_encoder_trains_a_model_whose_value_can_be_drawn(tiny, tinted, backbone, mavm, tmp_path):
    ads, encoders = pd.DataFrame({"photos": [[path] for path in tinted]}), backbone(tiny)
    labels = Labels(pd.DataFrame({"renovation": np.linspace(0, 1, 40)}), ads[[]])
    finetune_encoder(
        read_photos(ads, encoders), labels, np.arange(40), encoders, Schedule(4, 4, 1e-3, 0.1), tmp_path / "out"
    )
    area = np.random.default_rng(0).permutation(np.arange(60, 100))
    ads = pd.DataFrame({"photos": tinted, "area_m2": area, "price": (area * np.geomspace(1000, 4000, 40)).round()})
    AVM(backbone(tmp_path / "out").config).fit(ads).save(tmp_path / "model")
    ads.tail(1).to_csv(tmp_path / "one.csv", index=False)
    (tmp_path / "c.toml").write_text('precision = "float32"\nthreads = 1\n')
    mavm(
        "photos",
        "--ads",
        "one.csv",
        "--model",
        "model",
        "--cam",
        "cam",
        "--out",
        "p.csv",
        "--config",
        "c.toml",
        cwd=tmp_path,
    )
    assert sorted(path.name for path in (tmp_path / "cam").iterdir()) == ["0001-39-renovation.jpg", "0001-39-value.jpg"]
