import contextlib
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from multimodal_avm.encoders.pixels import decode_photo, photo_bytes
from multimodal_avm.errors import PhotoError

HEIC = Path(__file__).with_name("sideways.heic").read_bytes()  # `picture()`, stored on its side


def picture():
    image = Image.new("RGB", (96, 64), "white")
    image.paste((200, 30, 30), (0, 0, 48, 32))
    image.paste((30, 30, 200), (48, 32, 96, 64))
    return image


def saved(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def assert_shows(content, expected):
    image = decode_photo(content, 160)
    assert (image.mode, image.size) == ("RGB", expected.size)
    assert np.abs(np.asarray(image, int) - np.asarray(expected.convert("RGB"))).mean() < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_a_photo_taken_sideways_is_turned_upright(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert_shows(saved(picture().transpose(Image.Transpose.ROTATE_90), kind, exif=exif), picture())


def test_heic_is_turned_upright_once():
    assert_shows(HEIC, picture())


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("L", "JPEG"), ("P", "GIF")])
def test_colour_modes(mode, kind):
    converted = picture().quantize() if mode == "P" else picture().convert(mode)
    assert_shows(saved(converted, kind), converted if mode == "L" else picture())


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_not_clipped(kind):
    grey = picture().convert("L")
    assert_shows(saved(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), kind), grey)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF", "GIF"])
def test_transparent_parts_are_white(kind):
    pixels = np.array(picture().convert("RGBA"))
    pixels[pixels.min(axis=2) == 255] = 0
    assert_shows(saved(Image.fromarray(pixels), kind), picture())


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    assert_shows(saved(Image.merge("RGB", picture().split()[::-1]), "PNG", icc_profile=swapped), picture())
    assert_shows(saved(picture(), "PNG", icc_profile=b"nonsense"), picture())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIC"])
def test_a_truncated_file_is_refused(kind):
    content = HEIC if kind == "HEIC" else saved(picture(), kind)
    with pytest.raises(PhotoError, match=r"broken image|not an image"):
        decode_photo(content[: len(content) * 4 // 5], 160)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    content = saved(picture(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(PhotoError, match="120 megapixels"):
        decode_photo(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:], 160)


def test_a_108_megapixel_photo_is_read_small():
    assert decode_photo(saved(Image.new("L", (12_000, 9000), 90), "JPEG"), 160).size == (1500, 1125)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "HEIC"]), st.integers(0, 999), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_picture_or_a_photo_error(kind, place, noise):
    content = bytearray(HEIC if kind == "HEIC" else saved(picture(), kind))
    place %= len(content)
    content[place : place + len(noise)] = noise
    with contextlib.suppress(PhotoError):
        assert decode_photo(bytes(content), 160).mode == "RGB"


@pytest.mark.parametrize(
    ("path", "cause"), [("gone.jpg", "no such file"), ("https://example.com/a.jpg", "fetch-photos")]
)
def test_what_is_no_file_is_named(path, cause):
    with pytest.raises(PhotoError, match=cause):
        photo_bytes(path)
