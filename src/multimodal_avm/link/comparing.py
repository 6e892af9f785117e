"""Compares pairs of ads, field by field, into cells: a level of agreement, and how rare that is for this value."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from multimodal_avm.link import phrases
from multimodal_avm.link.hashing import MOST_KINDS, counts, kinds_sharing
from multimodal_avm.link.records import Records, east_scale

CLASSES = ("same home", "unit of one development", "like home nearby", "neighbour", "like home elsewhere")
# For each ad, how many others of each class a file is expected to hold.
PARTNERS = (0.15, 0.02, 0.1, 1.0, 1.0)

RARITIES = 32
CELLS = 8 * RARITIES
EMPTY = CELLS - 1
# The chance that each grade of rarity stands for. Grades are fine near 1, where most flags lie.
CHANCES = 2.0 ** -((np.arange(RARITIES) / 6) ** 2)
VETOES = ("", "floor", "deal", "door")
_IN_LOG = ("price", "area_m2", "lot_m2")
_PRIOR_ADS = 100
_RENT_TO_SALE = 20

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


def comparisons(names: list[str]) -> list[str]:
    unseen = ("east", "street", "numerals", "deal", "currency")
    return ["distance" if name == "north" else name for name in names if name not in unseen]


@dataclass
class Population:
    """Ads to compare with, and what is common among them."""

    records: Records
    rarity: dict[str, np.ndarray]  # ads x levels
    boilerplate: np.ndarray
    pictures: np.ndarray  # sorted
    picture_worth: np.ndarray

    @classmethod
    def of(cls, records: Records, compared: list[str]) -> Self:
        kinds, photos = records.kinds(), records.photos
        boilerplate = phrases.find_boilerplate(records.phrases, kinds)
        records = replace(records, phrases=phrases.without(records.phrases, boilerplate))
        pictures, which = np.unique(photos.picture, return_inverse=True)
        stock = np.minimum(MOST_KINDS / kinds_sharing(photos.picture, kinds[photos.row]), 1) ** 4
        worth = np.bincount(which, photos.worth * stock) / np.bincount(which) if len(which) else np.zeros(0)
        return cls(records, {name: _rarity(records, name) for name in compared}, boilerplate, pictures, worth)

    def take(self, rows: np.ndarray) -> Self:
        records = self.records.take(rows)
        shown = np.isin(self.pictures, records.photos.picture)
        rarity = {name: grades[rows] for name, grades in self.rarity.items()}
        return type(self)(records, rarity, self.boilerplate, self.pictures[shown], self.picture_worth[shown])


def _rarity(records: Records, name: str) -> np.ndarray:
    prior = PRIORS.get(name, OTHER)
    if name in ("text", "photos"):
        return np.tile(_grade(np.array(prior.chance)), (len(records), 1))
    if name == "distance":
        bins = [records.cell(1.8 * step) for step in prior.steps]
    elif name == "address":
        bins = [records.field("address"), records.field("street"), records.cell(3000)]
    elif name in _IN_LOG:
        bins = [np.rint(np.log(records.field(name)) / (2 * step)) for step in prior.steps]
    else:
        bins = [records.field(name)]
    grades = []
    for values, chance in zip(bins, prior.chance, strict=True):
        given = ~np.isnan(values)
        # The pair itself is left out: its own agreement does not make a value common.
        others = np.maximum(np.arange(len(values) + 1) - 2, 0)
        by_count = _grade((others + _PRIOR_ADS * chance) / (max(given.sum() - 2, 0) + _PRIOR_ADS))
        grades.append(np.where(given, by_count[counts(values)], _grade(np.array(chance))))
    return np.stack(grades, axis=1)


def _grade(chance: np.ndarray) -> np.ndarray:
    return np.minimum(np.rint(6 * np.sqrt(-np.log2(np.minimum(chance, 1)))), RARITIES - 1).astype(np.uint8)


def conflict(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Whether each of two sets of numbers, held as bits, has one that the other lacks."""
    one, other = (np.nan_to_num(bits).astype(np.int64) for bits in (ours, theirs))
    return (one & ~other > 0) & (other & ~one > 0)


