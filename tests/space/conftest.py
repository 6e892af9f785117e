"""A tiny town: streets every 200 m from (0, 0) to (2000, 2000), with a bus along its southern edge."""

import datetime as dt
import zipfile

import numpy as np
import pandas as pd
import pytest

from multimodal_avm.space.build import build_city
from multimodal_avm.space.city import save_city
from multimodal_avm.space.plane import Plane

PLANE = Plane(-3.7, 40.4)
NAMES = {0: "Calle de Pérez Galdós", 1: "Avenida Doctor Marañón", 2: "Calle 29 de Abril", 3: "Οδός Ερμού"}


def degrees(x, y):
    return PLANE.degrees(np.array([[x, y]], float))[0].tolist()


def town_xml():
    nodes, ways, ids = [], [], {}

    def tagged(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())

    def node(x, y, tags=None):
        if tags or (x, y) not in ids:
            lon, lat = degrees(x, y)
            nodes.append(f'<node id="{len(nodes) + 1}" lon="{lon:.7f}" lat="{lat:.7f}">{tagged(tags or {})}</node>')
            ids[x, y] = len(nodes)
        return ids[x, y]

    def way(points, **tags):
        refs = "".join(f'<nd ref="{node(*point)}"/>' for point in points)
        ways.append(f'<way id="{len(ways) + 1}">{refs}{tagged(tags)}</way>')

    steps = range(0, 2001, 200)
    for n, at in enumerate(steps):
        main = {"highway": "primary", "oneway": "yes"} if at == 2000 else {"highway": "residential"}
        way([(x, at) for x in steps], **main, name=NAMES.get(n, f"Calle Sector {n}"))
        way([(at, y) for y in steps], highway="residential", **({"name": "Calle Mayor"} if n == 0 else {}))
    way([(5000, 0), (5200, 0)], highway="residential", name="Calle Mayor")
    way([(1000, 1000), (1800, 1000), (1800, 1800), (1000, 1800), (1000, 1000)], leisure="park")
    way([(-500, -3000), (-500, 5000)], natural="coastline")
    node(200, 205, {"amenity": "school"})
    node(400, 205, {"amenity": "cafe"})
    node(1900, 300, {"place": "neighbourhood", "name": "Las Huertas"})
    node(5100, 100, {"place": "village", "name": "Aldea"})
    for n in range(4):
        for number in (2, 4, 20, 40):
            address = {"addr:street": NAMES[n], "addr:housenumber": number, "addr:postcode": f"2800{n}"}
            node(20 * number, 200 * n + 10, address)
    return f'<osm version="0.6">{"".join(nodes)}{"".join(ways)}</osm>'


def write_feed(path, **changes):
    stops = {"a": (0, 0), "b": (500, 0), "c": (2000, 0), "d": (2000, 2000)}
    tables = {
        "stops": ["stop_id,stop_lon,stop_lat", *("{},{},{}".format(name, *degrees(*at)) for name, at in stops.items())],
        "calendar": [
            "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date",
            "week,1,1,1,1,1,0,0,20240101,20240630",
        ],
        "calendar_dates": ["service_id,date,exception_type", "week,20240501,2", "week,20240504,1"],
        "trips": ["trip_id,service_id", "east,week", "north,week", "night,week"],
        "stop_times": [
            "trip_id,stop_id,stop_sequence,arrival_time,departure_time",
            *("east,a,1,8:05:00,8:05:00", "east,b,2,,", "east,c,3,08:09:00,08:09:00"),
            *("north,c,1,00:00:00,00:00:00", "north,d,2,00:03:00,00:03:00"),
            *("night,a,1,24:30:00,24:30:00", "night,c,2,24:34:00,24:34:00"),
        ],
        "frequencies": ["trip_id,start_time,end_time,headway_secs", "north,07:00:00,14:00:00,900"],
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, rows in tables.items():
            archive.writestr(f"feed/{name}.txt", "\r\n".join([*rows, *changes.get(name, [])]))
    return path


class Town:
    degrees, write_feed = staticmethod(degrees), staticmethod(write_feed)

    def __init__(self, folder):
        self.osm, self.feed, self.folder = folder / "town.osm", write_feed(folder / "bus.zip"), folder / "city"
        self.osm.write_text(town_xml(), encoding="utf-8")
        self.city, self.network = build_city(self.osm, [self.feed], day=dt.date(2024, 3, 6))
        save_city(self.city, self.network, self.folder)

    def listings(self, *points):
        return pd.DataFrame([degrees(*point) for point in points], columns=["lon", "lat"])

    def where(self, table):
        return PLANE.metres(table[["lon", "lat"]].to_numpy())


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    return Town(tmp_path_factory.mktemp("town"))
