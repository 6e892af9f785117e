"""Downloading photos, and making them fit to keep."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from multimodal_avm.config import Config
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.errors import MavmError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.ingest.blur import safe_to_show
from multimodal_avm.ingest.downloads import erase_downloads

FACE = np.s_[80:170, 185:265]


def jpeg(image):
    exif = Image.Exif()
    exif[0x013B] = "A Photographer"
    image.save(saved := io.BytesIO(), "JPEG", exif=exif, comment="A Photographer", quality=95)
    return 200, {"Content-Type": "image/jpeg"}, saved.getvalue()


def detail(image, place):
    return np.abs(np.diff(np.asarray(image.convert("L"), float)[place], 2)).mean()


def test_nothing_is_fetched_unless_asked_nor_from_a_private_network_unless_named(new_site, read, caplog):
    site = new_site()
    table = f"id,photos\na,{site.url}/1.jpg"
    assert read(table)["photos"][0] == [f"{site.url}/1.jpg"]
    assert read(table, fetch_photos=True)["photos"][0] == [f"{site.url}/1.jpg"]
    assert "read.photo_hosts" in caplog.text
    assert site.visits == []


def test_each_url_is_tried_once_and_a_kept_photo_is_blurred_bare_and_can_be_erased(new_site, read, caplog):
    site, other = new_site(), new_site()
    portrait = Image.fromarray(data.astronaut())
    site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/a%20b.jpg": jpeg(portrait),
        "/page.jpg": "<html>",
        "/away.jpg": (302, {"Location": f"{other.url}/1.jpg"}, ""),
    }
    urls = [f"{site.url}/{name}.jpg" for name in ("a b", "page", "away", "private", "gone")]
    settings = {"fetch_photos": True, "photo_hosts": [site.url.removeprefix("http://")]}
    listings = read(f"id,photos\na,{'|'.join(urls)}", **settings)
    kept, *rest = listings["photos"][0]

    assert rest == urls[1:]
    assert all(cause in caplog.text for cause in ("not an image", "not allowed", "robots.txt forbids", "HTTP 404"))
    assert other.visits == []
    assert b"Photographer" not in Path(kept).read_bytes()
    assert detail(Image.open(kept), FACE) < detail(portrait, FACE) / 5
    assert read(f"id,photos\na,{urls[0]}", **settings)["photos"][0] == [kept]
    assert site.paths().count("/a%20b.jpg") == 1
    for changed in (listings.copy(), listings.assign(floor="3rd")):
        parse_listings(changed, Config(read=settings))
    assert site.paths().count("/gone.jpg") == 1
    assert erase_downloads([digest_of(Path(kept).read_bytes())]) == 1
    assert not Path(kept).exists()


def test_photos_set_to_expire_end_with_the_program(new_site, tmp_path):
    site = new_site()
    site.pages = {"/1.jpg": jpeg(Image.new("RGB", (64, 64)))}
    (tmp_path / "ads.csv").write_text(f"id,photos\na,{site.url}/1.jpg")
    program = (
        "import os; from multimodal_avm.config import Config; from multimodal_avm.ingest import read_listings\n"
        "config = Config(read={'fetch_photos': True, 'keep_photos': False, 'photo_hosts': ['127.0.0.1']})\n"
        "[path] = read_listings('ads.csv', config).photos[0]; assert os.path.isfile(path); print(path)"
    )
    path = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not Path(path.stdout.strip()).parent.exists()


def test_a_photo_of_things_keeps_its_pixels_and_loses_its_metadata():
    cup = Image.open(io.BytesIO(jpeg(Image.fromarray(data.coffee()))[2]))
    safe = safe_to_show(cup)
    assert safe.tobytes() == cup.tobytes()
    assert cup.info
    assert not safe.info


def test_no_photo_gets_through_without_the_detector(tmp_path):
    with pytest.raises(MavmError, match="detector"):
        safe_to_show(Image.new("RGB", (64, 64)), str(tmp_path))
