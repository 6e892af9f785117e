"""Runs every example of the manual: each page's blocks in order, in a folder of their own."""

import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import osmium
import pytest

from multimodal_avm import Config
from multimodal_avm.datasets import generate_homes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SERVER = r"mavm serve|mavm audit(?!.*--(export|import|labels))"
USUAL_PORT = r"\b(8000|8765)\b"
# The README's first two commands install the project; scripts/check_release.sh runs them in a fresh clone.
SETUP = ("python3.14 -m venv", "scripts/test", "pip install")


def blocks_of(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def with_blocks(*languages):
    pages = [page for page in PAGES if blocks_of(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=[page.stem for page in pages])


@pytest.fixture(scope="module")
def start(town, town_model, tmp_path_factory):
    """What every page may take for granted."""
    folder = tmp_path_factory.mktemp("start")
    for name, ads in zip(("ads.csv", "new_ads.csv"), town, strict=True):
        ads.to_csv(folder / name, index=False)
    town_model.save(folder / "model")
    (folder / "models").symlink_to(ROOT / "models")
    return folder


def add_map(folder):
    small = runpy.run_path(str(ROOT / "tests" / "space" / "conftest.py"))
    (folder / "town.osm").write_text(small["town_xml"](), encoding="utf-8")
    with osmium.SimpleWriter(folder / "city.osm.pbf") as writer:
        for element in osmium.FileProcessor(folder / "town.osm"):
            writer.add(element)
    small["write_feed"](folder / "bus.zip")
    ads = generate_homes(80)
    ads[["lon", "lat"]] = [small["degrees"](*point) for point in np.random.default_rng(0).uniform(0, 2000, (80, 2))]
    ads.to_csv(folder / "ads.csv", index=False)
    ads[["listing_id", "lat", "lon"]][:3].rename(columns={"listing_id": "id"}).to_csv(
        folder / "points.csv", index=False
    )


def add_saved_page(folder):
    (folder / "saved-pages").mkdir()
    home = '{"@type": "Apartment", "sku": "a1", "floorSize": {"value": 80}, "offers": {"price": 150000}}'
    (folder / "saved-pages" / "a1.html").write_text(f'<script type="application/ld+json">{home}</script>')


EXTRA_FILES = {"space": add_map, "scraping": add_saved_page}


@with_blocks("sh", "python")
def test_the_examples_run(page, start, tmp_path):
    folder = shutil.copytree(start, tmp_path / "work", symlinks=True)
    EXTRA_FILES.get(page.stem, lambda _: None)(folder)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    place = {"cwd": folder, "env": os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}, "text": True}
    python = ""
    with ExitStack() as servers:
        for language, code in blocks_of(page, "sh", "python"):
            code = re.sub(USUAL_PORT, str(port), code)
            if language == "python":
                python += code  # a page's blocks build on each other
                continue
            for line in filter(None, code.replace("\\\n", " ").splitlines()):
                if re.match(SERVER, line):
                    servers.close()
                    serve(line, port, place, servers)
                elif not line.startswith(SETUP):
                    run(["bash", "-eo", "pipefail", "-c", line], place)
        if python:
            run([sys.executable, "-c", python], place)


def run(command, place):
    done = subprocess.run(command, capture_output=True, check=False, timeout=900, **place)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr[-3000:]}"


def serve(line, port, place, servers):
    line = re.sub(r" --port \d+|\s+#.*|\s*&$", "", line) + f" --port {port}"
    server = servers.enter_context(subprocess.Popen(["bash", "-c", line], start_new_session=True, **place))
    servers.callback(os.killpg, server.pid, signal.SIGKILL)
    for _ in range(600):
        assert server.poll() is None, line
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail(f"{line}: nothing listens")


@with_blocks("toml")
def test_the_settings_shown_are_valid(page):
    for _, code in blocks_of(page, "toml"):
        settings = tomllib.loads(code)
        assert settings
        if settings.keys() & Config.model_fields.keys():
            Config.model_validate(settings)


def test_every_block_names_its_language():
    assert [page.name for page in PAGES if blocks_of(page, "")] == []
