import re

import numpy as np
import pandas as pd
import pytest

from multimodal_avm.errors import InputError
from multimodal_avm.explain.location_score import LocationScores
from multimodal_avm.report.location_map import location_map

EFFECTS = pd.DataFrame(
    {
        "space_green_300m": [0.1, -0.1, 0.3],
        "space_green_walk_min": [0.1, 0.0, 0.3],
        "district": [np.log(1.25) - 0.2, 0.1, 0.3],
        "area_m2": 0.5,
        "view": 0.5,
        "space_series_rates_mortgage": 0.5,
    }
)
VALUES = np.array([125_000, 80_000, np.nan])


@pytest.fixture
def scores(town):
    return LocationScores.of(EFFECTS, VALUES, town.listings((0, 0), (1000, 0), (10, 0)).to_numpy(), 0.4)


def test_categories_add_up_to_what_the_place_is_worth(scores):
    table = scores.homes()
    assert table["location_money"].tolist() == pytest.approx([25_000, 0, np.nan], nan_ok=True)
    assert table["location_percent"][0] == pytest.approx(25)
    assert table["green_score"][:2].tolist() == pytest.approx([0.5, -0.25])
    assert (table["green_money"] + table["place_money"])[:2].tolist() == pytest.approx([25_000, 0])
    alone = LocationScores.of(EFFECTS[:1], VALUES[:1], scores.degrees[:1], 0.4).homes()
    pd.testing.assert_frame_equal(alone, table[:1])


def test_new_places_take_their_neighbours_scores(scores, town):
    table = scores.at(town.listings((500, 0), (-1500, 0), (9000, 0), (np.nan, np.nan)).to_numpy())
    assert table["green_score"].tolist() == pytest.approx([0.125, 0.5, np.nan, np.nan], nan_ok=True)
    assert (table["reason"] != "").tolist() == [False, False, True, True]


def test_a_model_without_location_has_no_score(scores):
    with pytest.raises(InputError, match="nothing of location"):
        LocationScores.of(EFFECTS[["area_m2"]], VALUES, scores.degrees, 0.4)


def test_the_map_loads_nothing_and_ids_stay_text(scores, town):
    page = location_map(scores.homes(), pd.Series(["</script><img src=x>", "b", "c"]), town.network)
    assert page.count("</script>") == 1
    assert not re.search("https?:|<img|<link", page)
    assert "2 places" in page
    assert "OpenStreetMap" in page


def test_a_trained_model_finds_that_the_coast_is_dear(town, mavm, tmp_path):
    chance = np.random.default_rng(0)
    points, areas = chance.uniform(0, 2000, (200, 2)), chance.uniform(50, 120, 200).round()
    prices = (areas * 3000 * np.exp(-points[:, 0] / 3000 + chance.normal(0, 0.03, 200))).round()
    ads, model, out, page = (tmp_path / name for name in ("ads.csv", "model", "scores.csv", "map.html"))
    town.listings(*points).assign(area_m2=areas, price=prices).to_csv(ads, index=False)
    mavm("train", ads, "--space", town.folder, "--out", model, "--threads", 1)

    mavm("space", "score", model, ads, "--out", out, "--map", page, "--streets", town.folder)
    assert np.corrcoef(pd.read_csv(out)["location_score"], points[:, 0])[0, 1] < -0.9
    assert "200 places" in page.read_text(encoding="utf-8")

    town.listings((100, 1000), (1900, 1000)).to_csv(tmp_path / "places.csv", index=False)
    mavm("space", "score", model, ads, "--places", tmp_path / "places.csv", "--out", out)
    assert np.sign(pd.read_csv(out)["location_money"]).tolist() == [1, -1]
