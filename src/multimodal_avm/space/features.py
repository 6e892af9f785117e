"""Works out every feature of a set of places. What the sources know nothing of gets no column, rather than zeros."""

import datetime as dt
import logging

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from multimodal_avm.config import SpaceConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space.layers import RINGS, Layer, Surroundings, interpolate, mix_entropy
from multimodal_avm.space.network import Network, Trip
from multimodal_avm.space.osm import AMENITIES, CATEGORIES, OsmExtract
from multimodal_avm.space.plane import Grid
from multimodal_avm.space.spelling import slug
from multimodal_avm.space.transit import DAY, patterns_of

log = logging.getLogger(__name__)

# Some extracts hold only streets, and the few amenities whose nodes happen to lie on them.
MIN_AMENITIES_A_ROAD = 0.02
# With fewer addresses than this, a map does not show where people live.
MIN_ADDRESSES = 1000

# Travel times are found between zones, and accessibility spreads from there to the squares.
MAX_ZONES = 1200
MIN_ZONE_METRES = 200
# Uneven, so that they don't fall in step with a timetable.
DEPARTURES = (0, 13, 27)
WALK_LIMIT_MINUTES = 45
# Drives are weighed on a shorter clock, or the whole of a city would be near.
DRIVE_SHARE = 1 / 3

Opportunities = tuple[np.ndarray, np.ndarray]  # places, and how many are at each


def compute_features(
    extract: OsmExtract, network: Network, layers: list[Layer], places: np.ndarray, config: SpaceConfig
) -> dict[str, np.ndarray]:
    around = Surroundings(places)
    shapes = {kind: shapely.transform(np.array(each), network.plane.metres) for kind, each in extract.places.items()}
    if (count := sum(len(shapes.get(kind, ())) for kind in AMENITIES)) < MIN_AMENITIES_A_ROAD * len(extract.roads):
        log.info("the map shows only %d amenities on %d roads, so they are left out", count, len(extract.roads))
        shapes = {kind: each for kind, each in shapes.items() if kind not in (*AMENITIES, "nuisances")}
    features: dict[str, np.ndarray] = {}
    if network.day:
        stops, features = _service(network, dt.date.fromisoformat(network.day), around, config)
        shapes |= stops
    features = _amenities(shapes, network, around, config) | features
    if network.footpaths and len(junctions := network.footpaths.junctions):
        features["streets_junctions_300m"] = around.counts(shapely.points(junctions))[:, 0]
    for layer in layers:
        own = layer.features(around)
        for name in own.keys() & features.keys():
            raise InputError(f"{layer.path}: there is a feature `space_{name}` already; rename the file")
        features |= own
    return features | accessibility_features(
        network, places, *_opportunities(extract, shapes, network, layers, config), config
    )


def _amenities(
    shapes: dict[str, np.ndarray], network: Network, around: Surroundings, config: SpaceConfig
) -> dict[str, np.ndarray]:
    def walk(kind: str) -> np.ndarray:
        return around.metres_to(shapes[kind], network.paths) / (config.walk_kmh * 1000 / 60)

    features: dict[str, np.ndarray] = {}
    counts = {kind: around.counts(shapes[kind]) for kind in CATEGORIES if kind in shapes}
    for kind, rings in counts.items():
        features |= {f"{kind}_{ring}": column for ring, column in zip(RINGS, rings.T, strict=True)}
        if kind != "nuisances":
            features[f"{kind}_walk_min"] = walk(kind)
    if "rail" in shapes:
        features["transit_rail_walk_min"] = walk("rail")
    for kind, name in {"nuisances": "nuisances", "main_road": "nuisances_road", "coast": "coast"}.items():
        if kind in shapes:
            features[f"{name}_km"] = around.metres_to(shapes[kind]) / 1000
    if len(mixed := [counts[kind] for kind in AMENITIES if kind in counts]) > 1:
        features |= {f"mix_{ring}": mix_entropy(np.stack(mixed, axis=-1)[:, at]) for at, ring in enumerate(RINGS)}
    return features


