"""All the ways to get about a city, and how long they take."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from multimodal_avm.errors import InputError
from multimodal_avm.space import transit
from multimodal_avm.space.gtfs import Feed
from multimodal_avm.space.plane import Plane
from multimodal_avm.space.streets import StraightLines, Streets, short_walks
from multimodal_avm.space.transit import check_service, patterns_of
from multimodal_avm.stored import Stage

Mode = Literal["walk", "drive", "transit"]


@dataclass(frozen=True)
class Trip:
    """How someone travels. All but the mode and the walking speed are for transit."""

    mode: Mode
    walk_kmh: float
    leave: dt.datetime | None = None
    later: tuple[float, ...] = (0,)  # minutes after `leave` at which to set out; the median journey counts
    wait_penalty: float = 0
    transfer_penalty: float = 0

    @property
    def metres_a_minute(self) -> float:
        return self.walk_kmh * 1000 / 60


@dataclass
class Network:
    STAGE = Stage("network", 1)

    plane: Plane
    footpaths: Streets | None
    roads: Streets | None
    detour: float
    feeds: list[Feed]
    day: str | None  # the service day that the city's features describe

    @property
    def paths(self) -> Streets | StraightLines:
        return self.footpaths or StraightLines(self.detour)

    @cached_property
    def stops(self) -> np.ndarray:
        degrees = [feed.stops[["lon", "lat"]].to_numpy() for feed in self.feeds]
        return self.plane.metres(np.concatenate([np.empty((0, 2)), *degrees]))

    def minutes(self, origins: np.ndarray, destinations: np.ndarray, trip: Trip, limit: float = np.inf) -> np.ndarray:
        """Origins by destinations, infinite where there is no way. Walks past `limit` may be left infinite."""
        if trip.mode == "drive":
            if self.roads is None:
                raise InputError("this city has no roads to drive on: build it with --osm")
            return self.roads.between(origins, destinations)
        walking = self.paths.between(origins, destinations, limit * trip.metres_a_minute) / trip.metres_a_minute
        return walking if trip.mode == "walk" else self._by_transit(origins, destinations, trip, walking)

    def _by_transit(self, origins: np.ndarray, destinations: np.ndarray, trip: Trip, walking: np.ndarray) -> np.ndarray:
        if not self.feeds or trip.leave is None:
            raise InputError("this city has no timetables: build it with --gtfs")
        check_service(self.feeds, trip.leave.date(), is_night=trip.leave.hour < 5)
        departures = 60 * trip.leave.hour + trip.leave.minute + trip.leave.second / 60 + np.array(trip.later)
        patterns = patterns_of(self.feeds, trip.leave.date(), departures[0], departures[-1] + transit.MAX_MINUTES)
        first = short_walks(self.paths, origins, self.stops, transit.MAX_WALK_METRES)
        is_round = destinations is origins
        last = first if is_round else short_walks(self.paths, destinations, self.stops, transit.MAX_WALK_METRES)
        pace = np.float32(1 / trip.metres_a_minute)
        walks = transit.Walks(first * pace, self._changes * pace, last * pace, walking)
        return transit.journey_minutes(patterns, walks, departures, trip.wait_penalty, trip.transfer_penalty)

    @cached_property
    def _changes(self) -> sparse.csr_array:
        # A stop beyond the street map can still be changed at.
        staying = sparse.eye_array(len(self.stops), dtype=np.float32, format="csr") * 1e-6
        return short_walks(self.paths, self.stops, self.stops, transit.MAX_CHANGE_METRES) + staying