@dataclass
class PairComparator:
    """`left` and `right` are positions in `records` and in `population`."""

    records: Records
    population: Population

    def cells(self, names: list[str], left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Fields x pairs."""
        cells = np.full((len(names), len(left)), EMPTY, np.uint8)
        for position, name in enumerate(names):
            if name in self.population.rarity:
                steps, gaps = PRIORS.get(name, OTHER).steps, self.gaps(name, left, right)
                level = sum((gaps > step for step in steps), np.zeros(len(gaps), np.uint8))
                rarity = self.population.rarity[name].ravel()[right * len(steps) + np.minimum(level, len(steps) - 1)]
                cells[position] = np.where(np.isnan(gaps), EMPTY, level * RARITIES + rarity)
        return cells

    def vetoes(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For each pair, the position in `VETOES` of what proves that it is two homes."""
        floors = self.gaps("floor", left, right) >= 1
        deals = (self.gaps("deal", left, right) > 0) | (self.gaps("price", left, right) > np.log(_RENT_TO_SALE))
        return np.select([deals, self.gaps("door", left, right) > 0, floors], [2, 3, 1], 0).astype(np.uint8)

    def _both(self, name: str, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ours, theirs = self.records, self.population.records
        if name not in ours.columns or name not in theirs.columns:
            return np.full(len(left), np.nan), np.full(len(left), np.nan)
        return ours.field(name)[left], theirs.field(name)[right]

    def gaps(self, name: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """How far apart each pair is, on the scale of the field's steps; NaN if either is empty."""
        if name == "distance":
            ours, theirs = self._both("north", left, right)
            return np.sqrt((ours - theirs) ** 2 + (self.gaps("east", left, right) * east_scale(theirs)) ** 2)
        ours, theirs = self._both(name, left, right)
        if name in _IN_LOG:
            gaps = np.abs(np.log(ours / theirs))
            if name == "price":
                return np.where(self.gaps("currency", left, right) > 0, np.nan, gaps)
            # 28.1 may be 28, rounded, but it is not 28.3.
            measured = (ours != np.rint(ours)) & (theirs != np.rint(theirs)) & (np.abs(ours - theirs) > 0.06)
            return np.maximum(gaps, measured * PRIORS[name].steps[2])
        gaps = np.abs(ours - theirs)
        given = np.flatnonzero(~np.isnan(gaps)) if name in ("door", "address", "text", "photos") else ()
        if not len(given):
            return gaps
        left, right = left[given], right[given]
        if name == "door":
            # `Flat 3, 12 High St` may be `12 High St`, but not `Flat 4, 12 High St`.
            gaps[given] = conflict(ours[given], theirs[given])
        elif name == "address":
            gaps[given] = np.where(gaps[given] == 0, 0, self._address_gaps(left, right))
        elif name == "text":
            gaps[given] = self._text_gaps(left, right)
        else:
            gaps[given] = self._photo_gaps(left, right)
        return gaps

    def _address_gaps(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        from rapidfuzz import fuzz, process

        gaps = np.ones(len(left))
        unsure = np.flatnonzero(self.gaps("street", left, right) != 0)
        ours = self.records.addresses["words"].take(left[unsure]).tolist()
        theirs = self.population.records.addresses["words"].take(right[unsure]).tolist()
        likeness = process.cpdist(ours, theirs, scorer=fuzz.token_sort_ratio)
        gaps[unsure] = 3 - (likeness >= 70) - (likeness >= 92)
        return gaps

    def _text_gaps(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        gaps = 1 - phrases.overlap(self.records.phrases[left], self.population.records.phrases[right])
        _, alike, touching, template = PRIORS["text"].steps
        refilled = (gaps <= alike) & conflict(*self._both("numerals", left, right))
        return np.select([refilled, gaps > touching], [template, np.inf], gaps)

    def _photo_gaps(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        (ours, we_show), (theirs, they_show) = self._pictures
        shared = ours[left].multiply(theirs[right]) @ self.population.picture_worth
        return np.where(we_show[left] & they_show[right], -shared, np.nan)

    @cached_property
    def _pictures(self) -> list[tuple[sparse.csr_array, np.ndarray]]:
        """For each side: ads x the population's pictures, and which ads have more than stock or flat photos."""
        known, sides = self.population.pictures, []
        for records in (self.records, self.population.records):
            photos = records.photos
            found = np.isin(photos.picture, known)
            rows, columns = photos.row[found], np.searchsorted(known, photos.picture[found])
            shown = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(records), len(known)))
            unknown = np.bincount(photos.row[~found], photos.worth[~found], len(records))
            sides.append((shown, shown @ self.population.picture_worth + unknown > -PRIORS["photos"].steps[-1]))
        return sides
