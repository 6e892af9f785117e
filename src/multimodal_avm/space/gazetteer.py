"""Makes the geocoder's tables from a map."""

import re

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from multimodal_avm.space.geocoder import HOUSE_METRES, Geocoder
from multimodal_avm.space.osm import Address, Map
from multimodal_avm.space.plane import Plane
from multimodal_avm.space.spelling import door_of, name_of, slug

# Pieces with one name that lie further apart are different streets.
STREET_GAP_METRES = 400
# How far a home typically is from a district that the map gives as a point.
_DISTRICT_METRES = {"city": 4000, "town": 1500, "borough": 1500, "suburb": 800}
_XY = ["x", "y"]


def geocoder_of(found: Map, plane: Plane) -> Geocoder:
    addresses = pd.DataFrame(found.addresses, columns=Address._fields)
    addresses[_XY] = plane.metres(addresses[["lon", "lat"]].to_numpy(float))
    housed = addresses[addresses["street"] != ""]
    points = pd.concat([housed[["street", "number", *_XY]], _along_roads(found, plane)], ignore_index=True)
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
        streets[["name", "kind", "in_full", *_XY, "error", "weight"]], _doors(points), _zones(found, addresses, plane)
    )


def _along_roads(found: Map, plane: Plane) -> pd.DataFrame:
    named = [(name, road) for road in found.roads for name in road.names]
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


def _zones(found: Map, addresses: pd.DataFrame, plane: Plane) -> pd.DataFrame:
    coded = addresses.assign(name=[slug(code).replace("_", "") for code in addresses["postcode"]])
    postcodes = _middles(coded[coded["name"] != ""], "name").assign(level="postcode")
    # A postcode seen at a few houses is larger than they show.
    postcodes["error"] += 500 / postcodes["weight"]
    towns = addresses.assign(name=[name_of(town).key for town in addresses["town"]])
    towns = _middles(towns[towns["name"] != ""], "name").assign(level="town")
    rows = []
    for name, kind, degrees in found.districts:
        shape = shapely.transform(degrees, plane.metres)
        centre, error = shape.representative_point(), 0.4 * np.sqrt(shape.area) or _DISTRICT_METRES.get(kind, 400)
        rows.append((name_of(name).key, "town" if error > 3000 else "district", centre.x, centre.y, error))
    columns = ["name", "level", *_XY, "error"]
    named = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[2:], float))
    districts = _middles(named, "name")
    districts["error"] += districts["name"].map(named.groupby("name")["error"].max())
    towns = towns[~towns["name"].isin(districts["name"])]
    return pd.concat([table[columns] for table in (postcodes, districts, towns)], ignore_index=True)
