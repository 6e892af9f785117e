"""`AVM` as a scikit-learn user meets it."""

import doctest
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars
import pytest
import shap
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import multimodal_avm
from multimodal_avm import AVM, Config, deduplicate, extract, generate_homes, read_listings
from multimodal_avm.errors import InputError

HOMES, NEW = generate_homes(90), generate_homes(60, seed=1)
X, Y = HOMES.drop(columns="price"), HOMES["price"]


def test_scikit_learns_own_checks_pass():
    too_few = ("n_features_in_after_fitting", "regressors_no_decision_function", "fit2d_1sample", "fit2d_1feature")
    expected = {f"check_{name}": "it fits fewer than the 20 homes that a 95% interval needs" for name in too_few}
    results = check_estimator(AVM(threads=1), expected_failed_checks=expected, on_skip=None)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == set(expected)


def test_cross_validation_takes_prices_as_y_or_from_the_ads():
    scores = cross_val_score(AVM(), X, Y, cv=2)
    assert scores.min() > 0.6
    np.testing.assert_array_equal(cross_val_score(AVM(), HOMES, cv=2), scores)


def test_a_grid_search_reaches_a_setting_through_a_pipeline():
    steps = make_pipeline(FunctionTransformer(lambda ads: ads.drop(columns="district")), AVM(seed=3))
    grid = {"avm__model__drop": [("area_m2", "bedrooms"), ()]}
    search = GridSearchCV(steps, grid, cv=2, scoring="neg_mean_absolute_percentage_error").fit(X, Y)
    assert search.best_params_ == {"avm__model__drop": ()}
    assert "district" not in search.best_estimator_[-1].pipeline.featurizer.columns
    assert np.median(np.abs(search.predict(NEW) / NEW["price"] - 1)) < 0.12


def test_y_outranks_a_price_column_which_then_teaches_nothing():
    values = [AVM().fit(ads, 2 * Y).predict(NEW) for ads in (X, HOMES.assign(price=Y[::-1].to_numpy()))]
    np.testing.assert_array_equal(*values)
    assert np.median(values[0] / NEW["price"]) == pytest.approx(2, rel=0.1)
    with pytest.raises(InputError, match="90 ads, and `y` has 89"):
        AVM().fit(X, Y[1:])
    with pytest.raises(InputError, match="must be numbers"):
        AVM().fit(X, Y.astype(str) + " €")


def test_settings_are_parameters(plain_model):
    model = AVM(Config(seed=1, model={"text": "off"}), seed=3, members={"ridge": Ridge()})
    changed = clone(model).set_params(model__photos="off", members__ridge__alpha=9)
    assert (model.model, model.members["ridge"].alpha, changed.members["ridge"].alpha) == (None, 1, 9)
    settings = changed._settings()
    assert (settings.seed, settings.model.text, settings.model.photos) == (3, "off", "off")
    assert repr(AVM(seed=3)) == "AVM(seed=3)"
    assert "learned prices (basis not stated); validation error" in repr(plain_model)
    with pytest.raises(NotFittedError):
        clone(plain_model).predict(NEW)
    with pytest.raises(InputError, match=r"unknown key `model\.txet`"):
        AVM(model={"txet": "off"}).fit(HOMES)


@pytest.mark.parametrize(
    "reindexed",
    [
        lambda ads: ads.sample(frac=1, random_state=0),
        lambda ads: ads.set_index("listing_id"),
        lambda ads: ads.set_axis([7] * len(ads)),
        lambda ads: ads.set_index(["district", "listing_id"]),
    ],
    ids=["shuffled", "ids", "repeated", "levels"],
)
def test_results_keep_the_index(plain_model, reindexed, monkeypatch):
    expected = plain_model.value(NEW).set_index("listing_id")["value"]
    monkeypatch.setattr("multimodal_avm.avm.ROWS_AT_A_TIME", 25)
    ads = reindexed(NEW)
    ids = ads.reset_index()["listing_id"]
    appraisal = plain_model.appraise(ads)
    tables = [plain_model.value(ads), plain_model.explain(ads), appraisal.values]
    for table in tables:
        assert table["listing_id"].tolist() == ids.tolist()
        np.testing.assert_allclose(table["value"], expected[ids])
    tables += [appraisal.effects, plain_model.column_effects(ads), plain_model.quantiles(ads)]
    for table in (*tables, plain_model.extract(ads).facts, extract(ads), deduplicate(ads)):
        assert table.index.equals(ads.index)
    for alike in (plain_model.comparables(ads, 1), appraisal.comparables(1)):
        assert list(zip(alike.index, alike["subject_id"], strict=True)) == list(zip(ads.index, ids, strict=True))


