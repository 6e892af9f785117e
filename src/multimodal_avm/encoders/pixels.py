"""Opens a photo as a person sees it, no larger than needed."""

import io
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from multimodal_avm.errors import PhotoError

MAX_BYTES = 200 * 2**20
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")


def photo_bytes(path: str | Path) -> bytes:
    try:
        if not Path(path).is_file():
            raise PhotoError("no such file")
        if Path(path).stat().st_size > MAX_BYTES:
            raise PhotoError(f"larger than {MAX_BYTES >> 20} MB")
        return Path(path).read_bytes()
    except OSError as error:
        raise PhotoError(error.strerror) from error


def decode_photo(content: bytes, side: int) -> Image.Image:
    """An upright RGB picture. A JPEG is decoded at the smallest scale that keeps `side` pixels each way."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise PhotoError(f"more than {MAX_PIXELS // 10**6} megapixels")
        image.draft("RGB", (side, side))
        return ImageOps.exif_transpose(image).convert("RGB")
    except UnidentifiedImageError as error:
        raise PhotoError("not an image") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise PhotoError(f"broken image: {error}") from error
