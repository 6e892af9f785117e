"""Reads a GTFS feed. Broken rows are counted and skipped."""

import datetime as dt
import logging
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from multimodal_avm.errors import InputError
from multimodal_avm.space.plane import Plane

log = logging.getLogger(__name__)

MAX_BYTES = 4 * 2**30
MAX_MINUTES = 7 * 1440
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass
class Feed:
    """Times are minutes from the service day's start. Stops and trips are known by their rows."""

    name: str
    stops: pd.DataFrame  # lon, lat
    trips: pd.DataFrame  # service_id, is_rail
    calls: pd.DataFrame  # trip, stop, arrives, leaves, boards, alights; in each trip's order
    headways: pd.DataFrame  # trip, start, end, every
    calendar: pd.DataFrame  # service_id, start, end, and each weekday
    exceptions: pd.DataFrame  # service_id, day, runs
    skipped: dict[str, int]

    def trips_on(self, day: dt.date) -> np.ndarray:
        when, usual = pd.Timestamp(day), self.calendar
        running = usual["service_id"][
            usual[WEEKDAYS[day.weekday()]] & (usual["start"] <= when) & (when <= usual["end"])
        ]
        today = self.exceptions[self.exceptions["day"] == when]
        services = {*running, *today["service_id"][today["runs"]]} - {*today["service_id"][~today["runs"]]}
        return np.flatnonzero(self.trips["service_id"].isin(services))

    @property
    def span(self) -> tuple[dt.date, dt.date]:
        days = pd.concat(
            [self.calendar["start"], self.calendar["end"], self.exceptions["day"][self.exceptions["runs"]]]
        )
        return days.min().date(), days.max().date()