def test_an_empty_row_keeps_its_place(plain_model):
    values = plain_model.value(NEW[:3].reindex([0, 99, 1, 2]))["value"]
    assert values.isna().tolist() == [False, True, False, False]
    np.testing.assert_allclose(values.dropna(), plain_model.predict(NEW[:3]))


def test_predict_gives_a_number_where_value_refuses_and_says_so(plain_model):
    ads = NEW[:2].assign(lat=[40.63, 45])
    with pytest.warns(UserWarning, match="refuses to value 1 of these"):
        estimates = plain_model.predict(ads)
    values = plain_model.value(ads)["value"]
    assert (estimates[0], np.isfinite(estimates[1]), np.isnan(values[1])) == (values[0], True, True)


def test_levels_and_quantiles_agree_and_hold(plain_model):
    ads = generate_homes(600, seed=2)
    values, quantiles = plain_model.value(ads, level=0.5), plain_model.quantiles(ads, [0.1, 0.25, 0.5, 0.75])
    np.testing.assert_array_equal(quantiles[[0.25, 0.5, 0.75]], values[["low", "value", "high"]])
    assert quantiles.gt(ads["price"], axis=0).mean().to_dict() == pytest.approx({q: q for q in quantiles}, abs=0.07)
    assert plain_model.settings.score.level == 0.95
    with pytest.raises(InputError, match=r"score\.level"):
        plain_model.value(ads, level=80)


def test_polars_frames_and_pickles_give_the_same_values(plain_model):
    expected = plain_model.predict(NEW)
    np.testing.assert_array_equal(plain_model.value(polars.from_pandas(NEW))["value"], expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(plain_model)).predict(NEW), expected)


def test_shap_draws_the_effects(plain_model):
    effects = plain_model.shap_values(NEW)
    np.testing.assert_allclose(np.exp(effects.base_values + effects.values.sum(1)), plain_model.predict(NEW))
    assert np.corrcoef(effects[:, "area_m2"].values, np.log(effects[:, "area_m2"].data))[0, 1] > 0.99
    plt.switch_backend("agg")
    for draw, shown in ((shap.plots.beeswarm, effects), (shap.plots.waterfall, effects[0])):
        plt.figure()
        assert any("area_m2" in label.get_text() for label in draw(shown, show=False).get_yticklabels())
    plt.close("all")


def test_a_column_of_vectors_is_an_embedding(tmp_path):
    ads, vectors = generate_homes(400), np.random.default_rng(0).normal(size=(400, 16))
    ads = ads.assign(price=ads["price"] * np.exp(0.25 * vectors[:, 3]), look=list(vectors))
    AVM().fit(ads[:300]).save(tmp_path / "model")
    model, new = AVM.load(tmp_path / "model"), ads[300:]
    effects = model.column_effects(new)["look (vectors)"]
    assert np.polyfit(vectors[300:, 3], effects, 1)[0] == pytest.approx(0.25, abs=0.04)
    assert model.value(new.drop(columns="look"))["fsd"].min() > model.value(new)["fsd"].median()


def test_every_function_takes_a_dict_as_its_config(tmp_path):
    ads, config = pd.DataFrame({"qq": [80, 90]}), {"read": {"columns": {"qq": "area_m2"}}}
    ads.to_csv(tmp_path / "ads.csv", index=False)
    assert extract(ads, config)["area_m2"].tolist() == [80, 90]
    assert read_listings(tmp_path / "ads.csv", config)["area_m2"].tolist() == [80, 90]
    with pytest.raises(InputError, match=r"link\.threshold"):
        deduplicate(ads, {"link": {"threshold": 2}})


@pytest.mark.parametrize("name", multimodal_avm.__all__)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {public: getattr(multimodal_avm, public) for public in multimodal_avm.__all__} | {"pd": pd}
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(names[name].__doc__, names, name, "", 0))
    assert (results.attempted > 0, results.failed) == (True, 0)
