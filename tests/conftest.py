import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from multimodal_avm import AVM
from multimodal_avm.datasets import generate_homes, generate_town

settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """An empty cache of listings, beside the user's prepared encoders, which are slow to make."""
    prepared = Path(os.environ.get("MAVM_CACHE") or user_cache_path("multimodal-avm")) / "encoders"
    prepared.mkdir(parents=True, exist_ok=True)
    folder = tmp_path_factory.mktemp("cache")
    (folder / "encoders").symlink_to(prepared.resolve())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAVM_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not here")
    return folder


@pytest.fixture(scope="session")
def mavm():
    """Runs the real command in its own process."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "multimodal_avm", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def plain_model():
    """A small market of plain columns: the exact process, and CV+."""
    return AVM().fit(generate_homes(500))


@pytest.fixture(scope="session")
def large_model():
    """The low-rank process, learned comparables, and calibration out of time."""
    return AVM().fit(generate_homes(4200))


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Generated ads with prose and pictures: some to train on, and some new ones."""
    ads = generate_town(70, photo_folder=tmp_path_factory.mktemp("pictures"))
    is_new = ads["listing_id"].str.match(r"home-0-6\d")
    return ads[~is_new].reset_index(drop=True), ads[is_new].reset_index(drop=True)


@pytest.fixture(scope="session")
def town_model(town):
    return AVM({"preset": "fast", "model": {"text": "on", "photos": "on"}}).fit(town[0])


@pytest.fixture(scope="session")
def browser():
    """Chromium, from PATH."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
