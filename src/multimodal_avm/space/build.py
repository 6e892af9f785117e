"""Prepares a city, once, from a map, timetables, layers and series: its streets, its grid and its geocoder."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.space.city import City
from multimodal_avm.space.features import compute_features
from multimodal_avm.space.geocoder import HOUSE_METRES, Geocoder
from multimodal_avm.space.gtfs import read_feed
from multimodal_avm.space.layers import Layer, read_layer
from multimodal_avm.space.network import Network
from multimodal_avm.space.osm import Address, OsmExtract, Road, read_osm
from multimodal_avm.space.plane import Grid, Plane
from multimodal_avm.space.spelling import door_of, name_of, slug
from multimodal_avm.space.streets import Streets, streets_of
from multimodal_avm.space.tables import TimeSeries
from multimodal_avm.space.transit import check_service, usual_weekday

SQUARE_METRES = 50.0
MAX_SQUARES = 200_000
MAX_SQUARE_METRES = 400
# A place is on the map within so far of a street, or with no street map, of a stop or a layer's shape.
STREET_METRES, STOP_METRES = 400, 1500
# By car, the way between a door and the road is at this pace.
_DRIVEWAY_MINUTES_A_METRE = 60 / 10_000

# Pieces with one name that lie further apart are different streets.
STREET_GAP_METRES = 400
# How far a home typically is from a district that the map gives as a point.
_DISTRICT_METRES = {"city": 4000, "town": 1500, "borough": 1500, "suburb": 800}
_XY = ["x", "y"]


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
    figures = [TimeSeries.read(path, config) for path in series]
    own = [read_layer(path, config) for path in layers]
    extract = read_osm(osm, config.space.drive_kmh) if osm else OsmExtract()

    stops = [feed.stops.to_numpy()[feed.calls["stop"].unique()] for feed in feeds]
    outline = np.concatenate([road.degrees for road in extract.roads] or stops or [layer.centres for layer in own])
    plane = Plane.round(outline)
    network = Network(plane, *_streets(extract, plane), config.space.detour, feeds, str(day) if feeds else None)
    own = [replace(layer, shapes=shapely.transform(layer.shapes, plane.metres)) for layer in own]
    if network.footpaths:
        grid = _grid(_mapped(network.footpaths), STREET_METRES, plane, extract.box)
    else:
        grid = _grid(plane.metres(outline) if feeds else np.concatenate([*map(_filled, own)]), STOP_METRES, plane)
    for path, points in zip(gtfs, stops, strict=True):
        _check_overlap(path, shapely.points(plane.metres(points)), grid)
    for layer in own:
        _check_overlap(layer.path, layer.shapes, grid)

    features = compute_features(extract, network, own, grid.centres, config.space)
    matrix = np.column_stack(list(features.values())).astype(np.float32)
    matrix[np.isinf(matrix)] = np.nan
    geocoder = geocoder_of(extract, plane) if osm else None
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


def _streets(extract: OsmExtract, plane: Plane) -> tuple[Streets | None, Streets | None]:
    def joined(ways: list[Road], rates: np.ndarray, step: float, off: float) -> Streets:
        return streets_of([way.nodes for way in ways], [plane.metres(way.degrees) for way in ways], rates, step, off)

    footpaths = roads = None
    if ways := [road for road in extract.roads if road.is_walkable]:
        footpaths = joined(ways, np.ones((len(ways), 2)), 40, 1)
    if ways := [road for road in extract.roads if any(road.kmh)]:
        kmh = np.array([way.kmh for way in ways], float)
        rates = np.divide(60 / 1000, kmh, out=np.zeros_like(kmh), where=kmh > 0)
        roads = joined(ways, rates, 100, _DRIVEWAY_MINUTES_A_METRE)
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


def geocoder_of(extract: OsmExtract, plane: Plane) -> Geocoder:
    addresses = pd.DataFrame(extract.addresses, columns=Address._fields)
    addresses[_XY] = plane.metres(addresses[["lon", "lat"]].to_numpy(float))
    housed = addresses[addresses["street"] != ""]
    points = pd.concat([housed[["street", "number", *_XY]], _along_roads(extract, plane)], ignore_index=True)
    keys = {street: name_of(street) for street in points["street"].unique()}
    points[["kind", "name", "in_full"]] = np.array([keys[street] for street in points["street"]], object).reshape(-1, 3)
    points = points[points["name"] != ""]
    # The map's own addresses may leave out the kind of their street.
    stated = points["kind"].replace("", None).groupby(_separate_streets(points.assign(kind="")))
    points["kind"] = points["kind"].mask(points["kind"] == "", stated.transform("first").fillna(""))
    points["street"] = _separate_streets(points)
    # Numbered houses say where a street's homes are, but only a point on the road is surely not on the next street.
    streets = _middles(points, "street", is_candidate=points["number"].isna())
    return Geocoder(
        streets[["name", "kind", "in_full", *_XY, "error", "weight"]], _doors(points), _zones(extract, addresses, plane)
    )


def _along_roads(extract: OsmExtract, plane: Plane) -> pd.DataFrame:
    named = [(name, road) for road in extract.roads for name in road.names]
    lines = np.array([shapely.LineString(plane.metres(road.degrees)) for _, road in named], object)
    pieces = np.ceil(shapely.length(lines) / 40).clip(min=1).astype(int)
    shares = np.concatenate([np.empty(0), *((np.arange(count) + 0.5) / count for count in pieces)])
    points = shapely.line_interpolate_point(lines.repeat(pieces), shares, normalized=True)
    names = np.array([name for name, _ in named], object).repeat(pieces)
    return pd.DataFrame(shapely.get_coordinates(points), columns=_XY).assign(street=names)


def _separate_streets(points: pd.DataFrame) -> np.ndarray:
    apart = points.groupby(["name", "kind"]).ngroup().to_numpy() * 2.0 * STREET_GAP_METRES
    pairs = KDTree(np.column_stack([points[_XY].to_numpy(float), apart])).query_pairs(
        STREET_GAP_METRES, output_type="ndarray"
    )
    return connected_components(sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(points),) * 2))[1]


def _middles(points: pd.DataFrame, by: str, is_candidate: pd.Series | bool = True) -> pd.DataFrame:
    """Each group's point nearest its median, with the group's mean distance from there."""
    groups = points.groupby(by)
    off = np.hypot(*(points[_XY] - groups[_XY].transform("median")).to_numpy(float).T)
    ranked = points.assign(off=off, is_candidate=is_candidate, weight=groups["x"].transform("size"))
    ranked["error"] = ranked.groupby(by)["off"].transform("mean") + 2 * HOUSE_METRES
    ranked = ranked.sort_values([by, "is_candidate", "off"], ascending=[True, False, True])
    return ranked.drop_duplicates(by).reset_index(drop=True)


def _doors(points: pd.DataFrame) -> pd.DataFrame:
    doors = points.dropna(subset="number")
    doors = doors.assign(door=[re.split("[;,]", number) for number in doors["number"]]).explode("door")
    doors = doors.assign(door=doors["door"].map(door_of).astype("str")).query("door != ''").reset_index(drop=True)
    doors = _middles(doors.assign(key=doors.groupby(["street", "door"]).ngroup()), "key")
    doors = doors.assign(number=doors["door"].str.extract(r"(\d+)")[0].astype(int), error=doors["error"] - HOUSE_METRES)
    return doors.sort_values(["street", "number"])[["street", "door", "number", *_XY, "error"]].reset_index(drop=True)


def _zones(extract: OsmExtract, addresses: pd.DataFrame, plane: Plane) -> pd.DataFrame:
    coded = addresses.assign(name=[slug(code).replace("_", "") for code in addresses["postcode"]])
    postcodes = _middles(coded[coded["name"] != ""], "name").assign(level="postcode")
    # A postcode seen at a few houses is larger than they show.
    postcodes["error"] += 500 / postcodes["weight"]
    towns = addresses.assign(name=[name_of(town).key for town in addresses["town"]])
    towns = _middles(towns[towns["name"] != ""], "name").assign(level="town")
    rows = []
    for name, kind, degrees in extract.districts:
        shape = shapely.transform(degrees, plane.metres)
        centre, error = shape.representative_point(), 0.4 * np.sqrt(shape.area) or _DISTRICT_METRES.get(kind, 400)
        rows.append((name_of(name).key, "town" if error > 3000 else "district", centre.x, centre.y, error))
    columns = ["name", "level", *_XY, "error"]
    named = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[2:], float))
    districts = _middles(named, "name")
    districts["error"] += districts["name"].map(named.groupby("name")["error"].max())
    towns = towns[~towns["name"].isin(districts["name"])]
    return pd.concat([table[columns] for table in (postcodes, districts, towns)], ignore_index=True)
