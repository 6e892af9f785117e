import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.errors import InputError
from multimodal_avm.space import features, load_city
from multimodal_avm.space.build import build_city
from multimodal_avm.space.city import save_city
from multimodal_avm.space.layers import RINGS, Surroundings, mix_entropy


def test_a_park_and_the_coast_are_as_near_as_their_edge(town):
    beside, inside = town.city.describe(town.listings((810, 1410), (1510, 1510))).itertuples()
    assert beside.space_green_300m == 1
    assert beside.space_green_walk_min == pytest.approx(190 / 80, abs=0.8)
    assert inside.space_green_walk_min == 0
    assert beside.space_coast_km == pytest.approx(1.31, abs=0.04)


def test_counts_and_mix(town):
    near, far = town.city.describe(town.listings((300, 210), (1900, 1900))).itertuples()
    assert (near.space_education_300m, near.space_food_300m, near.space_green_800m) == (1, 1, 0)
    assert (near.space_mix_300m, near.space_mix_2km) == pytest.approx((np.log(2) / np.log(3), 1))
    assert far.space_education_2km == far.space_mix_300m == 0
    assert near.space_access_amenities_walk_gravity > far.space_access_amenities_walk_gravity
    assert not [name for name in town.city.columns if "health" in name]


def test_outside_the_map_is_empty_with_a_reason(town):
    listings = town.listings((100, 100), (9000, 9000), (np.nan, np.nan)).set_axis([7, 7, 3])
    table = town.city.describe(listings)
    assert table.index.tolist() == [7, 7, 3]
    assert table["space_reason"].str[:14].tolist() == ["", "outside the ma", "no coordinates"]
    assert table[town.city.columns].notna().sum(axis=1).tolist() == [len(town.city.columns), 0, 0]
    assert town.city.describe(listings[:0]).columns.equals(table.columns)


def test_a_row_is_the_same_alone_and_after_loading(town):
    listings = town.listings((100, 100), (np.nan, np.nan), (1500, 700)).assign(address=[None, "perez galdos 4", None])
    loaded = load_city(town.folder)
    alone = pd.concat([loaded.describe(listings[row : row + 1]) for row in (2, 1, 0)]).sort_index()
    pd.testing.assert_frame_equal(alone, town.city.describe(listings))


def test_scoring_needs_no_geometry_library(town):
    code = "import sys, pandas, multimodal_avm.space as s; s.load_city(sys.argv[1]).describe(pandas.DataFrame([{}]));"
    code += "assert not {'shapely', 'osmium', 'pyproj', 'pyogrio'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, town.folder], check=True)


@given(st.lists(st.tuples(st.integers(-2500, 2500), st.integers(-2500, 2500), st.integers(0, 900)), max_size=5))
def test_counts_are_those_of_true_distances(boxes):
    places = np.random.default_rng(0).uniform(-1000, 1000, (50, 2))
    shapes = [shapely.box(x, y, x + size, y + 60) if size > 50 else shapely.Point(x, y) for x, y, size in boxes]
    shapes = np.array(shapes, object)
    metres = shapely.distance(shapely.points(places)[:, None], shapes)
    expected = np.column_stack([(metres <= radius).sum(axis=1) for radius in RINGS.values()])
    assert (Surroundings(places).counts(shapes) == expected).all()


def test_mix_runs_from_none_to_even():
    assert mix_entropy(np.array([[0, 0], [4, 0], [3, 3]])) == pytest.approx([0, 0, 1])


def test_catchments_share_out_all_the_supply():
    minutes, supply, people = np.array([[5, 50], [5, 5], [np.inf, 5]]), np.array([6, 10]), np.array([1, 2, 3])
    assert features.floating_catchment(minutes, supply, people, 30) == pytest.approx([2, 4, 2])
    assert features.least_cost(minutes, np.array([0, 1])).tolist() == [50, 5, 5]


def test_published_accessibility_of_belo_horizonte(shared_data):
    land = pd.read_csv(shared_data / "reference/belo_horizonte_land_use.csv", index_col="id")
    pairs = pd.read_parquet(shared_data / "reference/belo_horizonte_minutes.parquet")
    minutes = pairs.pivot(index="from_id", columns="to_id", values="travel_time").reindex(
        land.index, columns=land.index
    )
    minutes = minutes.fillna(np.inf).to_numpy()
    jobs, schools, people = land[["jobs", "schools", "population"]].to_numpy().T
    first = land.index.get_indexer(["89a881a5a2bffff", "89a881a5a2fffff"])
    second = land.index.get_indexer(["89a88cdb57bffff", "89a88cdb597ffff"])
    assert features.cumulative(minutes, jobs, 30)[first].tolist() == [14561, 29452]
    assert features.gravity(minutes, schools, 0.2)[second] == pytest.approx([0.03041853, 1.15549493])
    shares = features.floating_catchment(minutes, jobs, people, 50)
    assert shares[second] == pytest.approx([0.4278111, 0.3863614])


@pytest.mark.parametrize(
    ("content", "cause"), [("junk", "not an OpenStreetMap file"), ('<osm version="0.6"/>', "no streets")]
)
def test_a_bad_map_is_named(tmp_path, content, cause):
    (tmp_path / "bad.osm").write_text(content)
    with pytest.raises(InputError, match=f"bad.osm: .*{cause}"):
        build_city(tmp_path / "bad.osm")


def test_saving_replaces_only_a_city(town, tmp_path):
    for _ in range(2):
        save_city(town.city, town.network, tmp_path / "city")
    with pytest.raises(InputError, match="something other than a city"):
        save_city(town.city, town.network, tmp_path)
    (tmp_path / "city/city/arrays.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        load_city(tmp_path / "city")
