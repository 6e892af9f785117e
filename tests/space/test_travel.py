import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
import shapely

from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space.build import build_city
from multimodal_avm.space.gtfs import read_feed
from multimodal_avm.space.network import Trip, read_points
from multimodal_avm.space.transit import usual_weekday


def minutes(town, start, end, mode, leave="2024-03-06T08:00", network=None, **options):
    network = network or town.network
    places = network.plane.metres(town.listings(start, end).to_numpy())
    return network.minutes(places, places, Trip(mode, 3.6, dt.datetime.fromisoformat(leave), **options))[0, 1]


def test_walks_follow_the_streets_or_else_a_detour(town):
    assert minutes(town, (0, 0), (600, 600), "walk") == pytest.approx(20, abs=0.1)
    network = build_city(gtfs=[town.feed])[1]
    assert minutes(town, (0, 0), (0, 600), "walk", network=network) == pytest.approx(13, abs=0.1)
    with pytest.raises(InputError, match="--osm"):
        minutes(town, (0, 0), (0, 600), "drive", network=network)


def test_cars_keep_to_one_way_streets_at_the_speed_of_their_class(town):
    assert minutes(town, (0, 2000), (2000, 2000), "drive") == pytest.approx(2 / 40 * 60, abs=0.05)
    assert minutes(town, (2000, 2000), (0, 2000), "drive") == pytest.approx(2.4 / 20 * 60, abs=0.05)
    assert minutes(town, (2000, 2000), (0, 2000), "walk") == pytest.approx(2000 / 60, abs=0.1)


@pytest.mark.parametrize(
    ("end", "leave", "expected"),
    [
        ((2000, 0), "2024-03-06T08:00", 9),
        ((500, 0), "2024-03-06T08:00", 6),  # a blank time, a quarter of the way along
        ((2000, 2000), "2024-03-06T08:00", 18),  # changing to the 08:15 of a line run by frequency
        ((2000, 0), "2024-03-06T08:06", 2000 / 60),  # missed, so on foot
        ((2000, 0), "2024-03-09T00:20", 14),  # Friday's 24:30, on Saturday
        ((2000, 0), "2024-05-04T08:00", 9),  # a Saturday that was added
    ],
)
def test_transit_times(town, end, leave, expected):
    assert minutes(town, (0, 0), end, "transit", leave) == pytest.approx(expected, abs=0.1)


def test_penalties_and_the_median_of_departures(town):
    penalised = minutes(town, (0, 0), (2000, 2000), "transit", wait_penalty=2, transfer_penalty=5)
    assert penalised == pytest.approx(18 + 2 * 2 + 5, abs=0.1)
    assert minutes(town, (0, 0), (2000, 0), "transit", later=(0, 1, 2)) == pytest.approx(8, abs=0.1)


def test_a_later_bus_that_overtakes_is_taken(town, tmp_path):
    calls = ["fast,a,1,08:06:00,08:06:00", "fast,b,2,08:06:30,08:06:30", "fast,c,3,08:07:00,08:07:00"]
    network = build_city(gtfs=[town.write_feed(tmp_path / "f.zip", trips=["fast,week"], stop_times=calls)])[1]
    assert minutes(town, (0, 0), (2000, 0), "transit", network=network) == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("day", [dt.date(2025, 3, 5), dt.date(2024, 3, 10), dt.date(2024, 5, 1)])
def test_a_day_without_service_names_the_dates(town, day):
    with pytest.raises(InputError, match=f"bus.zip has no service on .*{day}.*2024-01-01 to 2024-06-30"):
        build_city(gtfs=[town.feed], day=day)


def test_broken_rows_are_counted_and_skipped(town, tmp_path, caplog):
    calls = ["east,ghost,4,08:20:00,08:20:00", "east,d,5,soon,soon", "east,d", "east,d,6,07:00:00,07:00:00", ""]
    broken = {"stop_times": calls, "stops": ["e,north,west"], "frequencies": ["north,07:00:00,08:00:00,0"]}
    feed = read_feed(town.write_feed(tmp_path / "f.zip", **broken))
    assert feed.skipped == {"stops.txt": 1, "stop_times.txt": 4, "frequencies.txt": 1}
    assert "skipped 4 broken rows of stop_times.txt" in caplog.text
    pd.testing.assert_frame_equal(feed.calls, read_feed(town.feed).calls)
    assert usual_weekday([feed]).weekday() < 5


def test_a_file_that_is_no_feed(town):
    with pytest.raises(InputError, match=r"town\.osm: not a GTFS zip"):
        read_feed(town.osm)


def test_the_commands(town, mavm, tmp_path):
    city, points, out = tmp_path / "city", tmp_path / "points.csv", tmp_path / "out.csv"
    town.listings((0, 0), (2000, 0), (9000, 9000)).assign(id=["007", "b", "far"]).to_csv(points, index=False)
    mavm("space", "build", "--osm", town.osm, "--gtfs", town.feed, "--out", city)

    mavm("space", "times", city, points, "--mode", "transit", "--leave", "2024-03-06T08:00", "--out", out)
    times = pd.read_csv(out, index_col=["from_id", "to_id"])["minutes"]
    assert (times["007", "007"], times["007", "b"]) == pytest.approx((0, 9), abs=0.1)
    assert times["far"].isna().all()

    mavm("space", "features", city, points, "--out", out)
    assert pd.read_csv(out)["space_coast_km"].tolist() == pytest.approx([0.5, 2.5, np.nan], abs=0.05, nan_ok=True)

    mavm("space", "isochrone", city, points, "--minutes", 10, "--out", tmp_path / "areas.geojson")
    area = shapely.geometry.shape(json.loads((tmp_path / "areas.geojson").read_text())["features"][0]["geometry"])
    assert area.contains(shapely.Point(town.degrees(700, 0)))
    assert not area.contains(shapely.Point(town.degrees(600, 600)))


def test_porto_alegre_is_within_three_minutes_of_r5(shared_data, monkeypatch):
    monkeypatch.setattr("multimodal_avm.space.features.MAX_ZONES", 10)
    folder = shared_data / "space/porto-alegre"
    network = build_city(folder / "city.osm.pbf", sorted(folder.glob("*.zip")), day=dt.date(2019, 5, 13))[1]
    places = network.plane.metres(read_points(folder / "points.csv", ReadConfig())[["lon", "lat"]].to_numpy())
    trip = Trip("transit", 3.6, dt.datetime(2019, 5, 13, 14), tuple(range(10)))
    assert network.minutes(places[:1], places[:10], trip)[0] == pytest.approx(
        [0, 13, 12, 13, 3, 14, 15, 18, 20, 20], abs=3
    )