def read_feed(path: Path) -> Feed:
    try:
        with zipfile.ZipFile(path) as archive:
            feed = _Reader(archive).feed(path.name)
    except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{path}: not a GTFS zip that can be read: {getattr(error, 'strerror', error)}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for name, count in feed.skipped.items():
        log.warning("%s: skipped %d broken row%s of %s", path, count, "s" * (count > 1), name)
    return feed


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.members = {PurePosixPath(member.filename).name.lower(): member for member in archive.infolist()}
        self.skipped: Counter[str] = Counter()
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES >> 30} GB unpacked; cut the city out of it")

    def feed(self, name: str) -> Feed:
        for needed in ("stops.txt", "trips.txt", "stop_times.txt"):
            if needed not in self.members:
                raise InputError(f"it has no {needed}")
        stops, calendar, exceptions = self._stops(), self._calendar(), self._exceptions()
        if calendar.empty and not exceptions["runs"].any():
            raise InputError("neither calendar.txt nor calendar_dates.txt gives a day of service")
        trips = self._trips({*calendar["service_id"], *exceptions["service_id"]})
        calls, headways = self._calls(stops, trips), self._headways(trips)
        if calls.empty:
            raise InputError("no row of stop_times.txt has a known trip, a known stop and a time")
        stops, trips = stops.reset_index(drop=True), trips.reset_index(drop=True)
        return Feed(name, stops, trips, calls, headways, calendar, exceptions, dict(+self.skipped))

    def _table(self, name: str, needed: str, optional: str = "") -> pd.DataFrame:
        columns = f"{needed} {optional}".split()
        content = self.archive.read(self.members[name]) if name in self.members else b""
        # Names that are not UTF-8 do no harm, as we read only ids and numbers.
        header, _, rows = content.decode("utf-8-sig", "replace").lstrip().partition("\n")
        names = [cell.strip(' "\r').lower() for cell in header.split(",")]
        if not rows.strip():
            return pd.DataFrame(columns=columns, dtype="str")
        if missing := [column for column in needed.split() if column not in names]:
            raise InputError(f"{name} has no column {missing[0]}")

        def skip(row: csv.InvalidRow) -> str:
            self.skipped[name] += bool(row.text.strip())
            return "skip"

        try:
            table = csv.read_csv(
                pa.BufferReader(rows.encode()),
                csv.ReadOptions(column_names=names, use_threads=False),
                csv.ParseOptions(invalid_row_handler=skip),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(columns, pa.string()),
                    include_columns=columns,
                    include_missing_columns=True,
                ),
            ).to_pandas()
        except pa.ArrowInvalid as error:
            raise InputError(f"{name} can't be read: {error}") from error
        return pd.DataFrame({column: table[column].astype("str").fillna("").str.strip() for column in columns})

    def _kept(self, name: str, table: pd.DataFrame, is_sound: pd.Series) -> pd.DataFrame:
        self.skipped[name] += int((~is_sound).sum())
        return table[is_sound]

    def _stops(self) -> pd.DataFrame:
        rows = self._table("stops.txt", "stop_id stop_lat stop_lon", "location_type")
        rows = rows[~rows["location_type"].isin(["2", "3", "4"])].set_index("stop_id")
        stops = pd.DataFrame({"lon": _numbers(rows["stop_lon"]), "lat": _numbers(rows["stop_lat"])})
        is_placed = (stops["lon"].abs() <= 180) & (stops["lat"].abs() <= 90) & stops.any(axis=1)
        return self._kept("stops.txt", stops, is_placed & ~stops.index.duplicated())

    def _trips(self, services: set[str]) -> pd.DataFrame:
        routes = self._table("routes.txt", "route_id route_type")
        kind = _numbers(routes["route_type"])
        rail = routes["route_id"][kind.isin([0, 1, 2, 12]) | (kind // 100).isin([1, 4, 9])]
        rows = self._table("trips.txt", "trip_id service_id", "route_id").set_index("trip_id")
        trips = rows[["service_id"]].assign(is_rail=rows["route_id"].isin(rail))
        return self._kept("trips.txt", trips, trips["service_id"].isin(services) & ~trips.index.duplicated())

    def _calendar(self) -> pd.DataFrame:
        rows = self._table("calendar.txt", f"service_id start_date end_date {' '.join(WEEKDAYS)}")
        calendar = (rows[list(WEEKDAYS)] == "1").assign(
            service_id=rows["service_id"], start=_days(rows["start_date"]), end=_days(rows["end_date"])
        )
        return self._kept("calendar.txt", calendar, calendar["start"] <= calendar["end"])

    def _exceptions(self) -> pd.DataFrame:
        rows = self._table("calendar_dates.txt", "service_id date exception_type")
        days = rows[["service_id"]].assign(day=_days(rows["date"]), runs=rows["exception_type"] == "1")
        return self._kept("calendar_dates.txt", days, days["day"].notna() & rows["exception_type"].isin(["1", "2"]))

    def _headways(self, trips: pd.DataFrame) -> pd.DataFrame:
        rows = self._table("frequencies.txt", "trip_id start_time end_time headway_secs")
        spans = pd.DataFrame({"start": _minutes(rows["start_time"]), "end": _minutes(rows["end_time"])})
        spans = spans.assign(trip=trips.index.get_indexer(rows["trip_id"]), every=_numbers(rows["headway_secs"]) / 60)
        is_sound = (spans["trip"] >= 0) & (spans["start"] <= spans["end"]) & spans["every"].between(0.1, MAX_MINUTES)
        return self._kept("frequencies.txt", spans, is_sound)

    def _calls(self, stops: pd.DataFrame, trips: pd.DataFrame) -> pd.DataFrame:
        name = "stop_times.txt"
        rows = self._table(
            name, "trip_id stop_id stop_sequence arrival_time departure_time", "pickup_type drop_off_type"
        )
        arrives, leaves = _minutes(rows["arrival_time"]), _minutes(rows["departure_time"])
        calls = pd.DataFrame(
            {
                "trip": trips.index.get_indexer(rows["trip_id"]),
                "stop": stops.index.get_indexer(rows["stop_id"]),
                "order": _numbers(rows["stop_sequence"]),
                "arrives": arrives.fillna(leaves),
                "leaves": leaves.fillna(arrives),
                "boards": rows["pickup_type"] != "1",
                "alights": rows["drop_off_type"] != "1",
            }
        )
        is_garbled = (arrives.isna() & (rows["arrival_time"] != "")) | (leaves.isna() & (rows["departure_time"] != ""))
        is_known = (calls["trip"] >= 0) & (calls["stop"] >= 0) & calls["order"].notna()
        calls = self._kept(name, calls, is_known & ~is_garbled).sort_values(["trip", "order"], kind="stable")
        calls = _past_midnight(calls)
        latest = calls.groupby("trip")["leaves"].cummax()
        goes_back = (calls["leaves"] < latest) | (calls["leaves"] < calls["arrives"])
        calls = self._kept(name, calls, ~goes_back & ~calls.duplicated(["trip", "order"]))
        if len(calls):
            calls = _with_blanks_filled(calls, stops[["lon", "lat"]].to_numpy())
        return self._kept(name, calls, calls["leaves"].notna()).drop(columns="order").reset_index(drop=True)


def _past_midnight(calls: pd.DataFrame) -> pd.DataFrame:
    """Some feeds write 00:10 after 23:50, where GTFS asks for 24:10."""
    first = calls.groupby("trip")["arrives"].transform("first")
    return calls.assign(**{name: calls[name] + 1440 * (calls[name] < first - 960) for name in ("arrives", "leaves")})


def _with_blanks_filled(calls: pd.DataFrame, degrees: np.ndarray) -> pd.DataFrame:
    """Between timed stops, time goes by distance."""
    points = Plane.round(degrees).metres(degrees)[calls["stop"]]
    along = pd.Series(np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T) + 1)], calls.index)
    timed = calls[["arrives", "leaves"]].assign(along=along.where(calls["leaves"].notna())).groupby(calls["trip"])
    before, after = timed.ffill(), timed.bfill()
    share = (along - before["along"]) / (after["along"] - before["along"])
    passes = before["leaves"] + share * (after["arrives"] - before["leaves"])
    return calls.assign(arrives=calls["arrives"].fillna(passes), leaves=calls["leaves"].fillna(passes))


def _numbers(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    return pd.Series(pd.to_numeric(distinct.to_numpy(), errors="coerce").astype(float)[codes], cells.index)


def _days(cells: pd.Series) -> pd.Series:
    return pd.to_datetime(cells.str.replace("-", ""), format="%Y%m%d", errors="coerce").astype("datetime64[us]")


def _minutes(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    parts = pd.Series(distinct, dtype="str").str.extract(r"^([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))?$").astype(float)
    minutes = 60 * parts[0] + parts[1] + parts[2].fillna(0) / 60
    return pd.Series(minutes.where(minutes <= MAX_MINUTES).to_numpy()[codes], cells.index)
