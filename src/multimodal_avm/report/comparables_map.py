"""A home among its comparables, drawn to scale with north up. It needs no tiles, and so no network."""

import math

import numpy as np
from markupsafe import Markup

from multimodal_avm.explain.dossier import Dossier
from multimodal_avm.report.page import render

WIDTH, HEIGHT, MARGIN = 400, 260, 32
LEAST_KM = 0.15  # from top to bottom
APART = 21  # between two markers' centres


def comparables_map(dossier: Dossier, language: str = "en") -> Markup:
    """An SVG, or nothing if the home or all its comparables have no place. Markers are numbered as in the dossier."""
    placed = {number: (c.east, c.north) for number, c in enumerate(dossier.comparables, 1) if c.east is not None}
    if not placed:
        return Markup()
    size, km = np.array([WIDTH, HEIGHT]), np.array([(0, 0), *placed.values()], float)
    per_km = float(((size - 2 * MARGIN) / np.ptp(km, axis=0).clip(min=LEAST_KM)).min())

    def drawn(points: np.ndarray) -> np.ndarray:
        return ((points - (km.min(0) + km.max(0)) / 2) * [per_km, -per_km] + size / 2).round(1)

    spots, around = drawn(km), drawn(np.reshape(dossier.around, (-1, 2)))
    bar_km = _round_below(WIDTH / 4 / per_km)
    return Markup(
        render(
            "home/map.svg",
            language,
            size=(WIDTH, HEIGHT),
            subject=spots[0],
            markers=list(zip(placed, spots[1:], _set_apart(spots)[1:], strict=True)),
            around=around[((around > 0) & (around < size)).all(axis=1)],
            bar_km=bar_km,
            bar=round(bar_km * per_km, 1),
        )
    )


def _set_apart(spots: np.ndarray) -> list[np.ndarray]:
    """Each marker on its spot, or if that is taken, as in one building, on the nearest free place round it."""
    turns = np.arange(0, 2 * np.pi, np.pi / 6)
    steps = np.vstack([(0, 0), *(ring * np.column_stack([np.cos(turns), np.sin(turns)]) for ring in (0.6, 1.2, 2.4))])
    markers = [spots[0]]
    for spot in spots[1:]:
        tried = spot + APART * steps
        room = np.linalg.norm(tried[:, None] - markers, axis=2).min(1)
        markers.append(tried[room.clip(max=APART).argmax()].round(1))
    return markers


def _round_below(number: float) -> float:
    power = 10.0 ** math.floor(math.log10(number))
    return power * max(step for step in (1, 2, 5) if step * power <= number * (1 + 1e-9))
