"""Reads an OpenStreetMap extract in one go: its roads, places, addresses and districts. All are in degrees."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import osmium
import shapely

from multimodal_avm.errors import InputError

_PLACES = {
    "education": {"amenity": "school kindergarten childcare college university"},
    "health": {"amenity": "hospital clinic doctors dentist pharmacy", "healthcare": "*"},
    "green": {
        "leisure": "park garden nature_reserve playground common",
        "landuse": "forest recreation_ground village_green",
        "natural": "wood beach",
    },
    "shops": {"shop": "*", "amenity": "marketplace"},
    "food": {"amenity": "restaurant cafe bar pub fast_food food_court ice_cream"},
    "culture": {"amenity": "theatre cinema library arts_centre community_centre", "tourism": "museum gallery"},
    "sport": {"leisure": "sports_centre sports_hall fitness_centre stadium pitch golf_course track"},
    "safety": {"amenity": "police fire_station"},
    "transit": {"highway": "bus_stop", "amenity": "bus_station ferry_terminal", "railway": "station halt tram_stop"},
    "nuisances": {
        "landuse": "industrial landfill quarry",
        "amenity": "fuel prison waste_transfer_station nightclub",
        "man_made": "wastewater_plant works",
        "aeroway": "aerodrome",
        "power": "plant",
    },
    "rail": {"railway": "station halt tram_stop"},
    "coast": {"natural": "coastline"},
    "main_road": {"highway": "motorway trunk primary"},
}
LINES = ("coast", "main_road")
CATEGORIES = tuple(name for name in _PLACES if name not in (*LINES, "rail"))
AMENITIES = tuple(name for name in CATEGORIES if name not in ("transit", "nuisances"))
DISTRICTS = ("city", "town", "village", "hamlet", "borough", "suburb", "quarter", "neighbourhood")

_KINDS: dict[tuple[str, str], list[str]] = {}
for _kind, _tags in _PLACES.items():
    for _key, _values in _tags.items():
        for _value in _values.split():
            _KINDS.setdefault((_key, _value), []).append(_kind)
KEYS = sorted({key for key, _ in _KINDS} | {"addr:housenumber", "addr:postcode", "place", "boundary"})

# Averages in town, with junctions and lights.
DRIVE_KMH = {
    "motorway": 90.0,
    "trunk": 65.0,
    "primary": 40.0,
    "secondary": 35.0,
    "tertiary": 30.0,
    "unclassified": 25.0,
    "residential": 20.0,
    "road": 20.0,
    "service": 12.0,
    "living_street": 10.0,
}
_PATHS = ("footway", "path", "pedestrian", "steps", "track", "cycleway", "bridleway", "corridor", "platform")
_CLOSED = ("no", "private")
_LIMIT = re.compile(r"([1-9]\d{0,2}) ?(mph)?")
MAX_BYTES = 2**30
_NAMES = ("name", "alt_name", "official_name", "short_name", "old_name", "name:en", "int_name")


def kinds_of(tags: Mapping[str, str]) -> set[str]:
    kinds = {kind for key, value in tags.items() for kind in _KINDS.get((key, value), _KINDS.get((key, "*"), []))}
    if tags.get("shop") in ("no", "vacant"):
        kinds.discard("shops")
    return kinds - {"green", "sport"} if tags.get("access") in _CLOSED else kinds


def is_walkable(tags: Mapping[str, str]) -> bool:
    road = tags["highway"].removesuffix("_link")
    if road not in DRIVE_KMH and road not in _PATHS:
        return False
    return tags.get("foot", "no" if road == "motorway" else tags.get("access")) not in _CLOSED


def drive_speeds(tags: Mapping[str, str], by_class: Mapping[str, float]) -> tuple[float, float]:
    """Km/h along the way and against it; 0 where cars may not go."""
    road = tags["highway"].removesuffix("_link")
    if road not in by_class or tags.get("motorcar", tags.get("motor_vehicle", tags.get("access"))) in _CLOSED:
        return 0, 0
    speed = by_class[road] * (1 if road == tags["highway"] else 0.7)
    if limit := _LIMIT.fullmatch(tags.get("maxspeed", "")):
        speed = min(speed, int(limit[1]) * (1.609 if limit[2] else 1))
    implied = tags["highway"] == "motorway" or tags.get("junction") in ("roundabout", "circular")
    one_way = tags.get("oneway", "yes" if implied else "no")
    return (0 if one_way in ("-1", "reverse") else speed), (0 if one_way in ("yes", "true", "1") else speed)


class Road(NamedTuple):
    nodes: np.ndarray
    degrees: np.ndarray
    is_walkable: bool
    kmh: tuple[float, float]  # along it and against it
    names: list[str]


class Address(NamedTuple):
    street: str
    number: str
    postcode: str
    town: str
    lon: float
    lat: float


@dataclass
class OsmExtract:
    box: tuple[float, float, float, float] | None = None  # west, south, east and north, if the file states them
    roads: list[Road] = field(default_factory=list)
    places: dict[str, list[shapely.Geometry]] = field(default_factory=lambda: defaultdict(list))
    addresses: list[Address] = field(default_factory=list)
    districts: list[tuple[str, str, shapely.Geometry]] = field(default_factory=list)  # name, kind and shape


def read_osm(path: Path, drive_kmh: Mapping[str, float]) -> OsmExtract:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 30} GB; cut the city out of it with `osmium extract`")
    extract, speeds = OsmExtract(), DRIVE_KMH | dict(drive_kmh)
    try:
        objects = osmium.FileProcessor(path.resolve()).with_areas().with_filter(osmium.filter.KeyFilter(*KEYS))
        if (box := objects.header.box()).valid():
            extract.box = (box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat)
        shapes = osmium.geom.WKBFactory()
        item: Any
        for item in objects:
            tags = dict(item.tags)
            if item.is_way():
                _take_way(extract, item, tags, speeds)
            elif item.is_node() and item.location.valid():
                _take_place(extract, shapely.Point(item.lon, item.lat), tags)
            elif item.is_area() and item.num_rings()[0]:
                _take_place(extract, shapely.from_wkb(shapes.create_multipolygon(item)), tags)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"{path}: not an OpenStreetMap file that can be read: {error}") from error
    if not any(road.is_walkable for road in extract.roads):
        raise InputError(f"{path}: the map has no streets")
    return extract


def _take_way(extract: OsmExtract, way: Any, tags: dict[str, str], speeds: Mapping[str, float]) -> None:
    lines = kinds_of(tags).intersection(LINES)
    on_foot, kmh = (is_walkable(tags), drive_speeds(tags, speeds)) if "highway" in tags else (False, ())
    if not (lines or on_foot or any(kmh)):
        return
    # An extract can lack some of a way's nodes.
    for is_placed, run in groupby(way.nodes, lambda node: node.location.valid()):
        nodes = [(node.ref, (node.lon, node.lat)) for node in run] if is_placed else []
        if len(nodes) < 2:
            continue
        ids, degrees = map(np.array, zip(*nodes, strict=True))
        for kind in lines:
            extract.places[kind].append(shapely.LineString(degrees))
        if kmh and (on_foot or any(kmh)):
            extract.roads.append(Road(ids, degrees, on_foot, kmh, _names(tags)))


def _take_place(extract: OsmExtract, shape: shapely.Geometry, tags: dict[str, str]) -> None:
    for kind in kinds_of(tags).difference(LINES):
        extract.places[kind].append(shape)
    if "addr:housenumber" in tags or "addr:postcode" in tags:
        street, centre = tags.get("addr:street", tags.get("addr:place", "")), shape.centroid
        parts = (tags.get(f"addr:{part}", "") for part in ("housenumber", "postcode", "city"))
        extract.addresses.append(Address._make((street, *parts, centre.x, centre.y)))
    if tags.get("place") in DISTRICTS or tags.get("boundary") == "administrative":
        extract.districts += [(name, tags.get("place", ""), shape) for name in _names(tags)]


def _names(tags: dict[str, str]) -> list[str]:
    return [name for key in _NAMES if key in tags for name in tags[key].split(";")]
