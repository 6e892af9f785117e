"""Each field's levels of agreement, and what to expect of them before a file has taught us anything.

A compared pair is one home, one of four kinds of near miss, or unrelated. Without the near misses, fields that go
together (a building's year, height and lift; a home's area, rooms and price) would each count as fresh evidence.
"""

from dataclasses import dataclass

CLASSES = ("same home", "unit of one development", "like home nearby", "neighbour", "like home elsewhere")
# For each ad, how many others of each class a file is expected to hold.
PARTNERS = (0.15, 0.02, 0.1, 1.0, 1.0)

Levels = tuple[float, ...]


@dataclass(frozen=True)
class Prior:
    """Each tuple has a number a level, closest first. What is left to 1 is the chance of an unrelated value."""

    steps: Levels  # the widest gap of each level
    chance: Levels  # for two unrelated ads
    same: Levels
    twin: Levels
    neighbour: Levels
    alike: Levels
    # A development's units are advertised from one template, so they agree as one home's ads do. Where a field tells
    # them apart this gives its levels, which are not learned: they are what the class means.
    unit: Levels | None = None
    # One home's ads come within this level at least as often as `same` says, whatever a file suggests.
    firm_level: int | None = None
    # And on this many of the closest levels, other homes nearby, or elsewhere, agree no more often than is said here.
    rare_nearby: int = 0
    rare_elsewhere: int = 0


def _exact(*levels: float, unit: Levels | None = None, firm: bool = False) -> Prior:
    chance, same, twin, neighbour, alike = ((level,) for level in levels)
    return Prior((0,), chance, same, twin, neighbour, alike, unit, 0 if firm else None)


def _size(unit: Levels) -> Prior:
    return Prior(
        steps=(0.0002, 0.008, 0.03, 0.1),  # gaps in log
        chance=(0.01, 0.015, 0.05, 0.15),
        same=(0.72, 0.1, 0.09, 0.06),
        twin=(0.3, 0.08, 0.22, 0.3),
        neighbour=(0.01, 0.01, 0.04, 0.12),
        alike=(0.15, 0.05, 0.15, 0.3),
        unit=unit,
        firm_level=2,
    )


_ROOMS = _exact(0.3, 0.93, 0.85, 0.15, 0.6, firm=True)
_REGION = _exact(0.1, 0.9, 0.9, 0.8, 0.1)
PRIORS = {
    "price": Prior(
        steps=(0.0002, 0.02, 0.05, 0.12, 0.25),  # gaps in log
        chance=(0.01, 0.03, 0.07, 0.16, 0.3),
        same=(0.48, 0.1, 0.14, 0.12, 0.07),
        twin=(0.04, 0.1, 0.18, 0.27, 0.2),
        neighbour=(0.01, 0.02, 0.04, 0.08, 0.15),
        alike=(0.05, 0.04, 0.07, 0.14, 0.2),
        unit=(0.1, 0.15, 0.2, 0.25, 0.17),
        firm_level=3,
        rare_nearby=1,
    ),
    "area_m2": _size(unit=(0.6, 0.05, 0.12, 0.15)),
    "lot_m2": _size(unit=(0.15, 0.15, 0.25, 0.25)),
    "distance": Prior(
        steps=(3, 15, 50, 130, 400, 1500),  # metres
        chance=(0.0001, 0.0002, 0.0005, 0.002, 0.01, 0.05),
        same=(0.5, 0.13, 0.12, 0.09, 0.06, 0.04),
        twin=(0.15, 0.15, 0.25, 0.25, 0.15, 0.04),
        neighbour=(0.05, 0.05, 0.15, 0.25, 0.35, 0.14),
        alike=(0.0001, 0.0001, 0.001, 0.005, 0.05, 0.25),
        firm_level=5,
        rare_elsewhere=3,
    ),
    "address": Prior(
        steps=(0, 1, 2),  # equal, the same street, like words
        chance=(0.001, 0.002, 0.03),
        same=(0.6, 0.28, 0.08),
        twin=(0.45, 0.25, 0.15),
        neighbour=(0.15, 0.15, 0.3),
        alike=(0.001, 0.001, 0.05),
        rare_elsewhere=1,
    ),
    "door": _exact(0.03, 0.99, 0.15, 0.1, 0.001, unit=(0.3,), firm=True),
    "text": Prior(
        steps=(0.2, 0.6, 0.88, 1),  # the share of phrases that differ; last, one template with other numbers in it
        chance=(1e-6, 1e-5, 1e-3, 1e-5),
        same=(0.4, 0.15, 0.1, 0.02),
        twin=(0.02, 0.05, 0.1, 0.1),
        neighbour=(0.002, 0.01, 0.03, 0.02),
        alike=(1e-5, 1e-4, 0.005, 1e-4),
        unit=(0.12, 0.15, 0.15, 0.35),
        rare_nearby=1,
        rare_elsewhere=2,
    ),
    "photos": Prior(
        steps=(-1.49, -0.99, -0.4),  # minus the pictures shared, each counted at its worth
        chance=(1e-7, 1e-5, 1e-4),
        same=(0.6, 0.12, 0.04),
        twin=(0.003, 0.02, 0.1),
        neighbour=(0.0005, 0.005, 0.05),
        alike=(1e-6, 1e-5, 1e-4),
        unit=(0.1, 0.1, 0.1),
        rare_nearby=2,
        rare_elsewhere=3,
    ),
    "floor": _exact(0.2, 0.97, 0.1, 0.05, 0.05, unit=(0.1,), firm=True),
    "bedrooms": _ROOMS,
    "rooms": _ROOMS,
    "bathrooms": _exact(0.45, 0.9, 0.8, 0.15, 0.5, firm=True),
    "year_built": _exact(0.03, 0.9, 0.8, 0.3, 0.03, firm=True),
    "building_id": _exact(0.002, 0.95, 0.9, 0.3, 0.001),
    "postcode": _REGION,
    "district": _REGION,
}
OTHER = _exact(0.3, 0.9, 0.6, 0.3, 0.1)
