"""Turns HEIC into TIFF in a process of its own, since a damaged file can crash the decoder.

It stands outside `encoders` so that the process imports next to nothing.
"""

import io
import subprocess
import sys

from PIL import Image, ImageOps

from multimodal_avm.errors import PhotoError
from multimodal_avm.reasons import because

MAX_SECONDS = 120
_TOO_LARGE = 3


def is_heic(content: bytes) -> bool:
    return content[4:8] == b"ftyp" and b"avif" not in content[8:64]


def heic_as_tiff(content: bytes, max_pixels: int) -> bytes:
    command = [sys.executable, "-P", "-m", __name__, str(max_pixels)]
    done = subprocess.run(command, input=content, capture_output=True, timeout=MAX_SECONDS, check=False)
    if done.returncode == _TOO_LARGE:
        raise Image.DecompressionBombError
    if done.returncode:
        raise PhotoError(because("broken_image", detail="it can't be decoded as HEIC"))
    return done.stdout


def _convert(max_pixels: int) -> None:
    import pi_heif

    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None
    image = Image.open(io.BytesIO(sys.stdin.buffer.read()), formats=["HEIF"])
    if image.width * image.height > max_pixels:
        sys.exit(_TOO_LARGE)
    ImageOps.exif_transpose(image, in_place=True)
    tiff = io.BytesIO()
    image.save(tiff, "TIFF", icc_profile=image.info.get("icc_profile"))
    sys.stdout.buffer.write(tiff.getvalue())


if __name__ == "__main__":
    _convert(int(sys.argv[1]))
