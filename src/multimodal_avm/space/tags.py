"""What OpenStreetMap's tags mean to us: kinds of place, and who may use a road how fast."""

import re
from collections.abc import Mapping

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
