"""Places an address: by the user's own service, or from the map at its house, street, postcode or district."""

import json
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
import pandas as pd

from multimodal_avm.errors import MavmError
from multimodal_avm.space.plane import Plane
from multimodal_avm.space.spelling import (
    Name,
    is_like_street_type,
    is_street_type,
    name_of,
    parts_of,
    readings_of,
    slug,
)

HOUSE_METRES = 15.0
# Numbers further than this past a street's known ones could be anywhere on it.
MAX_NUMBERS_BEYOND = 6

# For the user's own service.
TIMEOUT_SECONDS = 10
MAX_BYTES = 2**20
MAX_FAILURES_IN_A_ROW = 5
UNSTATED_METRES = 100.0

log = logging.getLogger(__name__)


class Geocode(NamedTuple):
    x: float
    y: float
    error: float  # typical, in metres
    level: str


NOWHERE = Geocode(np.nan, np.nan, np.nan, "none")


@dataclass
class Geocoder:
    streets: pd.DataFrame  # name, kind, in_full, x, y, error, weight: a row for each separate street of a name
    doors: pd.DataFrame  # street (its row), door, number, x, y, error; by street and number
    zones: pd.DataFrame  # name, level (postcode, district or town), x, y, error

    def place(self, address: str, postcode: str = "", district: str = "") -> Geocode:
        parts = parts_of(address)
        zones = self._zones_named(parts, postcode, district)
        zone = min((zone for zone in zones if zone.level != "town"), key=lambda zone: zone.error, default=NOWHERE)
        if found := self._street_named(parts):
            spot = self._on_street(*found, zone)
            if spot.level != "street" or not zone.error < spot.error / 2:
                return spot
        return zone

    def _zones_named(self, parts: list[tuple[str, ...]], postcode: str, district: str) -> list[Geocode]:
        names = [name_of(words) for words in (*parts, *parts_of(district.replace("/", ",")))]
        codes = [slug(postcode).replace("_", "")]
        for at, words in enumerate(parts):
            # Beside a street's name, a short number is a door. A postcode may be written in two halves.
            codes += [word for word in words if at or len(word) > 4] + ["".join(words[:2]), "".join(words[-2:])]
        found = [self._zones.get((name.key, False)) for name in names if not name.kind]
        found += [self._zones.get((code, True)) for code in codes if len(code) > 3]
        if district and not any(found) and (near := _fuzzy_match(name_of(district).key, self._district_names)):
            found.append(self._zones[near, False])
        return [zone for zone in found if zone]

    def _street_named(self, parts: list[tuple[str, ...]]) -> tuple[list[int], str, str] | None:
        readings = []
        for words, door in readings_of(parts):
            name = name_of(words)
            # A bare name is a district if it can be, and after a comma it is a town, though a street be called so.
            if name.kind or door or ((name.key, False) not in self._zones and words is parts[0]):
                readings += [(name, door), *((name_of(shorter), door) for shorter in self._without_zone(words))]
        for name, door in readings:
            if name.key in self._named:
                return self._named[name.key], name.kind, door
        for name, door in readings:
            if name not in self._guesses:
                self._guesses[name] = self._nearly_named(name)
            if self._guesses[name]:
                return self._guesses[name], name.kind, door
        return None

    def _without_zone(self, words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        for cut in range(len(words) - 1, is_street_type(words[0]), -1):
            if (words[cut], True) in self._zones or (name_of(words[cut:]).key, False) in self._zones:
                yield words[:cut]

    def _nearly_named(self, name: Name) -> list[int]:
        if near := self._endings.get(name.key) or _fuzzy_match(name.key, self._names):
            return self._named[near]
        if near := _fuzzy_match(name.in_full, self._names_in_full):
            return self._named[self._streets[self._names_in_full.index(near)].name]
        first, _, rest = name.key.partition(" ")
        return self._named.get(rest, []) if is_like_street_type(first) else []

    def _on_street(self, rows: list[int], kind: str, door: str, zone: Geocode) -> Geocode:
        """Of several streets with one name: that in the stated zone, of the stated kind, with the door, the largest."""
        spots = [self._at_door(row, door) for row in rows]
        marks = [
            (
                not np.hypot(spot.x - zone.x, spot.y - zone.y) > 2 * zone.error + spot.error + 500,
                kind in ("", self._streets[row].kind),
                spot.level == "house",
            )
            for row, spot in zip(rows, spots, strict=True)
        ]
        tied = [at for at, mark in enumerate(marks) if mark == max(marks)]
        weights = np.array([self._streets[rows[at]].weight for at in tied])
        best = spots[tied[weights.argmax()]]
        if len(tied) == 1:
            return best
        apart = [np.hypot(spots[at].x - best.x, spots[at].y - best.y) for at in tied]
        return best._replace(error=best.error + float(np.average(apart, weights=weights)))

    def _at_door(self, row: int, door: str) -> Geocode:
        street = self._streets[row]
        whole = Geocode(street.x, street.y, street.error, "street")
        begin, end = self._door_starts[row : row + 2]
        if not door or begin == end:
            return whole
        doors, known = self._door_names[begin:end], self._door_figures[begin:end]
        number = int(door.rstrip("abcdefghijklmnopqrstuvwxyz"))
        if door in doors:
            return Geocode._make((*known[doors.index(door), 1:], "house"))
        same_side = known[known[:, 0] % 2 == number % 2]
        numbers, x, y, _ = (same_side if len(same_side) else known).T
        if not numbers[0] - MAX_NUMBERS_BEYOND <= number <= numbers[-1] + MAX_NUMBERS_BEYOND:
            return whole
        east, north, nearest = np.interp(number, numbers, x), np.interp(number, numbers, y), np.abs(numbers - number)
        gap = np.hypot(east - x[nearest.argmin()], north - y[nearest.argmin()])
        return Geocode(east, north, 2 * HOUSE_METRES + gap / 2, "block")

    @cached_property
    def _streets(self) -> list:
        return list(self.streets.itertuples())

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        return {name: rows.tolist() for name, rows in self.streets.groupby("name", sort=False).indices.items()}

    @cached_property
    def _names(self) -> list[str]:
        return list(self._named)

    @cached_property
    def _names_in_full(self) -> list[str]:
        return self.streets["in_full"].tolist()

    @cached_property
    def _endings(self) -> dict[str, str | None]:
        """People drop titles and first names. An ending that two streets share names neither."""
        endings: dict[str, str | None] = {}
        for name in self._named:
            words = name.split()
            for ending in (" ".join(words[cut:]) for cut in range(1, len(words))):
                endings[ending] = None if ending in endings or len(ending) < 6 else name
        return endings

    @cached_property
    def _guesses(self) -> dict[Name, list[int]]:
        return {}

    @cached_property
    def _door_starts(self) -> np.ndarray:
        return np.searchsorted(self.doors["street"], np.arange(len(self.streets) + 1))

    @cached_property
    def _door_names(self) -> list[str]:
        return self.doors["door"].tolist()

    @cached_property
    def _door_figures(self) -> np.ndarray:
        return self.doors[["number", "x", "y", "error"]].to_numpy(float)

    @cached_property
    def _zones(self) -> dict[tuple[str, bool], Geocode]:
        """By name, and whether it is a postcode."""
        return {(z.name, z.level == "postcode"): Geocode(z.x, z.y, z.error, z.level) for z in self.zones.itertuples()}

    @cached_property
    def _district_names(self) -> list[str]:
        return [name for name, is_postcode in self._zones if not is_postcode]


def _fuzzy_match(name: str, names: list[str]) -> str | None:
    """The nearest name, within a slip for every seven letters or so. A digit is never a slip."""
    from rapidfuzz import distance, process

    slips = min((len(name) + 3) // 7, 3)
    found = process.extractOne(name, names, scorer=distance.OSA.distance, score_cutoff=slips)
    return found[0] if found and [*filter(str.isdigit, name)] == [*filter(str.isdigit, found[0])] else None


def ask_service(url: str, rate: float, queries: list[str], plane: Plane) -> list[Geocode | None]:
    """None where it finds nothing. A service that keeps failing stops the job, as values would quietly be worse."""
    spots: list[Geocode | None] = []
    failures, due = 0, 0.0
    for query in queries:
        time.sleep(max(due - time.monotonic(), 0))
        due = time.monotonic() + 1 / rate
        try:
            with urlopen(url.replace("{query}", quote(query, safe="")), timeout=TIMEOUT_SECONDS) as reply:
                spots.append(_spot_of(json.loads(reply.read(MAX_BYTES)), plane))
            failures = 0
        except (OSError, HTTPException, ValueError, LookupError, TypeError, RecursionError) as error:
            # The error's own words could hold the address, or a key in the URL.
            cause = getattr(error, "reason", type(error).__name__)
            if (failures := failures + 1) == MAX_FAILURES_IN_A_ROW:
                raise MavmError(f"`space.geocoder_url` failed {failures} times in a row: {cause}") from None
            log.warning("`space.geocoder_url` failed for one address, which is left to the map: %s", cause)
            spots.append(None)
    return spots


def _spot_of(answer: list, plane: Plane) -> Geocode | None:
    if not answer:
        return None
    lon, lat = float(answer[0]["lon"]), float(answer[0]["lat"])
    if not (abs(lon) <= 180 and abs(lat) <= 90):
        raise ValueError
    error = UNSTATED_METRES
    if "boundingbox" in answer[0]:
        south, north, west, east = map(float, answer[0]["boundingbox"])
        corners = plane.metres(np.array([[west, south], [east, north]]))
        error = max(HOUSE_METRES, float(np.hypot(*np.diff(corners, axis=0)[0])) / 4)
    return Geocode._make((*plane.metres(np.array([[lon, lat]]))[0], error, "service"))
