"""Decides from the pixels whether two photos are one picture, after a crop, a mirror, a border or a logo."""

from functools import cache

import numpy as np

SIDE = 32
LAYOUT = 64
# The widest stretch and shift that are tried, and for each size of picture how many of each.
_STRETCH, _SHIFT = 0.78, 0.14
_STEPS = {SIDE: (9, 7), SIDE // 2: (5, 5)}
_PAIRS_AT_ONCE = 32
# In grey levels: below these a line is a border, and a picture is flat.
_BORDER_SPREAD, _FLAT_SPREAD = 3, 4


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
    cosines = np.cos(np.pi * np.outer(np.arange(8), np.arange(SIDE) + 0.5) / SIDE)
    waves = cosines @ small @ cosines.T
    wide, square = (_shrink(SIDE, 8) @ small @ _shrink(SIDE, width).T for width in (9, 8))
    bits = [
        waves > np.median(waves, axis=(1, 2), keepdims=True),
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


def rough_fit(left: np.ndarray, right: np.ndarray) -> np.ndarray:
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
