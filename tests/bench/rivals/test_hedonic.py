import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset

from multimodal_avm.bench.rivals import fixed_effects, rival
from multimodal_avm.bench.rivals.design import natural_spline
from multimodal_avm.bench.rivals.fixed_effects import (
    EARTH_KM,
    Periods,
    WithinEstimator,
    Zones,
    breusch_pagan,
    conley,
    covariances,
    kennedy,
    reset,
)
from multimodal_avm.bench.rivals.table import DEGREES, PLACE
from multimodal_avm.datasets import generate_homes


@pytest.fixture(scope="module")
def twins():
    """Ours with the zones absorbed, and statsmodels' with a dummy for each."""
    random = np.random.default_rng(0)
    matrix, zones = random.normal(size=(300, 3)), random.integers(12, size=300)
    y = matrix @ [1, 2, 3] + zones / 4 + matrix[:, 0] ** 2 / 9 + random.normal(size=300) * np.exp(matrix[:, 1] / 4)
    fit = WithinEstimator.of(np.column_stack([matrix, matrix[:, 0] - matrix[:, 1], zones]), zones)
    dummies = pd.get_dummies(zones, drop_first=True, dtype=float)
    return fit, y, fit.solve(y)[2], sm.OLS(y, np.column_stack([matrix, np.ones(300), dummies]))


def test_slopes_and_tests_are_those_of_statsmodels(twins):
    fit, y, residuals, theirs = twins
    results = theirs.fit()
    assert fit.used.tolist() == [0, 1, 2], "columns that others or the zones hold are dropped"
    np.testing.assert_allclose(fit.solve(y)[0], results.params[:3])
    np.testing.assert_allclose(breusch_pagan(fit, residuals), het_breuschpagan(residuals, theirs.exog)[:2])
    ramsey = linear_reset(results, power=3, use_f=True)
    np.testing.assert_allclose(reset(fit, y, residuals), [ramsey.fvalue, ramsey.pvalue], rtol=1e-6)


def test_errors_match_how_far_the_slope_really_strays():
    """Zones of four homes cost a quarter of the degrees of freedom. In the second case, buildings err together."""
    random, zones, buildings = np.random.default_rng(0), 1 + np.arange(400) // 4, np.arange(400) // 2
    homes = pd.DataFrame({"building_id": buildings.astype(str)})
    for kind, sharing in (("robust", np.arange(400)), ("zone", buildings)):
        fit = WithinEstimator.of(random.normal(size=(400, 1))[sharing], zones)
        slopes = [fit.solve(random.normal(size=400)[sharing])[0] for _ in range(1500)]
        draws = [covariances(fit, fit.solve(random.normal(size=400)[sharing])[2], homes) for _ in range(40)]
        assert np.mean([draw[kind] for draw in draws]) == pytest.approx(np.var(slopes), rel=0.12)
    assert np.mean([draw["robust"] for draw in draws]) < 0.5 * np.var(slopes)


def test_absorbed_zones_give_the_errors_of_a_dummy_for_each(twins):
    fit, _, residuals, theirs = twins
    buildings = np.where(np.arange(300) < 20, np.nan, np.arange(300) % 40)  # a home without one is its own cluster
    clusters = pd.factorize(np.where(np.isnan(buildings), 100 + np.arange(300), buildings))[0]
    found = covariances(fit, residuals, pd.DataFrame({"building_id": buildings}))
    for kind, results in (
        ("robust", theirs.fit(cov_type="HC1")),
        ("building", theirs.fit(cov_type="cluster", cov_kwds={"groups": clusters})),
    ):
        np.testing.assert_allclose(found[kind], results.cov_params()[:3, :3])


@pytest.mark.parametrize("tapered", [False, True])
def test_conley_errors_are_the_sum_over_all_pairs(twins, tapered, monkeypatch):
    fit, _, residuals, _ = twins
    monkeypatch.setattr(fixed_effects, "PAIRS_AT_A_TIME", 200)
    degrees = (np.random.default_rng(1).normal([180, 60], 0.03, (300, 2))).round(2)  # many homes share a spot
    km = EARTH_KM * haversine_distances(np.radians(degrees[:, ::-1]))
    weights = np.maximum(1 - km / 2, 0) if tapered else 1.0 * (km < 2)
    degrees[0], weights[0, 1:], weights[1:, 0] = np.nan, 0, 0
    scores = fit.matrix * residuals[:, None]
    expected = fit.inverse @ scores.T @ weights @ scores @ fit.inverse * 300 / fit.freedom
    np.testing.assert_allclose(conley(fit.matrix, residuals, fit.freedom, degrees, 2, tapered), expected, 1e-5)


@given(st.lists(st.integers(-30, 30), min_size=3, max_size=7, unique=True))
def test_a_spline_is_straight_beyond_its_knots(knots):
    knots = np.sort(knots) / 10
    for beyond in (knots[0] - np.arange(3.0), knots[-1] + np.arange(3.0)):
        np.testing.assert_allclose(np.diff(natural_spline(beyond, knots), 2, axis=0), 0, atol=1e-9)