def _service(
    network: Network, day: dt.date, around: Surroundings, config: SpaceConfig
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The stops that are served, and the departures an hour from those within a walk."""
    hours = {"peak": config.peak_hour, "offpeak": config.off_peak_hour}
    departures = np.zeros((len(network.stops), len(hours)))
    is_served = {kind: np.zeros(len(network.stops), bool) for kind in ("transit", "rail")}
    for pattern in patterns_of(network.feeds, day, 0, DAY):
        is_served["transit"][pattern.stops] = True
        is_served["rail"][pattern.stops] |= pattern.is_rail
        for at, hour in enumerate(hours.values()):
            leaving = ((pattern.leaves >= 60 * hour) & (pattern.leaves < 60 * hour + 60)).sum(axis=1) * pattern.boards
            np.add.at(departures[:, at], pattern.stops[:-1], leaving[:-1])
    totals = around.totals(network.stops, departures, RINGS["800m"])
    stops = {kind: shapely.points(network.stops[rows]) for kind, rows in is_served.items() if rows.any()}
    return stops, {f"transit_{name}_departures": column for name, column in zip(hours, totals.T, strict=True)}


def _opportunities(
    extract: OsmExtract, shapes: dict[str, np.ndarray], network: Network, layers: list[Layer], config: SpaceConfig
) -> tuple[dict[str, Opportunities], dict[str, Opportunities], Opportunities | None]:
    """What people go to, the most numerous first; the services they compete for; and where they live."""

    def each_once(*kinds: str) -> Opportunities:
        centres = shapely.centroid(np.concatenate([shapes[kind] for kind in kinds]))
        return shapely.get_coordinates(centres), np.ones(len(centres))

    wanted = {
        name if sum(name in other.totals for other in layers) == 1 else f"{layer.name}_{name}": (
            layer.centres,
            layer.totals[name].to_numpy(),
        )
        for layer in layers
        for name in layer.totals
    }
    demand = wanted.pop(slug(config.demand), None)
    services = {kind: each_once(kind) for kind in ("education", "health") if kind in shapes} | wanted
    if amenities := [kind for kind in AMENITIES if kind in shapes]:
        wanted["amenities"] = each_once(*amenities)
    elif "transit" in shapes:
        wanted["stops"] = each_once("transit")
    if demand is None and len(extract.addresses) >= MIN_ADDRESSES:
        homes = network.plane.metres(np.array([(address.lon, address.lat) for address in extract.addresses]))
        demand = homes, np.ones(len(homes))
    return dict(sorted(wanted.items(), key=lambda item: -np.nansum(item[1][1]))), services, demand


def cumulative(minutes: np.ndarray, opportunities: np.ndarray, within: float) -> np.ndarray:
    return (minutes <= within) @ opportunities


def gravity(minutes: np.ndarray, opportunities: np.ndarray, decay: float) -> np.ndarray:
    return np.exp(-decay * minutes) @ opportunities


def least_cost(minutes: np.ndarray, opportunities: np.ndarray) -> np.ndarray:
    return minutes[:, opportunities > 0].min(axis=1, initial=np.inf)


def floating_catchment(minutes: np.ndarray, supply: np.ndarray, demand: np.ndarray, within: float) -> np.ndarray:
    """2SFCA (Luo and Wang, 2003): each destination's supply is shared among all the demand that can reach it."""
    reaches = minutes <= within
    rivals = demand @ reaches
    return reaches @ np.divide(supply, rivals, out=np.zeros(len(supply)), where=rivals > 0)


def accessibility_features(
    network: Network,
    squares: np.ndarray,
    wanted: dict[str, Opportunities],
    services: dict[str, Opportunities],
    demand: Opportunities | None,
    config: SpaceConfig,
) -> dict[str, np.ndarray]:
    """The first of `wanted` is measured by every mode; the others, and the services, by transit or else on foot."""
    if not wanted:
        return {}
    zones = _zones(network, squares)
    tree = KDTree(zones)
    within, decay = config.reach_minutes, config.decay

    def by_zone(opportunities: Opportunities) -> np.ndarray:
        metres, nearest = tree.query(opportunities[0])
        return np.bincount(nearest, np.nan_to_num(opportunities[1]) * (metres < 2000), len(zones))

    limit = max(WALK_LIMIT_MINUTES, within)
    times = {name: network.minutes(zones, zones, trip, limit) for name, trip in _trips(network, config).items()}
    usual = "peak" if "peak" in times else "walk"
    features = {}
    for rank, (name, opportunities) in enumerate(wanted.items()):
        weights = by_zone(opportunities)
        for mode in [usual] if rank else times:
            share = DRIVE_SHARE if mode == "drive" else 1
            features[f"{name}_{mode}_gravity"] = gravity(times[mode], weights, decay / share)
        features[f"{name}_{usual}_{within:g}min"] = cumulative(times[usual], weights, within)
    first = by_zone(next(iter(wanted.values())))
    centre = np.arange(len(zones)) == gravity(times["walk"], first, decay).argmax()
    for mode in times.keys() & {"drive", "peak"}:
        features[f"centre_{mode}_min"] = least_cost(times[mode], centre).clip(max=180)
    if demand:
        for name, supply in services.items():
            shares = floating_catchment(times[usual], by_zone(supply), by_zone(demand), within)
            features[f"{name}_2sfca"] = 1000 * shares
    names = sorted(features)
    spread = interpolate(zones, np.column_stack([features[name] for name in names]), squares)
    return {f"access_{name}": column for name, column in zip(names, spread.T, strict=True)}


def _zones(network: Network, squares: np.ndarray) -> np.ndarray:
    """In each zone, the street node nearest the middle of its streets."""
    points = network.footpaths.points if network.footpaths else squares
    points = points[KDTree(squares).query(points)[0] < 500]
    side = float(MIN_ZONE_METRES)
    while len((grid := Grid.under(points, side)).keys) > MAX_ZONES:
        side *= 1.1
    return points[KDTree(points).query(pd.DataFrame(points).groupby(grid.find(points)).mean())[1]]


def _trips(network: Network, config: SpaceConfig) -> dict[str, Trip]:
    trips = {"walk": Trip("walk", config.walk_kmh)}
    if network.roads:
        trips["drive"] = Trip("drive", config.walk_kmh)
    for name, hour in {"peak": config.peak_hour, "offpeak": config.off_peak_hour}.items():
        if network.day:
            leave = dt.datetime.fromisoformat(network.day) + dt.timedelta(hours=hour)
            penalties = config.wait_penalty_minutes, config.transfer_penalty_minutes
            trips[name] = Trip("transit", config.walk_kmh, leave, DEPARTURES, *penalties)
    return trips
