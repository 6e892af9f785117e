import json

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from pyogrio import raw

from multimodal_avm import stored
from multimodal_avm.config import Config, load_config
from multimodal_avm.errors import InputError
from multimodal_avm.space.build import build_city
from multimodal_avm.space.tables import TimeSeries

UTM = pyproj.Transformer.from_crs(4326, 25830, always_xy=True)


def test_points_add_up_counts_and_average_measurements(town, tmp_path):
    path = tmp_path / "census.csv"
    points = town.listings((100, 100), (300, 100), (1900, 1900))
    points.assign(
        id=[1, 2, 3], blank=np.nan, Jobs=[10, 5, 70], Population=[50, 50, 100], noise=[60.5, 60.5, 40.5]
    ).to_csv(path, sep=";", decimal=",", index=False)
    table = build_city(town.osm, layers=[path])[0].describe(town.listings((200, 200), (1900, 1900)))
    assert table["space_census_jobs_800m"].tolist() == [15, 70]
    assert table["space_census_noise"].tolist() == pytest.approx([60.5, 40.5])
    assert table["space_access_jobs_2sfca"].tolist() == pytest.approx([150, 700], rel=0.2)
    assert not [name for name in table if "_id" in name or "blank" in name]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_polygons_in_another_system(town, tmp_path, suffix):
    corners = [UTM.transform(*town.degrees(at, at)) for at in (0, 1000, 400, 600)]
    shapes = shapely.to_wkb([shapely.box(*corners[0], *corners[1]), shapely.box(*corners[2], *corners[3])])
    path = tmp_path / f"noise{suffix}"
    raw.write(path, shapes, [np.array([55, 70])], ["dB"], geometry_type="Polygon", crs="EPSG:25830")
    table = build_city(layers=[path])[0].describe(town.listings((200, 200), (500, 500), (1500, 1500)))
    assert table["space_noise_db"].tolist() == pytest.approx([55, 70, np.nan], nan_ok=True)


def test_a_table_in_metres_needs_its_system(town, tmp_path):
    path = tmp_path / "lets.csv"
    pd.DataFrame([UTM.transform(*town.degrees(100, 100))], columns=["X", "Y"]).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"space\.layers\.lets\.crs"):
        build_city(layers=[path])
    city = build_city(layers=[path], config=load_config(space={"layers": {"lets": {"crs": "EPSG:25830"}}}))[0]
    table = city.describe(town.listings((100, 600)))
    assert table[["space_lets_km", "space_lets_800m"]].iloc[0].tolist() == pytest.approx([0.5, 1], abs=0.04)


def test_a_layer_from_elsewhere_is_refused(town, tmp_path):
    path = tmp_path / "far.geojson"
    path.write_text(json.dumps({"type": "Point", "coordinates": [40.4, -3.7]}))
    with pytest.raises(InputError, match=r"far\.geojson: nothing in it is near"):
        build_city(town.osm, layers=[path])


def test_an_ad_sees_only_what_was_published(town, tmp_path):
    path = tmp_path / "jobless.csv"
    rows = ["2024-01,,9.5", "2024-02,,9.1", "2024-03,,8.7", "2024-01,Ría,12.5", "2024-02,Ría,"]
    path.write_text("\n".join(["month,district,rate", *rows]))
    city = build_city(gtfs=[town.feed], series=[path])[0]
    stored.dump(city, tmp_path / "saved")
    dates = pd.to_datetime(["2024-12-01", "2024-03-15", "2024-04-15", "2024-12-01", None])
    ads = pd.DataFrame({"date": dates, "district": ["RIA", "Ría", "Other", None, "Ría"]})
    table = stored.restore(type(city), tmp_path / "saved").describe(ads)
    assert table["space_series_jobless_rate"].tolist() == pytest.approx([12.5, np.nan, 9.5, 8.7, np.nan], nan_ok=True)
    assert city.describe(town.listings((0, 0)))["space_series_jobless_rate"].isna().all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,rate\n2024-01-01,1\nsoon,2", "row 2, date: 'soon' is not a date"),
        ("date,rate\n2024-01-01,1\n2024-01-01,2", "row 2 repeats"),
        ("date,rate\n01/02/2024,1\n01/03/2024,2", "day_first"),
        ("rate,other\n1,2", "needs a date column"),
    ],
)
def test_a_bad_series_is_explained(tmp_path, text, cause):
    (tmp_path / "rates.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        TimeSeries.read(tmp_path / "rates.csv", Config())


def test_a_geopackage_of_several_tables_needs_a_choice(town, tmp_path):
    path = tmp_path / "open.gpkg"
    for name, at in {"lets": 0, "bins": 900}.items():
        shapes = shapely.to_wkb([shapely.Point(town.degrees(at, 0))])
        raw.write(path, shapes, [], [], layer=name, geometry_type="Point", crs="EPSG:4326")
    with pytest.raises(InputError, match="one of lets, bins"):
        build_city(layers=[path])
    city = build_city(layers=[path], config=load_config(space={"layers": {"open": {"table": "bins"}}}))[0]
    assert city.describe(town.listings((900, 0)))["space_open_km"][0] < 0.05
