"""Journeys by public transport: RAPTOR (Delling, Pajor and Werneck, 2012), for many journeys at once."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm.errors import InputError
from multimodal_avm.space.gtfs import Feed

DAY = 1440
MAX_DAYS_TRIED = 120
MAX_RIDES = 4
MAX_MINUTES = 180
MAX_WALK_METRES = 1500
MAX_CHANGE_METRES = 500
# A rider is at the stop a minute early, and takes a minute between a station's street door and its platform.
EARLY_MINUTES = 1
PLATFORM_MINUTES = 1
_CELLS_AT_A_TIME = 10_000_000


@dataclass
class RoutePattern:
    """Runs that call at the same stops and never overtake each other. Times are stops by runs."""

    stops: np.ndarray  # numbered through all the feeds
    boards: np.ndarray
    alights: np.ndarray
    arrives: np.ndarray
    leaves: np.ndarray
    is_rail: bool


def check_service(feeds: list[Feed], day: dt.date, is_night: bool = False) -> None:
    """In the small hours, the service may be that of the day before."""
    for feed in feeds:
        if not len(feed.trips_on(day)) and not (is_night and len(feed.trips_on(day - dt.timedelta(1)))):
            raise InputError(f"{feed.name} has no service on {day:%A %Y-%m-%d}; {_dates_of(feed)}")


def usual_weekday(feeds: list[Feed]) -> dt.date:
    """A weekday on which every feed runs, with more trips than most: no holiday, and no one-off either."""
    first, last = max(feed.span[0] for feed in feeds), min(feed.span[1] for feed in feeds)
    # Services that last a few weeks may hide in a span of years, so days that the calendars name are tried too.
    named = pd.concat([days for feed in feeds for days in (feed.calendar["start"], feed.exceptions["day"])])
    spread = [first + dt.timedelta(n) for n in range(min((last - first).days + 1, 20 * 365))]
    days = sorted({*_some(spread), *_some(sorted({day for day in named.dt.date if first <= day <= last}))})
    trips = {day: [len(feed.trips_on(day)) for feed in feeds] for day in days}
    served = [day for day in days if all(trips[day])]
    if not served:
        ranges = "; ".join(f"{feed.name}: {_dates_of(feed)}" for feed in feeds)
        raise InputError(f"found no day on which every feed has service; choose one with --date. {ranges}")
    ranked = sorted([day for day in served if day.weekday() < 5] or served, key=lambda day: sum(trips[day]))
    return ranked[3 * len(ranked) // 4]


def patterns_of(feeds: list[Feed], day: dt.date, start: float, end: float) -> list[RoutePattern]:
    """What is on the move between two minutes of the day, including the trips of the days on either side."""
    patterns, first_stop = [], 0
    for feed in feeds:
        stops, boards, alights = (feed.calls[name].to_numpy() for name in ("stop", "boards", "alights"))
        is_rail = feed.trips["is_rail"].to_numpy()
        alike = defaultdict(list)
        for trip, rows, times in _runs(feed, day, start, end):
            alike[stops[rows].tobytes(), boards[rows].tobytes(), alights[rows].tobytes(), is_rail[trip]].append(
                (rows, times)
            )
        for (*_, by_rail), runs in alike.items():
            rows = runs[0][0]
            patterns += [
                RoutePattern(first_stop + stops[rows], boards[rows], alights[rows], queue[0], queue[1], bool(by_rail))
                for queue in _in_order([times for _, times in runs])
            ]
        first_stop += len(feed.stops)
    return patterns


def _runs(feed: Feed, day: dt.date, start: float, end: float) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    calls_of, times = feed.calls.groupby("trip").indices, feed.calls[["arrives", "leaves"]].to_numpy().T
    starts: dict[int, list[float]] = defaultdict(list)
    for trip, first, last, every in feed.headways[["trip", "start", "end", "every"]].itertuples(index=False):
        starts[trip] += np.arange(first, last - 1e-6, every).tolist()
    for offset in (-1, 0, 1):
        for trip in np.intersect1d(feed.trips_on(day + dt.timedelta(offset)), list(calls_of)):
            rows = calls_of[trip]
            leaves, arrives = times[1, rows[0]], times[0, rows[-1]]
            for departure in starts.get(trip, [leaves]):
                shift = departure - leaves + offset * DAY
                if leaves + shift <= end and arrives + shift >= start:
                    yield trip, rows, times[:, rows] + shift


def _in_order(runs: list[np.ndarray]) -> list[np.ndarray]:
    queues: list[list[np.ndarray]] = []
    for run in sorted(runs, key=lambda times: times[1, 0]):
        queue = next((queue for queue in queues if (queue[-1] <= run).all()), None)
        if queue is None:
            queues.append([run])
        else:
            queue.append(run)
    return [np.stack(queue, axis=-1).astype(np.float32) for queue in queues]


def _some(days: list[dt.date]) -> list[dt.date]:
    step = len(days) // MAX_DAYS_TRIED + 1
    return days[:: step + (step % 7 == 0)]


def _dates_of(feed: Feed) -> str:
    return "its dates run from {} to {}".format(*feed.span)


@dataclass
class Walks:
    """In minutes."""

    to_stops: sparse.csr_array  # origins by stops
    between_stops: sparse.csr_array
    from_stops: sparse.csr_array  # destinations by stops
    whole_way: np.ndarray  # origins by destinations


def journey_minutes(
    patterns: list[RoutePattern], walks: Walks, departures: np.ndarray, wait_penalty: float, transfer_penalty: float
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


def _ride(patterns: list[RoutePattern], ready: np.ndarray) -> np.ndarray:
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
