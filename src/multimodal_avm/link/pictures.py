"""Groups photos into pictures: a picture is a photo with all its edited copies.

Hashes and embeddings find the candidates. The pixels then decide, allowing for a crop, a mirror, a border or a logo.
"""

from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Self

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from multimodal_avm.link.hashing import BlockingIndex, components, distinct_pairs, mix
from multimodal_avm.photos import PhotoResults

DIMENSIONS = 256
NEIGHBOURS = 4
LEAST_COSINE = 0.42
MOST_BITS_APART = 10
LEAST_CORRELATION = 0.45
LEAST_SSIM = 0.5
# Other flats in a building have the same outside, and often the same plan.
SHARED_ROOM_WORTH = 0.5
_PHOTOS_A_CELL, _CELLS_PROBED, _AT_ONCE = 1000, 8, 1000
_LENGTH = 400

SIDE = 32  # of a miniature, in pixels
LAYOUT = 64
# The widest stretch and shift that are tried, and for each size of picture how many of each.
_STRETCH, _SHIFT = 0.78, 0.14
_STEPS = {SIDE: (9, 7), SIDE // 2: (5, 5)}
_PAIRS_AT_ONCE = 32
# In grey levels: below these a line is a border, and a picture is flat.
_BORDER_SPREAD, _FLAT_SPREAD = 3, 4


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
    def of(cls, photo_results: PhotoResults | None) -> Self:
        if photo_results is None or photo_results.photos.empty:
            nothing, small = np.zeros(0, np.uint64), np.zeros((0, SIDE, SIDE), np.uint8)
            hashes, direction = np.zeros((0, 3), np.uint64), np.zeros((0, DIMENSIONS + LAYOUT), np.int8)
            return cls(np.zeros(0, np.int64), nothing, nothing, np.zeros(0), hashes, direction, small)
        digest = np.array([int(text[:16], 16) for text in photo_results.photos["digest"]], np.uint64)
        small = miniatures(photo_results.thumbnails)
        signs = (mix(np.arange(photo_results.embeddings.shape[1] * DIMENSIONS, dtype=np.uint64)) & 1) * 2.0 - 1

        def describe(part: slice) -> tuple[np.ndarray, ...]:
            vectors = np.hstack([photo_results.embeddings[part] @ signs.reshape(-1, DIMENSIONS), layouts(small[part])])
            return is_flat(small[part]), perceptual_hashes(small[part]), _rounded(vectors)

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
class PhotoIndex:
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
        # The products are small. On a busy machine, threads that wait for each other make them fifty times slower.
        with threadpool_limits(1, "blas"):
            left, right = distinct_pairs([self._by_hash(photos), self._by_embedding(photos)])
            ssim = (photos.digest[left] == self.photos.digest[right]).astype(np.float64)
            unsure, ours = np.flatnonzero(ssim == 0), self.photos.miniature
            unsure = unsure[
                coarse_correlation(photos.miniature[left[unsure]], ours[right[unsure]]) >= LEAST_CORRELATION
            ]
            ssim[unsure] = aligned_ssim(photos.miniature[left[unsure]], ours[right[unsure]])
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
        left, right = distinct_pairs([BlockingIndex.of(ours[:, k]).near(photos.hashes[:, k], 0, 2) for k in range(3)])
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
    gallery = PhotoIndex.of(photos)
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
    columns, turned = among.T.astype(np.float32), -LAYOUT // 2
    for start in range(0, len(asked) if count else 0, _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        rows = asked[part].astype(np.float32)
        products = rows[:, :turned] @ columns[:turned] + np.abs(rows[:, turned:] @ columns[turned:])
        found[part] = np.argpartition(-products, count - 1, axis=1)[:, :count]
        cosines[part] = np.take_along_axis(products, found[part], axis=1) / (2 * _LENGTH**2)
    return found, cosines


def miniatures(thumbnails: np.ndarray) -> np.ndarray:
    """Each photo without its borders, too small to show a face or a number plate."""
    small = np.empty((len(thumbnails), SIDE, SIDE), np.uint8)
    for position, thumbnail in enumerate(thumbnails):
        grey = thumbnail.astype(np.float64)
        for _ in range(2):
            busy = np.flatnonzero(grey.std(axis=1) > _BORDER_SPREAD)
            grey = (grey[busy[0] : busy[-1] + 1] if len(busy) >= SIDE else grey).T
        small[position] = np.rint(_shrink(grey.shape[0], SIDE) @ grey @ _shrink(grey.shape[1], SIDE).T)
    return small


def is_flat(small: np.ndarray) -> np.ndarray:
    return small.std(axis=(1, 2), dtype=np.float32) < _FLAT_SPREAD


def perceptual_hashes(small: np.ndarray) -> np.ndarray:
    """pHash, dHash and aHash, of 64 bits each."""
    import imagehash  # it imports scipy's FFT, which ads without photos don't need

    # imagehash's dHash and aHash shrink with another filter, so they would not match those in saved models and stores.
    wide, square = (_shrink(SIDE, 8) @ small @ _shrink(SIDE, width).T for width in (9, 8))
    bits = [
        np.array([imagehash.phash(Image.fromarray(grey)).hash for grey in small]),
        wide[:, :, 1:] > wide[:, :, :-1],
        square > square.mean(axis=(1, 2), keepdims=True),
    ]
    return np.packbits(np.stack(bits, axis=1).reshape(-1, 3, 64), axis=2).view("<u8")[:, :, 0]


def layouts(small: np.ndarray) -> np.ndarray:
    """Where each photo is light and dark: 32 numbers that a mirror keeps, then 32 whose signs it turns."""
    blur, shrink = _blur(8).astype(np.float64), _shrink(SIDE, 8)
    coarse = shrink @ (small - blur @ small @ blur.T) @ shrink.T
    coarse = np.sign(coarse) * np.sqrt(np.abs(coarse))
    left, right = coarse[:, :, :4], coarse[:, :, :3:-1]
    return np.stack([left + right, left - right], axis=1).reshape(-1, LAYOUT)


def coarse_correlation(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each pair's best correlation at half the size: it rules most pairs out at a twentieth of the cost."""
    found, half = np.zeros(len(left)), _shrink(SIDE, SIDE // 2).astype(np.float32)
    for start in range(0, len(left), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        moving, fixed = (_edges(half @ side[part] @ half.T) for side in (left, right))
        down, across = _best_warps(moving, fixed)
        moved = down @ moving @ across.mT
        sizes = np.linalg.norm(moved, axis=(1, 2)) * np.linalg.norm(fixed * (moved != 0), axis=(1, 2))
        found[part] = (moved * fixed).sum(axis=(1, 2)) / np.maximum(sizes, 1e-6)
    return found


def aligned_ssim(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The SSIM of each pair where they overlap, once the left is mirrored, stretched and shifted to fit best."""
    found = np.zeros(len(left))
    for start in range(0, len(left), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        moving, fixed = left[part].astype(np.float32), right[part].astype(np.float32)
        down, across = _best_warps(_edges(moving), _edges(fixed))
        inside = (down.sum(axis=2) > 0.99)[:, :, None] & (across.sum(axis=2) > 0.99)[:, None, :]
        found[part] = _ssim(down @ moving @ across.mT, fixed, inside)
    return found


def _best_warps(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # <D M A', F> = <D' F, M A'>, so one product scores every pair of a warp down and a warp across.
    side = fixed.shape[1]
    down = _warps(side)
    across = np.concatenate([down, down[:, :, ::-1]])
    rows = (down.mT.reshape(-1, side) @ fixed).reshape(len(fixed), len(down), side, side).mT
    columns = (across.reshape(-1, side) @ moving.mT).reshape(len(fixed), len(across), -1)
    scores = rows.reshape(len(fixed), len(down), -1) @ columns.mT
    best_down, best_across = np.divmod(scores.reshape(len(fixed), -1).argmax(axis=1), len(across))
    return down[best_down], across[best_across]


def _edges(grey: np.ndarray) -> np.ndarray:
    """Detail at even contrast, so that a bright logo does not decide the fit."""
    blur = _blur(1.5, grey.shape[1])
    detail = grey - blur @ grey @ blur.T
    return detail / np.sqrt(blur @ detail**2 @ blur.T + 16)


def _ssim(left: np.ndarray, right: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """SSIM's contrast and structure terms, weighted by contrast: bare walls are alike in every home."""
    blur = _blur(1.5)
    mass = np.maximum(blur @ inside @ blur.T, 1e-6)

    def local(values: np.ndarray) -> np.ndarray:
        return blur @ (values * inside) @ blur.T / mass

    left_mean, right_mean = local(left), local(right)
    spread = np.maximum(local(left**2) - left_mean**2 + local(right**2) - right_mean**2, 0)
    shared = 2 * (local(left * right) - left_mean * right_mean)
    weights = inside * np.minimum(spread, 100)
    return (weights * shared / (spread + 1)).sum(axis=(1, 2)) / np.maximum(weights.sum(axis=(1, 2)), 1)


@cache
def _shrink(size: int, side: int) -> np.ndarray:
    """The matrix that averages `size` pixels into `side`."""
    edges = np.linspace(0, size, side + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(size), 0, 1), axis=0) * side / size


@cache
def _blur(sigma: float, side: int = SIDE) -> np.ndarray:
    kernel = np.exp(-0.5 * (np.subtract.outer(np.arange(side), np.arange(side)) / sigma) ** 2)
    kernel[kernel < 1e-4] = 0  # denormal floats are slow
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _warps(side: int) -> np.ndarray:
    """Matrices that resample a line of pixels at each scale and shift."""
    centred = np.arange(side) - (side - 1) / 2
    scales, shifts = (
        np.geomspace(_STRETCH, 1 / _STRETCH, _STEPS[side][0]),
        np.linspace(-_SHIFT, _SHIFT, _STEPS[side][1]),
    )
    sources = np.array([centred * scale + shift * side for scale in scales for shift in shifts])
    return np.maximum(1 - np.abs(sources[:, :, None] - centred), 0).astype(np.float32)