def test_kennedys_correction():
    assert kennedy(np.array(0.3), np.array(0.04)) == pytest.approx(100 * (np.exp(0.28) - 1))


def test_the_table_finds_the_planted_effects_in_plain_units(as_table):
    homes = generate_homes(3000).assign(heating=np.resize(["central", "central", "none"], 3000))
    homes = homes.assign(price=homes["price"] * np.where(homes["heating"] == "none", 0.9, 1))
    effects, diagnostics = (
        rival("ols").fit(*as_table(homes.assign(building_id=(homes.index // 3).astype(str)))).findings().tables.values()
    )
    by_column = effects.groupby("column")["effect_percent"].mean()
    planted = {"renovated": 24.6, "sea": 12.7, "area_m2": 8.7, "year_built": 6.2, "heating": -10}
    np.testing.assert_allclose(by_column[list(planted)], list(planted.values()), atol=1)
    assert effects["change"][effects["column"] == "heating"].item() == "none against central"
    assert (effects["column"] == "area_m2").sum() == 3
    assert effects["effect_percent"].between(effects["low_percent"], effects["high_percent"]).all()
    assert (effects[["robust_error", "building_error", "zone_error", "conley_error"]] > 0).all(axis=None)
    assert abs(diagnostics.set_index("figure")["value"]["The likeliest power of the price"]) < 0.1


@pytest.mark.parametrize("name", ["ols-box-cox", "ols-yeo-johnson"])
def test_a_power_of_the_price_is_found_and_undone(name, as_table):
    homes = generate_homes(600)
    root = 300 + 20 * homes["floor"] + 150 * homes["renovated"] + np.random.default_rng(0).normal(0, 4, 600)
    X, y = as_table(homes[["floor", "renovated"]].assign(price=root**2))
    model = rival(name).fit(X, y)
    assert model.power_.power == pytest.approx(0.5, abs=0.06)
    assert np.abs(model.predict(X) - y).mean() < 0.02


def test_gross_prices_do_not_bend_it(market):
    X, y, new, prices = market
    spoiled = np.where(np.arange(400) % 100 == 0, 25, y)
    assert np.abs(rival("ols").fit(X, spoiled).predict(new) - prices)[:-1].mean() < 0.11


def test_later_and_undated_homes_get_the_last_period(market):
    X = market[0]
    periods = Periods.fit(X)
    days = pd.DataFrame({"date": [X["date"].min() - 999, X["date"].max(), X["date"].max() + 999, np.nan]})
    assert periods.dummies(days).sum(axis=1).tolist() == [1, 0, 0, 0]
    assert periods.dummies(X).sum(axis=0).min() >= 10


def test_a_home_of_a_new_zone_counts_in_its_neighbours(market):
    X = market[0]
    zones = Zones.fine(X, 0)
    assert zones.column == "postcode"
    assert Zones.coarse(X, 0).column == "district"
    unnamed = X.assign(postcode=np.nan)
    assert (zones.codes(unnamed) == zones.codes(X)).all()
    assert (zones.codes(unnamed.drop(columns=PLACE)) == -1).all()


@pytest.mark.parametrize("hidden", [[], [*PLACE, *DEGREES]])
def test_comparables_come_from_nearby_and_are_adjusted(hidden, as_table):
    homes = generate_homes(400)[["area_m2", "district"]]
    zone = pd.factorize(homes["district"])[0]
    homes = homes.assign(lat=40 + zone / 10 + homes.index / 1e6, lon=22.0, price=homes["area_m2"] * 1000 * 1.3**zone)
    X, y = as_table(homes)
    X = X.drop(columns=hidden)
    np.testing.assert_allclose(rival("comparative").fit(X[:350], y[:350]).predict(X[350:]), y[350:], atol=0.03)


def test_a_column_that_the_zones_all_but_fix_gets_no_slope(as_table):
    homes = generate_homes(400)[["price", "area_m2", "district"]]
    homes["km_to_centre"] = 3.0 * pd.factorize(homes["district"])[0] + 0.01 * (homes.index == 0)
    X, y = as_table(homes)
    model = rival("ols").fit(X, y)
    np.testing.assert_array_equal(model.predict(X.assign(km_to_centre=X["km_to_centre"] + 1)), model.predict(X))


def test_a_portals_finer_wording_stands_in_for_the_fact(as_table):
    worded = np.resize(["house", "house", "townhouse", "apartment"], 400)
    homes = generate_homes(400).assign(property_type=np.char.replace(worded, "town", ""))
    effects = next(
        iter(
            rival("ols").fit(*as_table(homes.assign(**{"property_type as worded": worded}))).findings().tables.values()
        )
    )
    changes = effects["change"][effects["column"].str.startswith("property_type")]
    assert sorted(changes) == ["apartment against house", "townhouse against house"]
