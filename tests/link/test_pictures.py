import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps

from multimodal_avm import stored
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link import RepostMatcher, merge_homes, pictures
from multimodal_avm.link.records import Records
from multimodal_avm.photos import read_photos


def drawing(seed):
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(60, 200, (6, 8, 3), np.uint8)).resize((320, 240), Image.Resampling.BICUBIC)
    for _ in range(25):
        corner = rng.integers(0, (300, 220))
        box = [*corner.tolist(), *(corner + rng.integers(15, 80, 2)).tolist()]
        ImageDraw.Draw(image).rectangle(box, tuple(rng.integers(0, 255, 3).tolist()))
    return image


def stamped(image):
    image = image.copy()
    ImageDraw.Draw(image).rectangle((20, 20, 120, 55), "red")
    return image


EDITS = [
    lambda image: image.crop((25, 10, 310, 220)),
    ImageOps.mirror,
    lambda image: ImageOps.expand(image, (0, 40), "white"),
    lambda image: stamped(ImageOps.mirror(image.crop((10, 20, 300, 240)))),
]


def miniatures(images):
    return pictures.miniatures(np.array([image.convert("L").resize((96, 96)) for image in images]))


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_photo_aligns_with_its_original_and_with_no_other(edit):
    originals = [drawing(seed) for seed in range(12)]
    before, after = miniatures(originals), miniatures(map(edit, originals))
    assert pictures.aligned_ssim(after, before).min() > pictures.LEAST_SSIM
    assert pictures.aligned_ssim(after, np.roll(before, 1, axis=0)).max() < pictures.LEAST_SSIM


def test_a_search_by_cells_finds_each_photo(monkeypatch):
    monkeypatch.setattr(pictures, "_PHOTOS_A_CELL", 10)
    rng = np.random.default_rng(0)
    small, numbers = miniatures(map(drawing, range(200))), np.arange(200, dtype=np.uint64)
    direction = rng.integers(-40, 40, (200, pictures.DIMENSIONS + pictures.LAYOUT))

    def photos(first, noise):
        moved = (direction + rng.integers(-noise, noise + 1, direction.shape)).astype(np.int8)
        hashes = rng.integers(1, 2**63, (200, 3), np.uint64)
        return pictures.Photos(np.arange(200), numbers + first, numbers + first, np.ones(200), hashes, moved, small)

    gallery = pictures.PhotoIndex.of(photos(0, 0))
    assert len(gallery.landmarks) > 10
    assert (gallery.identify(photos(1000, 10)).picture == numbers).mean() > 0.97


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """Eight homes, then reposts of the first four. Every ad also has a stock photo and a blank one."""
    folder = tmp_path_factory.mktemp("photos")
    drawing(99).save(folder / "stock.png")
    Image.new("RGB", (320, 240), "grey").save(folder / "blank.png")
    ads = []
    for number in range(12):
        home, names = number % 8, ["stock.png", "blank.png"]
        for shot in range(3):
            image = drawing(10 * home + shot)
            names.append(f"{number}-{shot}.jpg")
            (image if number < 8 else EDITS[home](image)).save(folder / names[-1])
        paths = [str(folder / name) for name in names]
        ads.append(
            {"listing_id": f"a{number}", "price": 200_000 - 1000 * number, "area_m2": 80 + home, "photos": paths}
        )
    return parse_listings(pd.DataFrame(ads))


def album_of(listings):
    return read_photos(listings, Encoders(Config(threads=1)))


def test_edited_photos_link_ads_and_stock_ones_do_not(link, shown):
    photo_results = album_of(shown)
    links = link(shown, photo_results)
    assert (links.homes[8:] == links.homes[:4]).all()
    assert len(set(links.homes)) == 8
    assert np.median(merge_homes(shown, links, photo_results)["photos"][links.homes[:4]].map(len)) == 5


def test_a_saved_matcher_recognises_edited_photos(link, shown, tmp_path):
    first, again = shown[:8], shown[8:].reset_index(drop=True)
    links = link(first, album_of(first))
    stored.dump(links.matcher, tmp_path)
    matcher = stored.restore(RepostMatcher, tmp_path)
    assert (matcher.predict(Records.of(again, None, album_of(again)))[0] == links.homes[:4]).all()
    assert len(matcher.without(links.homes[:1]).gallery.cell) == len(matcher.gallery.cell) - 3
