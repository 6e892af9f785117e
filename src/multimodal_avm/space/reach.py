"""Accessibility features. Travel times are found between zones, and the measures spread from there to the squares."""

import datetime as dt

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from multimodal_avm.config import SpaceConfig
from multimodal_avm.space.layers import interpolate
from multimodal_avm.space.network import Network, Trip
from multimodal_avm.space.plane import Grid

MAX_ZONES = 1200
MIN_ZONE_METRES = 200
# Uneven, so that they don't fall in step with a timetable.
DEPARTURES = (0, 13, 27)
WALK_LIMIT_MINUTES = 45
# Drives are weighed on a shorter clock, or the whole of a city would be near.
DRIVE_SHARE = 1 / 3

Opportunities = tuple[np.ndarray, np.ndarray]  # places, and how many are at each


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


def reach_features(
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
    found = {}
    for rank, (name, opportunities) in enumerate(wanted.items()):
        weights = by_zone(opportunities)
        for mode in [usual] if rank else times:
            share = DRIVE_SHARE if mode == "drive" else 1
            found[f"{name}_{mode}_gravity"] = gravity(times[mode], weights, decay / share)
        found[f"{name}_{usual}_{within:g}min"] = cumulative(times[usual], weights, within)
    first = by_zone(next(iter(wanted.values())))
    centre = np.arange(len(zones)) == gravity(times["walk"], first, decay).argmax()
    for mode in times.keys() & {"drive", "peak"}:
        found[f"centre_{mode}_min"] = least_cost(times[mode], centre).clip(max=180)
    if demand:
        for name, supply in services.items():
            shares = floating_catchment(times[usual], by_zone(supply), by_zone(demand), within)
            found[f"{name}_2sfca"] = 1000 * shares
    names = sorted(found)
    spread = interpolate(zones, np.column_stack([found[name] for name in names]), squares)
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
