"""Travel times between the user's points, and the areas within reach of them."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space.network import Network, Trip
from multimodal_avm.space.plane import Grid
from multimodal_avm.space.tables import Table

log = logging.getLogger(__name__)

MAX_POINTS = 3000
MAX_ISOCHRONE_POINTS = 200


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
