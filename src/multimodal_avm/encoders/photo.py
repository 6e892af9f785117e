"""The one photo pass: each photo's embedding and a grey thumbnail, from one decoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from PIL import Image

from multimodal_avm.encoders.base import Encoder
from multimodal_avm.encoders.cache import Entry, digest_of
from multimodal_avm.encoders.pixels import decode_photo, encoder_input, photo_bytes
from multimodal_avm.encoders.runtime import map_ahead, run_ahead
from multimodal_avm.errors import PhotoError
from multimodal_avm.progress import track

THUMBNAIL_SIDE = 96


@dataclass(frozen=True)
class EncodedPhoto:
    digest: str  # of the file's bytes
    embedding: np.ndarray  # of unit length
    thumbnail: np.ndarray  # grey, squeezed to a square: for hashes, SSIM and exposure
    aspect: np.ndarray  # one number: width over height


@dataclass(frozen=True)
class _Opened:
    digest: str
    entry: Entry
    pixels: np.ndarray | None  # None when the entry came from the cache, and is whole


class PhotoEncoder(Encoder):
    kind = "photo"

    def encode(self, paths: Sequence[str]) -> Iterator[EncodedPhoto | PhotoError]:
        """Start to encode photos, in order. One that can't be read gives its error in its place."""
        chunks = run_ahead(self._chunks(paths), self.runtime)
        return track(chain.from_iterable(chunks), "Looking at photos", len(paths))

    def _chunks(self, paths: Sequence[str]) -> Iterator[list[EncodedPhoto | PhotoError]]:
        # The next chunk is decoded while the device works on this one.
        opened = map_ahead(self._open, paths, self.runtime.threads, ahead=self.runtime.chunk)
        made: dict[str, Entry] = {}
        while chunk := list(islice(opened, self.runtime.chunk)):
            # The last chunk's photos were not yet in the cache when these were opened.
            made = self._embed([photo for photo in chunk if isinstance(photo, _Opened)], made)
            yield [
                item if isinstance(item, PhotoError) else EncodedPhoto(item.digest, **made[item.digest])
                for item in chunk
            ]

    def _embed(self, photos: list[_Opened], known: dict[str, Entry]) -> dict[str, Entry]:
        entries = {photo.digest: known.get(photo.digest, photo.entry) for photo in photos}
        new = {photo.digest: photo.pixels for photo in photos if photo.pixels is not None and photo.digest not in known}
        if new:
            for digest, embedding in zip(new, self.backend(list(new.values())), strict=True):
                entries[digest]["embedding"] = embedding / max(np.linalg.norm(embedding), 1e-9)
            self._write_cache({digest: entries[digest] for digest in new})
        return entries

    def _open(self, path: str) -> _Opened | PhotoError:
        try:
            content = photo_bytes(path)
            digest = digest_of(content)
            if cached := self._read_cache([digest]):
                return _Opened(digest, cached[digest], None)
            image = decode_photo(content, self.spec.size)
        except PhotoError as error:
            return error
        square = encoder_input(image, self.spec.size)
        thumbnail = square.convert("L").resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BICUBIC)
        entry = {"thumbnail": np.array(thumbnail), "aspect": np.array(image.width / image.height, np.float32)}
        return _Opened(digest, entry, np.array(square))
