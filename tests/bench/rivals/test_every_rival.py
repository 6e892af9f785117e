"""What each rival must do, whatever its method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from multimodal_avm.bench.rivals import NAMES, CannotRun, rival
from multimodal_avm.bench.rivals.table import DEGREES, PLACE
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_homes

QUICK = {
    "steps": 120,
    "rounds": 60,
    "iterations": 100,
    "regressor__n_estimators": 100,
    "model__regressor__n_estimators": 100,
}
NEED_PLACES = ("sar", "sem", "m4", "m5", "gwr", "location-score")
NEED_TERRITORY = ("m3", "m5", "xgboost-no-open-data", "adaboost-no-open-data", "mlp-no-open-data")


def quick(name, settings=QUICK):
    model = rival(name, Config(threads=1, device="cpu"))
    return model.set_params(**{key: value for key, value in settings.items() if key in model.get_params()})


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_values_each_home_alone(name, market, tmp_path, monkeypatch, capfd):
    X, y, new, prices = market
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("multimodal_avm.bench.rivals.base.ENOUGH_HELD_OUT", 80)  # one inner split
    before, model = X.copy(), quick(name).fit(X, y)
    values, findings = model.predict(new), model.findings()

    assert np.abs(values - prices)[:-1].mean() < 0.62 * np.abs(y.mean() - prices).mean()
    assert y.min() < values[-1] < y.max(), "a home with nothing known gets an ordinary value"
    np.testing.assert_allclose(model.predict(new[::-1])[::-1], values, atol=1e-5)
    np.testing.assert_allclose([model.predict(new[row : row + 1])[0] for row in (0, 99)], values[[0, 99]], atol=1e-5)
    assert set(model.space()) <= set(model.get_params())
    for number, table in enumerate([*findings.tables.values(), *findings.maps.values()]):
        assert len(table)
        table.to_parquet(tmp_path / f"{number}.parquet")
    assert all({"lat", "lon", "value"} == set(points) for points in findings.maps.values())
    pd.testing.assert_frame_equal(X, before)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".parquet"}, "it writes no files"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", [name for name in NAMES if name != "stack" and "-no-" not in name])
def test_a_tiny_market_of_areas_alone_is_valued_or_skipped(name, as_table):
    X, y = as_table(generate_homes(24)[["price", "area_m2"]])
    if name in (*NEED_PLACES, *NEED_TERRITORY, "m1", "m2", "xgboost-rfe"):
        with pytest.raises(CannotRun, match=r"coordinates|territorial|one column"):
            quick(name).fit(X, y)
    else:
        assert np.abs(quick(name).fit(X, y).predict(X) - y).mean() < 0.5


@pytest.mark.parametrize(
    "name", ["ols", "comparative", "sem", "m4", "catboost", "ngboost", "tabnet", "attention", "mlp"]
)
def test_one_seed_gives_one_result(name, market):
    X, y, new, _ = market
    model = quick(name, dict.fromkeys(QUICK, 15))
    np.testing.assert_array_equal(*(clone(model).fit(X[:150], y[:150]).predict(new) for _ in range(2)))


@pytest.mark.parametrize("name", NEED_PLACES)
def test_without_coordinates_it_says_so(name, market):
    X, y, *_ = market
    with pytest.raises(CannotRun, match="needs coordinates for most homes, and 0 of 400"):
        quick(name).fit(X.drop(columns=[*PLACE, *DEGREES]), y)


@pytest.mark.parametrize("name", NEED_TERRITORY)
def test_without_territorial_columns_it_says_how_to_get_them(name, market):
    X, y, *_ = market
    with pytest.raises(CannotRun, match=r"`model\.space`"):
        quick(name).fit(X.drop(columns="distance_to_port"), y)


@pytest.mark.parametrize("name", ["sar", "m4", "knn", "random-forest", "ngboost", "location-score"])
def test_too_many_homes_are_refused_before_any_work(name):
    X = pd.DataFrame({"area_m2": np.full(200_001, 50.0)})
    with pytest.raises(CannotRun, match=r"takes up to \d00,000 homes, and there are 200,001"):
        quick(name).fit(X, np.zeros(len(X)))


def test_too_few_homes_are_refused(market):
    with pytest.raises(CannotRun, match="needs 20 homes"):
        rival("ols").fit(market[0][:19], market[1][:19])


@pytest.mark.parametrize(
    "name", ["ols", "ols-box-cox", "comparative", "sar", "sem", "m0", "m2", "m4", "location-score"]
)
def test_homes_at_a_few_spots_with_nothing_else_known(name, as_table):
    homes = generate_homes(300)
    spot = np.arange(300) % 3
    homes = homes.assign(lat=40 + spot / 100, lon=22.0, price=np.exp(11 + spot / 2 + homes["floor"] / 100))
    X, y = as_table(homes[["price", "lat", "lon"]])
    model = quick(name).fit(X, y)
    assert np.abs(model.predict(X) - y).mean() < (0.5 if name == "m0" else 0.1)
    assert all(len(table) for table in model.findings().tables.values())
