"""All the ways to get about a city: travel times between points, and the areas within reach of them."""

import datetime as dt
import json
import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space import transit
from multimodal_avm.space.gtfs import Feed
from multimodal_avm.space.plane import Grid, Plane
from multimodal_avm.space.streets import StraightLines, Streets, short_walks
from multimodal_avm.space.tables import Table
from multimodal_avm.space.transit import check_service, patterns_of
from multimodal_avm.stored import Stage

MAX_POINTS = 3000
MAX_ISOCHRONE_POINTS = 200

Mode = Literal["walk", "drive", "transit"]

log = logging.getLogger(__name__)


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


def read_points(path: Path, config: ReadConfig) -> pd.DataFrame:
    """`id`, `lon` and `lat`. Without ids, points are numbered from 1."""
    table = Table(path, config)
    degrees = table.coordinates()
    header = table.header("listing_id", "id", "name")
    ids = table.texts(header) if header else pd.Series(np.arange(len(degrees)) + 1).astype("str")
    for row in np.flatnonzero(ids.duplicated())[:1]:
        raise InputError(f"{path}: row {row + 1}, {header}: an earlier row has this id")
    is_wrong = ~(np.abs(degrees) <= [180, 90]).all(axis=1)
    for row in np.flatnonzero(is_wrong)[:10]:
        log.warning("%s: row %d has no latitude and longitude that can be read", path, row + 1)
    degrees[is_wrong] = np.nan
    return pd.DataFrame({"id": ids, "lon": degrees[:, 0], "lat": degrees[:, 1]})


def travel_times(network: Network, grid: Grid, points: pd.DataFrame, trip: Trip) -> pd.DataFrame:
    """`from_id, to_id, minutes` for every pair. Minutes are empty where there is no way, or a point is off the map."""
    rows, places = _on_the_map(network, grid, points, MAX_POINTS, trip)
    minutes = np.full((len(points),) * 2, np.nan)
    minutes[np.ix_(rows, rows)] = network.minutes(places, places, trip)
    ids, (origins, destinations) = points["id"].array, np.indices(minutes.shape).reshape(2, -1)
    minutes[np.isinf(minutes)] = np.nan
    return pd.DataFrame({"from_id": ids[origins], "to_id": ids[destinations], "minutes": minutes.ravel().round(2)})


def isochrones(network: Network, grid: Grid, points: pd.DataFrame, trip: Trip, limits: list[float]) -> dict:
    """GeoJSON, with a feature for each point and limit: the grid's squares that are reached in that many minutes."""
    rows, places = _on_the_map(network, grid, points, MAX_ISOCHRONE_POINTS, trip)
    centres, features = grid.centres, []
    times = network.minutes(places, centres, trip, max(limits))
    for point, minutes in zip(points["id"].iloc[rows], times, strict=True):
        for limit in sorted(set(limits), reverse=True):
            area = _outline(Grid(grid.side, grid.keys[minutes <= limit]))
            shape = shapely.orient_polygons(shapely.transform(area, lambda xy: network.plane.degrees(xy).round(6)))
            about = {"id": point, "mode": trip.mode, "minutes": limit, "km2": round(area.area / 1e6, 3)}
            geometry = None if area.is_empty else json.loads(shapely.to_geojson(shape))
            features.append({"type": "Feature", "properties": about, "geometry": geometry})
    return {"type": "FeatureCollection", "features": features}


def _outline(grid: Grid) -> shapely.Geometry:
    if not len(grid.keys):
        return shapely.Polygon()
    # Joining whole columns of squares is far quicker than joining each.
    is_last = np.r_[np.diff(grid.keys) != 1, True]
    low, high = grid.centres[np.roll(is_last, 1)] - grid.side / 2, grid.centres[is_last] + grid.side / 2
    return shapely.union_all(shapely.box(*low.T, *high.T))


def _on_the_map(
    network: Network, grid: Grid, points: pd.DataFrame, most: int, trip: Trip
) -> tuple[np.ndarray, np.ndarray]:
    if len(points) > most:
        raise InputError(f"{len(points):,} points are more than the {most:,} allowed; split them")
    places = network.plane.metres(points[["lon", "lat"]].to_numpy(float))
    # A straight walk needs no map.
    is_free = network.footpaths is None and trip.mode == "walk"
    rows = np.flatnonzero(~np.isnan(places[:, 0]) if is_free else grid.find(places) >= 0)
    if not len(rows):
        raise InputError("no point is on this city's map; are lat and lon the right way round?")
    if len(rows) < len(points):
        log.warning("%d of %d points are outside the map, and get no times", len(points) - len(rows), len(points))
    return rows, places[rows]
