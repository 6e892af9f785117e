"""What each field's levels of agreement are, and what to expect of them before a file has taught us anything.

A compared pair is one home, or one of three kinds of near miss, or unrelated. Without the near misses, fields that go
together (a building's year, height and lift; a home's area, rooms and price) would each count as fresh evidence.
"""

from dataclasses import dataclass

CLASSES = ("same home", "same plan, same building", "neighbour", "like home elsewhere")


@dataclass(frozen=True)
class Prior:
    """Each tuple has a number a level, closest first. What is left to 1 is the chance of an unrelated value."""

    steps: tuple[float, ...]
    chance: tuple[float, ...]  # for two unrelated ads
    same: tuple[float, ...]
    twin: tuple[float, ...]
    neighbour: tuple[float, ...]
    alike: tuple[float, ...]


def _exact(chance: float, same: float, twin: float, neighbour: float, alike: float) -> Prior:
    return Prior((0,), (chance,), (same,), (twin,), (neighbour,), (alike,))


_ROOMS = _exact(0.3, 0.95, 0.85, 0.15, 0.6)
_REGION = _exact(0.1, 0.9, 0.9, 0.8, 0.1)
_SIZE = Prior(  # gaps in log
    steps=(0.0002, 0.008, 0.03, 0.1),
    chance=(0.01, 0.015, 0.05, 0.15),
    same=(0.72, 0.1, 0.09, 0.06),
    twin=(0.3, 0.08, 0.22, 0.3),
    neighbour=(0.01, 0.01, 0.04, 0.12),
    alike=(0.15, 0.05, 0.15, 0.3),
)
PRIORS = {
    "price": Prior(  # gaps in log
        steps=(0.0002, 0.02, 0.05, 0.12, 0.25),
        chance=(0.01, 0.03, 0.07, 0.16, 0.3),
        same=(0.5, 0.1, 0.15, 0.14, 0.06),
        twin=(0.08, 0.1, 0.18, 0.27, 0.2),
        neighbour=(0.01, 0.02, 0.04, 0.08, 0.15),
        alike=(0.05, 0.04, 0.07, 0.14, 0.2),
    ),
    "area_m2": _SIZE,
    "lot_m2": _SIZE,
    "distance": Prior(  # metres
        steps=(3, 15, 50, 130, 400, 1500),
        chance=(0.0001, 0.0002, 0.0005, 0.002, 0.01, 0.05),
        same=(0.5, 0.15, 0.15, 0.1, 0.06, 0.03),
        twin=(0.15, 0.15, 0.25, 0.25, 0.15, 0.04),
        neighbour=(0.05, 0.05, 0.15, 0.25, 0.35, 0.14),
        alike=(0.0001, 0.0001, 0.001, 0.005, 0.05, 0.25),
    ),
    "address": Prior(  # equal, the same street, like words
        steps=(0, 1, 2),
        chance=(0.001, 0.002, 0.03),
        same=(0.6, 0.28, 0.08),
        twin=(0.45, 0.25, 0.15),
        neighbour=(0.15, 0.15, 0.3),
        alike=(0.001, 0.001, 0.05),
    ),
    "door": _exact(0.03, 0.99, 0.15, 0.1, 0.001),
    "text": Prior(  # the share of phrases that differ
        steps=(0.2, 0.6, 0.88),
        chance=(1e-6, 1e-5, 1e-3),
        same=(0.4, 0.17, 0.1),
        twin=(0.04, 0.12, 0.12),
        neighbour=(0.002, 0.01, 0.03),
        alike=(1e-5, 1e-4, 0.005),
    ),
    "photos": Prior(  # minus the pictures shared, each counted at its worth
        steps=(-1.5, -0.99, -0.4),
        chance=(1e-7, 1e-5, 1e-3),
        same=(0.6, 0.12, 0.04),
        twin=(0.01, 0.03, 0.1),
        neighbour=(0.0005, 0.005, 0.05),
        alike=(1e-6, 1e-5, 1e-3),
    ),
    "floor": _exact(0.2, 0.97, 0.1, 0.05, 0.05),
    "bedrooms": _ROOMS,
    "rooms": _ROOMS,
    "bathrooms": _exact(0.45, 0.92, 0.8, 0.15, 0.5),
    "year_built": _exact(0.03, 0.9, 0.8, 0.3, 0.03),
    "building_id": _exact(0.002, 0.95, 0.9, 0.3, 0.001),
    "postcode": _REGION,
    "district": _REGION,
}
OTHER = _exact(0.3, 0.85, 0.6, 0.3, 0.1)

# For each ad, how many others of each class a file is expected to hold.
PARTNERS = (0.15, 0.1, 1.0, 1.0)
