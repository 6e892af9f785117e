"""Groups photos into pictures: a picture is a photo with all its edited copies."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from multimodal_avm.link import pixels
from multimodal_avm.link.hashing import Index, components, distinct_pairs, mix

if TYPE_CHECKING:
    from multimodal_avm.photos import PhotoResults

DIMENSIONS = 256
NEIGHBOURS = 4
LEAST_COSINE = 0.42
MOST_BITS_APART = 10
LEAST_ROUGH_FIT = 0.45
LEAST_SSIM = 0.5
# Other flats in a building have the same outside, and often the same plan.
SHARED_ROOM_WORTH = 0.5
_PHOTOS_A_CELL, _CELLS_PROBED, _AT_ONCE = 1000, 8, 1000
_LENGTH = 400


@dataclass
class Photos:
    """One row for each photo of an ad."""

    row: np.ndarray
    digest: np.ndarray
    picture: np.ndarray  # the digest of one of its picture's photos
    worth: np.ndarray  # how much it says about the home, from 0 to 1
    hashes: np.ndarray
    direction: np.ndarray  # the embedding, projected, then the layout, which a logo's words don't move
    miniature: np.ndarray

    @classmethod
    def of(cls, photo_results: "PhotoResults | None") -> Self:
        if photo_results is None or photo_results.photos.empty:
            nothing, small = np.zeros(0, np.uint64), np.zeros((0, pixels.SIDE, pixels.SIDE), np.uint8)
            hashes, direction = np.zeros((0, 3), np.uint64), np.zeros((0, DIMENSIONS + pixels.LAYOUT), np.int8)
            return cls(np.zeros(0, np.int64), nothing, nothing, np.zeros(0), hashes, direction, small)
        digest = np.array([int(text[:16], 16) for text in photo_results.photos["digest"]], np.uint64)
        small = pixels.miniatures(photo_results.thumbnails)
        signs = (mix(np.arange(photo_results.embeddings.shape[1] * DIMENSIONS, dtype=np.uint64)) & 1) * 2.0 - 1

        def describe(part: slice) -> tuple[np.ndarray, ...]:
            vectors = np.hstack(
                [photo_results.embeddings[part] @ signs.reshape(-1, DIMENSIONS), pixels.layouts(small[part])]
            )
            return pixels.is_flat(small[part]), pixels.perceptual_hashes(small[part]), _rounded(vectors)

        parts = [describe(slice(start, start + _AT_ONCE)) for start in range(0, len(small), _AT_ONCE)]
        flat, hashes, direction = map(np.concatenate, zip(*parts, strict=True))
        worth = np.where(photo_results.photos["room"].isin(("exterior", "floor_plan")), SHARED_ROOM_WORTH, 1.0) * ~flat
        return cls(photo_results.photos["row"].to_numpy(np.int64), digest, digest, worth, hashes, direction, small)

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[positions] for field in fields(self)))

    def bare(self) -> Self:
        """Without what only a search needs."""
        return replace(self, direction=self.direction[:, :0], miniature=self.miniature[:, :0])

    def distinct(self) -> Self:
        """Each file once, by digest, without flat ones."""
        telling = np.flatnonzero(self.worth > 0)
        return self.take(telling[np.unique(self.digest[telling], return_index=True)[1]])


@dataclass
class Gallery:
    """Distinct photos, in cells of like embeddings so that a search need not visit them all."""

    photos: Photos
    centre: np.ndarray
    landmarks: np.ndarray
    cell: np.ndarray

    @classmethod
    def of(cls, photos: Photos) -> Self:
        photos = photos.distinct()
        count = len(photos.digest)
        # Encoders put all rooms in one narrow cone. The mean of a few photos would remove what two of them share.
        centre = photos.direction.sum(axis=0, dtype=np.float64) / (count + 10)
        directions = _rounded(photos.direction - centre)
        landmarks = directions[:: max(_PHOTOS_A_CELL, int(count**0.5))]
        return cls(photos, centre, landmarks, _nearest(directions, landmarks, 1)[0].ravel())

    def matches(self, photos: Photos) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions in `photos` and in the gallery that show one picture, and their SSIM."""
        from threadpoolctl import threadpool_limits

        # The products are small. On a busy machine, threads that wait for each other make them fifty times slower.
        with threadpool_limits(1, "blas"):
            left, right = distinct_pairs([self._by_hash(photos), self._by_embedding(photos)])
            ssim = (photos.digest[left] == self.photos.digest[right]).astype(np.float64)
            unsure, ours = np.flatnonzero(ssim == 0), self.photos.miniature
            unsure = unsure[pixels.rough_fit(photos.miniature[left[unsure]], ours[right[unsure]]) >= LEAST_ROUGH_FIT]
            ssim[unsure] = pixels.aligned_ssim(photos.miniature[left[unsure]], ours[right[unsure]])
        same = ssim >= LEAST_SSIM
        return left[same], right[same], ssim[same]

    def identify(self, photos: Photos) -> Photos:
        """Give each photo its picture in the gallery, whatever the other photos are."""
        if not len(photos.row) or not len(self.cell):
            return photos
        left, right, ssim = self.matches(photos)
        best_last = np.argsort(ssim, kind="stable")
        picture = photos.picture.copy()
        picture[left[best_last]] = self.photos.picture[right[best_last]]
        return replace(photos, picture=picture)

    def _by_hash(self, photos: Photos) -> tuple[np.ndarray, np.ndarray]:
        ours = self.photos.hashes
        left, right = distinct_pairs([Index.of(ours[:, k]).near(photos.hashes[:, k], 0, 2) for k in range(3)])
        close = (np.bitwise_count(photos.hashes[left] ^ ours[right]) <= MOST_BITS_APART).sum(axis=1) >= 2
        return left[close], right[close]

    def _by_embedding(self, photos: Photos) -> tuple[np.ndarray, np.ndarray]:
        asked = _rounded(photos.direction - self.centre)
        probed = _nearest(asked, self.landmarks, _CELLS_PROBED)[0]
        found = np.zeros((*probed.shape, NEIGHBOURS), np.int64)
        cosines = np.full(found.shape, -1.0, np.float32)
        for cell in np.unique(probed):
            asker, probe = np.nonzero(probed == cell)
            members = np.flatnonzero(self.cell == cell)
            near, cosine = _nearest(asked[asker], _rounded(self.photos.direction[members] - self.centre), NEIGHBOURS)
            found[asker, probe, : near.shape[1]], cosines[asker, probe, : near.shape[1]] = members[near], cosine
        found, cosines = found.reshape(len(asked), -1), cosines.reshape(len(asked), -1)
        best = np.argsort(-cosines, axis=1, kind="stable")[:, :NEIGHBOURS]
        left, rank = np.nonzero(np.take_along_axis(cosines, best, axis=1) >= LEAST_COSINE)
        return left, found[left, best[left, rank]]


