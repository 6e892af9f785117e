import shutil
import subprocess
import sys

import pandas as pd
import pytest


@pytest.fixture
def folder(tmp_path, floor_plan):
    (tmp_path / "in" / "deeper").mkdir(parents=True)
    shutil.copy(floor_plan, tmp_path / "in" / "deeper" / "PLAN.PNG")
    (tmp_path / "in" / "notes.txt").write_text("no photo")
    (tmp_path / "in" / ".DS_Store").write_text("hidden")
    return tmp_path / "in"


def test_every_file_gets_a_row_without_torch(folder, siglip, floor_plan):
    list(siglip.photo.encode([floor_plan]))  # preparing an encoder does need torch, once
    out = folder / "photos.csv"
    out.write_text("from an earlier run")
    command = [sys.executable, "-X", "importtime", "-m", "multimodal_avm", "photos", folder, "--out", out]
    imports = subprocess.run([*command, "--preset", "fast"], capture_output=True, text=True, check=True).stderr
    table = pd.read_csv(out, keep_default_na=False)
    assert table[["room", "skipped"]].to_numpy().tolist() == [["floor_plan", ""], ["", "not an image"]]
    assert siglip.runtime.device == "cuda" or "torch" not in imports


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone"], "no such file"),
        ([], "either photos"),
        ([".", "--cam", "c", "--cam-head", "value"], "--ads and --model"),
    ],
)
def test_wrong_usage(arguments, cause, mavm, tmp_path):
    assert cause in mavm("photos", *arguments, "--out", "out.csv", code=2, cwd=tmp_path).stderr
