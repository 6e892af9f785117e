"""Prepares a city, once, from a map, timetables, layers and series."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.space.city import City
from multimodal_avm.space.gazetteer import geocoder_of
from multimodal_avm.space.gtfs import read_feed
from multimodal_avm.space.layers import Layer, read_layer
from multimodal_avm.space.network import Network
from multimodal_avm.space.osm import Map, read_map
from multimodal_avm.space.plane import Grid, Plane
from multimodal_avm.space.streets import Streets, streets_of
from multimodal_avm.space.survey import survey
from multimodal_avm.space.tables import Series
from multimodal_avm.space.transit import check_service, usual_weekday

SQUARE_METRES = 50.0
MAX_SQUARES = 200_000
MAX_SQUARE_METRES = 400
# A place is on the map within so far of a street, or with no street map, of a stop or a layer's shape.
STREET_METRES, STOP_METRES = 400, 1500
# By car, the way between a door and the road is at this pace.
_DRIVEWAY_MINUTES_A_METRE = 60 / 10_000


def build_city(
    osm: Path | None = None,
    gtfs: Sequence[Path] = (),
    layers: Sequence[Path] = (),
    series: Sequence[Path] = (),
    day: dt.date | None = None,
    config: Config | None = None,
) -> tuple[City, Network]:
    """`day` is the timetables' day to describe: by default, a usual weekday."""
    config = config or Config()
    if not (osm or gtfs or layers):
        raise InputError("a city needs at least one of --osm, --gtfs and --layer")
    _check_settings([*layers, *series], config)
    feeds = [read_feed(path) for path in gtfs]
    if feeds:
        day = day or usual_weekday(feeds)
        check_service(feeds, day)
    figures = [Series.read(path, config) for path in series]
    own = [read_layer(path, config) for path in layers]
    found = read_map(osm, config.space.drive_kmh) if osm else Map()

    stops = [feed.stops.to_numpy()[feed.calls["stop"].unique()] for feed in feeds]
    outline = np.concatenate([road.degrees for road in found.roads] or stops or [layer.centres for layer in own])
    plane = Plane.round(outline)
    network = Network(plane, *_streets(found, plane), config.space.detour, feeds, str(day) if feeds else None)
    own = [replace(layer, shapes=shapely.transform(layer.shapes, plane.metres)) for layer in own]
    if network.footpaths:
        grid = _grid(_mapped(network.footpaths), STREET_METRES, plane, found.box)
    else:
        grid = _grid(plane.metres(outline) if feeds else np.concatenate([*map(_filled, own)]), STOP_METRES, plane)
    for path, points in zip(gtfs, stops, strict=True):
        _check_overlap(path, shapely.points(plane.metres(points)), grid)
    for layer in own:
        _check_overlap(layer.path, layer.shapes, grid)

    features = survey(found, network, own, grid.centres, config.space)
    matrix = np.column_stack(list(features.values())).astype(np.float32)
    matrix[np.isinf(matrix)] = np.nan
    geocoder = geocoder_of(found, plane) if osm else None
    return City(plane, grid, [f"space_{name}" for name in features], matrix, geocoder, figures), network


def _check_settings(paths: list[Path], config: Config) -> None:
    names = [path.stem for path in paths]
    for path in paths:
        if names.count(path.stem) > 1:
            raise InputError(f"{path}: two files have this name, and features are named after their file")
    for name in config.space.layers.keys() - names:
        raise InputError(f"`space.layers.{name}` names no file given with --layer or --series")
    for road, kmh in config.space.drive_kmh.items():
        if not 1 <= kmh <= 200:
            raise InputError(f"`space.drive_kmh.{road}` must be from 1 to 200")


def _streets(found: Map, plane: Plane) -> tuple[Streets | None, Streets | None]:
    footpaths = roads = None
    if ways := [road for road in found.roads if road.is_walkable]:
        footpaths = streets_of(ways, [plane.metres(way.degrees) for way in ways], np.ones((len(ways), 2)), 40, 1)
    if ways := [road for road in found.roads if any(road.kmh)]:
        kmh = np.array([way.kmh for way in ways], float)
        rates = np.divide(60 / 1000, kmh, out=np.zeros_like(kmh), where=kmh > 0)
        roads = streets_of(ways, [plane.metres(way.degrees) for way in ways], rates, 100, _DRIVEWAY_MINUTES_A_METRE)
    return footpaths, roads


def _mapped(streets: Streets) -> np.ndarray:
    """Extracts keep whole the roads that cross their edge. Along those there are no junctions, and nothing is known."""
    junctions = streets.junctions
    if len(junctions) < 100:
        return streets.points
    return streets.points[KDTree(junctions).query(streets.points)[0] < STREET_METRES]


def _filled(layer: Layer) -> np.ndarray:
    """Points all over a layer's shapes."""
    points = [shapely.get_coordinates(shapely.segmentize(layer.shapes, STOP_METRES))]
    for shape in layer.shapes[shapely.area(layer.shapes) > STOP_METRES**2]:
        west, south, east, north = shape.bounds
        mesh = np.mgrid[west:east:STOP_METRES, south:north:STOP_METRES].reshape(2, -1).T
        points.append(mesh[shapely.contains_xy(shape, *mesh.T)])
    return np.concatenate(points)


def _grid(points: np.ndarray, metres: float, plane: Plane, box: tuple[float, ...] | None = None) -> Grid:
    """The squares near these points. They are larger for a larger city, so that a model's size is bounded."""
    area = len(Grid.under(points, metres).widened(metres).keys) * metres**2
    side = max(SQUARE_METRES, float(np.ceil(np.sqrt(area / MAX_SQUARES))))
    if side > MAX_SQUARE_METRES:
        raise InputError(
            f"this covers {area / 1e6:,.0f} km², and a city may cover {MAX_SQUARES * 0.16:,.0f}; cut it out"
        )
    grid = Grid.under(points, side).widened(metres)
    is_kept = KDTree(points).query(grid.centres)[0] <= metres
    if box:
        margin = 2 * side / 111_000
        is_boxed = shapely.contains_xy(shapely.box(*box).buffer(margin), *plane.degrees(grid.centres).T)
        is_kept &= is_boxed if (is_kept & is_boxed).any() else True
    return Grid(side, grid.keys[is_kept])


def _check_overlap(path: Path, shapes: np.ndarray, grid: Grid) -> None:
    (west, south), (east, north) = grid.centres.min(axis=0), grid.centres.max(axis=0)
    if not shapely.dwithin(shapely.box(west, south, east, north), shapes, 20_000).any():
        raise InputError(f"{path}: nothing in it is near the city; check its coordinates and their system")
