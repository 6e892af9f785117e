import numpy as np
import pytest
import spreg
from libpysal.weights import KNN
from scipy import sparse

from multimodal_avm.bench.rivals import gtwr, rival
from multimodal_avm.bench.rivals.autoregression import spatial_error, spatial_lag
from multimodal_avm.bench.rivals.gtwr import Bandwidth, Gtwr
from multimodal_avm.datasets import generate_homes


def drifting(count, by_time):
    """A slope that grows eastwards, and a level that may grow in time."""
    random = np.random.default_rng(0)
    points, x = random.random((count, 3)) * [10, 10, 1000], random.normal(size=count)
    y = x * points[:, 0] / 10 + by_time * points[:, 2] / 1000 + random.normal(0, 0.1, count)
    return Gtwr(points, np.column_stack([np.ones(count), x]), y, "gaussian", shrinkage=0.1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("ours", "theirs"), [(spatial_lag, spreg.ML_Lag), (spatial_error, spreg.ML_Error)])
def test_estimates_are_those_of_spreg(ours, theirs):
    problem = drifting(150, by_time=0)
    y, weights = problem.y + np.sin(problem.points[:, 1]) / 3, KNN(problem.points[:, :2], k=6)
    weights.transform = "r"
    estimate, expected = (
        ours(problem.matrix, y, sparse.csr_array(weights.sparse)),
        theirs(y[:, None], problem.matrix[:, 1:], weights),
    )
    np.testing.assert_allclose([*estimate.slopes, estimate.strength], expected.betas[:, 0], atol=1e-5)
    assert estimate.log_likelihood == pytest.approx(expected.logll)


def test_local_coefficients_are_weighted_least_squares():
    problem, point = drifting(200, by_time=1), np.array([3.0, 4.0, 500.0])
    problem.shrinkage = 0
    distances = np.linalg.norm((problem.points - point) * [1, 1, 0.01], axis=1)
    reach = np.sort(distances)[59]
    roots = np.sqrt(np.exp(-((2.5 * distances / reach) ** 2)) * (distances <= reach))
    expected = np.linalg.lstsq(problem.matrix * roots[:, None], problem.y * roots)[0]
    np.testing.assert_allclose(problem.coefficients(point[None], Bandwidth(60, 0.01))[0], expected, rtol=1e-5)


def test_the_search_weighs_time_only_where_it_matters():
    still, moving = drifting(400, by_time=0), drifting(400, by_time=1)
    timed = moving.search(timed=True, seed=0)
    assert timed.km_a_day > 4 * still.search(timed=True, seed=0).km_a_day
    untimed = moving.search(timed=False, seed=0)
    assert untimed.km_a_day == 0
    assert moving.fit(timed).aicc < moving.fit(untimed).aicc - 100


def test_a_search_on_a_sample_comes_near_the_whole_one(monkeypatch):
    problem = drifting(600, by_time=0)
    whole = problem.fit(problem.search(timed=False, seed=0)).aicc
    monkeypatch.setattr(gtwr, "JUDGED_HOMES", 200)
    assert problem.fit(problem.search(timed=False, seed=0)).aicc < whole + 15


def test_the_maps_show_a_coefficient_that_changes_with_place(as_table):
    homes = generate_homes(500)
    homes["price"] *= (homes["area_m2"] / 78) ** (25 * (homes["lon"] - 22.94))
    points = rival("gwr").fit(*as_table(homes)).findings().maps["The coefficient of area_m2"]
    assert points["value"].corr(points["lon"]) > 0.8


def test_sintras_models_each_add_what_they_should(market):
    X, y, *_ = market
    tables = {name: rival(name).fit(X, y).findings().tables for name in ("m0", "m1", "m2", "m3", "m4")}
    aicc = {
        name: found["Fit to the training homes"].set_index("figure")["value"]["AICc"] for name, found in tables.items()
    }
    assert aicc["m0"] > aicc["m1"] > aicc["m2"]
    assert max(aicc["m3"], aicc["m4"]) < aicc["m1"]
    assert tables["m3"]["Territorial components"]["loadings"].item().startswith("distance_to_port")


def test_the_location_score_replaces_the_place_and_holds_no_homes_own_price(market):
    X, y, *_ = market
    model, dearer = (
        rival("location-score").set_params(model__regressor__n_estimators=5).fit(X, prices)
        for prices in (y, y + 0.5 * (X.index == 7))
    )
    assert not {"place:east", "district", "postcode", "distance_to_port"} & set(model.model_.encoder_.sources_)
    (points,) = model.findings().maps.values()
    assert points["value"].corr(X["distance_to_port"]) < -0.8
    scores, others = model.scores_.logs, dearer.scores_.logs
    np.testing.assert_array_equal(scores.loc[7], others.loc[7])
    assert not scores.equals(others)


def test_the_spatial_models_report_dependence_and_the_planted_effect(market):
    for name in ("sar", "sem"):
        dependence, effects = (
            rival(name).fit(market[0].drop(columns="distance_to_port"), market[1]).findings().tables.values()
        )
        assert dependence["value"][0] > 0.3
        assert dependence["p_value"].iloc[-1] < 0.001
        assert effects.set_index("column")["effect_percent"]["renovated"] == pytest.approx(24.6, abs=5)
