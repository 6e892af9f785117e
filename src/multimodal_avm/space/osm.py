"""Reads an OpenStreetMap extract in one go: its roads, places, addresses and districts. All are in degrees."""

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
from multimodal_avm.space import tags as meaning

MAX_BYTES = 2**30
_NAMES = ("name", "alt_name", "official_name", "short_name", "old_name", "name:en", "int_name")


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
class Map:
    box: tuple[float, float, float, float] | None = None  # west, south, east and north, if the file states them
    roads: list[Road] = field(default_factory=list)
    places: dict[str, list[shapely.Geometry]] = field(default_factory=lambda: defaultdict(list))
    addresses: list[Address] = field(default_factory=list)
    districts: list[tuple[str, str, shapely.Geometry]] = field(default_factory=list)  # name, kind and shape


def read_map(path: Path, drive_kmh: Mapping[str, float]) -> Map:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 30} GB; cut the city out of it with `osmium extract`")
    found, speeds = Map(), meaning.DRIVE_KMH | dict(drive_kmh)
    try:
        objects = osmium.FileProcessor(path.resolve()).with_areas().with_filter(osmium.filter.KeyFilter(*meaning.KEYS))
        if (box := objects.header.box()).valid():
            found.box = (box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat)
        shapes = osmium.geom.WKBFactory()
        item: Any
        for item in objects:
            tags = dict(item.tags)
            if item.is_way():
                _take_way(found, item, tags, speeds)
            elif item.is_node() and item.location.valid():
                _take_place(found, shapely.Point(item.lon, item.lat), tags)
            elif item.is_area() and item.num_rings()[0]:
                _take_place(found, shapely.from_wkb(shapes.create_multipolygon(item)), tags)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"{path}: not an OpenStreetMap file that can be read: {error}") from error
    if not any(road.is_walkable for road in found.roads):
        raise InputError(f"{path}: the map has no streets")
    return found


def _take_way(found: Map, way: Any, tags: dict[str, str], speeds: Mapping[str, float]) -> None:
    lines = meaning.kinds_of(tags).intersection(meaning.LINES)
    on_foot, kmh = (meaning.is_walkable(tags), meaning.drive_speeds(tags, speeds)) if "highway" in tags else (False, ())
    if not (lines or on_foot or any(kmh)):
        return
    # An extract can lack some of a way's nodes.
    for is_placed, run in groupby(way.nodes, lambda node: node.location.valid()):
        nodes = [(node.ref, (node.lon, node.lat)) for node in run] if is_placed else []
        if len(nodes) < 2:
            continue
        ids, degrees = map(np.array, zip(*nodes, strict=True))
        for kind in lines:
            found.places[kind].append(shapely.LineString(degrees))
        if kmh and (on_foot or any(kmh)):
            found.roads.append(Road(ids, degrees, on_foot, kmh, _names(tags)))


def _take_place(found: Map, shape: shapely.Geometry, tags: dict[str, str]) -> None:
    for kind in meaning.kinds_of(tags).difference(meaning.LINES):
        found.places[kind].append(shape)
    if "addr:housenumber" in tags or "addr:postcode" in tags:
        street, centre = tags.get("addr:street", tags.get("addr:place", "")), shape.centroid
        parts = (tags.get(f"addr:{part}", "") for part in ("housenumber", "postcode", "city"))
        found.addresses.append(Address._make((street, *parts, centre.x, centre.y)))
    if tags.get("place") in meaning.DISTRICTS or tags.get("boundary") == "administrative":
        found.districts += [(name, tags.get("place", ""), shape) for name in _names(tags)]


def _names(tags: dict[str, str]) -> list[str]:
    return [name for key in _NAMES if key in tags for name in tags[key].split(";")]
