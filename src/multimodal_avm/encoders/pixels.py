"""Opens a photo as a person sees it, no larger than needed."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from multimodal_avm.errors import PhotoError
from multimodal_avm.heic import heic_as_tiff, is_heic
from multimodal_avm.reasons import because

MAX_BYTES = 200 * 2**20
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")

# Pillow warns from 89 megapixels, which phones now exceed; `MAX_PIXELS` is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def photo_bytes(path: str | Path) -> bytes:
    if str(path).lower().startswith(("http://", "https://")):
        raise PhotoError(because("photo_url"))
    try:
        if not Path(path).is_file():
            raise PhotoError(because("photo_missing"))
        if Path(path).stat().st_size > MAX_BYTES:
            raise PhotoError(because("photo_bytes", limit=MAX_BYTES >> 20))
        return Path(path).read_bytes()
    except OSError as error:
        raise PhotoError(because("photo_unopened", detail=error.strerror)) from error


def decode_photo(content: bytes, side: int) -> Image.Image:
    """An upright sRGB picture. A JPEG is decoded at the smallest scale that keeps `side` pixels each way."""
    too_large = PhotoError(because("photo_pixels", limit=MAX_PIXELS // 10**6))
    try:
        content = heic_as_tiff(content, MAX_PIXELS) if is_heic(content) else content
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        image.draft("RGB", (side, side))
        ImageOps.exif_transpose(image, in_place=True)
        return _on_white(_in_srgb(_in_8_bits(image)))
    except PhotoError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise PhotoError(because("not_an_image")) from error
    except Exception as error:  # on damaged bytes, decoders raise anything from EOFError to struct.error
        raise PhotoError(because("broken_image", detail=str(error).strip() or type(error).__name__)) from error


def encoder_input(image: Image.Image, side: int) -> Image.Image:
    """The whole picture, squeezed rather than cropped, as rooms' windows are often at the edge."""
    return image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deep greys at 255, to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    return Image.fromarray(
        (np.asarray(image) * np.float32(255 if image.mode == "F" else 1 / 257)).clip(0, 255).round().astype(np.uint8)
    )


def _in_srgb(image: Image.Image) -> Image.Image:
    """Apply the colour profile: without it, CMYK looks garish and wide-gamut colours look dull."""
    if image.mode not in ("RGB", "CMYK") or not (profile := image.info.get("icc_profile")):
        return image
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return image
        return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (ImageCms.PyCMSError, OSError):  # viewers ignore a broken profile too
        return image


def _on_white(image: Image.Image) -> Image.Image:
    """Transparent parts show the page, whatever colour is stored under them."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    page, image = Image.new("RGB", image.size, "white"), image.convert("RGBA")
    page.paste(image, mask=image)
    return page
