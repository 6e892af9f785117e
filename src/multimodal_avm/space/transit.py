"""Journeys by public transport: RAPTOR (Delling, Pajor and Werneck, 2012), for many journeys at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from multimodal_avm.space.timetable import Pattern

MAX_RIDES = 4
MAX_MINUTES = 180
MAX_WALK_METRES = 1500
MAX_CHANGE_METRES = 500
# A rider is at the stop a minute early, and takes a minute between a station's street door and its platform.
EARLY_MINUTES = 1
PLATFORM_MINUTES = 1
_CELLS_AT_A_TIME = 10_000_000


@dataclass
class Walks:
    """In minutes."""

    to_stops: sparse.csr_array  # origins by stops
    between_stops: sparse.csr_array
    from_stops: sparse.csr_array  # destinations by stops
    whole_way: np.ndarray  # origins by destinations


def journey_minutes(
    patterns: list[Pattern], walks: Walks, departures: np.ndarray, wait_penalty: float, transfer_penalty: float
) -> np.ndarray:
    """Origins by destinations: the median, over the departures, of the best journey's minutes and penalties."""
    step = max(_CELLS_AT_A_TIME // (len(departures) * (walks.to_stops.shape[1] + walks.whole_way.shape[1])), 1)
    minutes = np.empty(walks.whole_way.shape, np.float32)
    for at in range(0, len(minutes), step):
        first = walks.to_stops[at : at + step].toarray().T
        leaving = np.repeat(departures, first.shape[1]).astype(np.float32)
        ready = np.tile(np.where(first > 0, first - 1e-3, np.inf), len(departures)) + leaving
        costs = np.full(ready.shape, np.inf, np.float32)
        for ride in range(MAX_RIDES):
            if ride:
                ready = _walk(walks.between_stops, ready)
            ready = _ride(patterns, ready)
            ready[ready > leaving + MAX_MINUTES] = np.inf
            np.minimum(costs, ready - leaving + (ride + 1) * wait_penalty + ride * transfer_penalty, out=costs)
        ridden = _walk(walks.from_stops, costs).T.reshape(len(departures), first.shape[1], -1)
        minutes[at : at + step] = np.median(np.minimum(ridden, walks.whole_way[at : at + step]), axis=0)
    return minutes


def _ride(patterns: list[Pattern], ready: np.ndarray) -> np.ndarray:
    """When each journey (a column) can be at each stop after one more ride."""
    arrived = np.full_like(ready, np.inf)
    is_reached = np.isfinite(ready).any(axis=1)
    for pattern in patterns:
        platform = PLATFORM_MINUTES * pattern.is_rail
        leaves = pattern.leaves - EARLY_MINUTES - platform
        arrives = np.pad(pattern.arrives + platform, ((0, 0), (0, 1)), constant_values=np.inf)
        run = None
        for call, stop in enumerate(pattern.stops.tolist()):
            if run is not None and pattern.alights[call]:
                np.minimum(arrived[stop], arrives[call].take(run), out=arrived[stop])
            if is_reached[stop] and pattern.boards[call]:
                caught = leaves[call].searchsorted(ready[stop])
                run = caught if run is None else np.minimum(run, caught)
    return arrived


def _walk(minutes: sparse.csr_array, at_stops: np.ndarray) -> np.ndarray:
    reached = np.empty((minutes.shape[0], at_stops.shape[1]), np.float32)
    for place, near in enumerate(map(slice, minutes.indptr[:-1], minutes.indptr[1:])):
        reached[place] = (at_stops[minutes.indices[near]] + minutes.data[near, None]).min(axis=0, initial=np.inf)
    return reached