def group_pictures(photos: Photos, settled: np.ndarray) -> Photos:
    """Set `picture` for the photos that are not `settled`."""
    asked = photos.take(np.flatnonzero(~settled)).distinct()
    if not len(asked.row):
        return photos
    gallery = Gallery.of(photos)
    digests = gallery.photos.digest
    left, right, _ = gallery.matches(asked)
    group = components(len(digests), np.searchsorted(digests, asked.digest[left]), right)
    settled_first = np.argsort(~np.isin(digests, photos.digest[settled]), kind="stable")
    leaders = settled_first[np.unique(group[settled_first], return_index=True)[1]]
    changed = ~settled & (photos.worth > 0)
    picture = photos.picture.copy()
    picture[changed] = gallery.photos.picture[leaders[group[np.searchsorted(digests, photos.digest[changed])]]]
    return replace(photos, picture=picture)


def _rounded(vectors: np.ndarray) -> np.ndarray:
    """Whole numbers, so that their products are exact and no batch can change them. Both parts count alike."""
    parts = np.split(vectors, [DIMENSIONS], axis=1)
    scaled = [part * _LENGTH / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-9) for part in parts]
    return np.clip(np.rint(np.hstack(scaled)), -127, 127).astype(np.int8)


def _nearest(asked: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    count = min(count, len(among))
    found, cosines = np.zeros((len(asked), count), np.int64), np.zeros((len(asked), count), np.float32)
    columns, turned = among.T.astype(np.float32), -pixels.LAYOUT // 2
    for start in range(0, len(asked) if count else 0, _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        rows = asked[part].astype(np.float32)
        products = rows[:, :turned] @ columns[:turned] + np.abs(rows[:, turned:] @ columns[turned:])
        found[part] = np.argpartition(-products, count - 1, axis=1)[:, :count]
        cosines[part] = np.take_along_axis(products, found[part], axis=1) / (2 * _LENGTH**2)
    return found, cosines
