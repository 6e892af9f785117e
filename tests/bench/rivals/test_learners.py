import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

from multimodal_avm.bench.rivals import CannotRun, RivalFeaturizer, rival
from multimodal_avm.bench.rivals.table import MatrixEncoder, vectors_in
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_homes, generate_town
from multimodal_avm.features.inputs import Inputs

ONE_CORE = Config(threads=1, device="cpu")


def test_a_row_of_the_table_depends_on_its_own_ad_alone():
    ads = generate_town(80)
    table = ads[["area_m2", "lat", "lon", "date", "district"]]
    inputs = Inputs(table, ads["description"].tolist(), {"text": np.random.default_rng(0).normal(size=(len(ads), 5))})
    featurizer = RivalFeaturizer.fit(inputs.take(np.arange(60)))
    X = featurizer.transform(inputs)
    assert {name: len(columns) for name, columns in vectors_in(X).items()} == {"text": 5, "ngrams": 32}
    pd.testing.assert_frame_equal(featurizer.transform(inputs.take(np.array([70]))), X[70:71].reset_index(drop=True))


def test_new_levels_and_missing_columns_become_gaps():
    homes = generate_homes(60)[["area_m2", "district", "lat", "lon"]]
    featurizer = RivalFeaturizer.fit(Inputs(homes, [""] * 60, {}))
    X = featurizer.transform(Inputs(pd.DataFrame({"district": ["Nowhere"]}), [""], {}))
    assert X.isna().all(axis=None)
    assert set(X) == {"area_m2", "district", "lat", "lon", "place:east", "place:north"}


def test_a_levels_mean_price_leaves_out_the_home_itself():
    X = pd.DataFrame({"address": pd.Categorical(np.arange(400) // 2)})
    y = np.random.default_rng(0).normal(size=400)
    encoder = MatrixEncoder()
    matrix = encoder.fit_transform(X, y)
    assert abs(np.corrcoef(matrix[:, 0], y)[0, 1]) < 0.15
    assert np.corrcoef(encoder.transform(X)[:, 0], y)[0, 1] > 0.6


def test_only_learners_that_take_gaps_get_them(market):
    X, y, new, _ = market
    assert np.isfinite(MatrixEncoder().fit(X, y).transform(new)).all()
    assert np.isnan(MatrixEncoder(keep_gaps=True).fit(X, y).transform(new)).any()


def test_a_rival_can_be_searched_by_scikit_learn(market):
    X, y, *_ = market
    assert GridSearchCV(rival("comparative"), {"comparables": [1, 8]}, cv=2).fit(X, y).best_params_ == {
        "comparables": 8
    }


def test_homes_that_are_all_alike_teach_nothing():
    with pytest.raises(CannotRun, match="no column varies"):
        rival("knn").fit(pd.DataFrame({"area_m2": [50.0] * 30}), np.arange(30.0))


def test_without_open_data_the_territorial_columns_are_unseen(market):
    X, y, new, _ = market
    blind, seeing = (rival(name, ONE_CORE).fit(X, y) for name in ("adaboost-no-open-data", "adaboost"))
    moved = new.assign(distance_to_port=9.0)
    np.testing.assert_array_equal(blind.predict(moved), blind.predict(new))
    assert seeing.predict(moved).mean() < seeing.predict(new).mean()


def test_elimination_drops_noise_and_keeps_what_matters(as_table):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 12))).add_prefix("noise_")
    model = rival("xgboost-rfe", ONE_CORE).set_params(regressor__n_estimators=10)
    ranks = next(iter(model.fit(*as_table(generate_homes(600).join(noise))).findings().tables.values()))
    kept = set(ranks["column"][ranks["rank"] == 1])
    assert {"area_m2", "renovated", "year_built"} <= kept
    assert len(kept & set(noise)) < 6


def test_ngboosts_deviations_follow_the_noise(as_table):
    homes = generate_homes(1200)[["renovated", "floor"]]
    noise = np.where(homes["renovated"], 0.1, 0.4)
    X, y = as_table(homes.assign(price=np.exp(12 + np.random.default_rng(0).normal(0, noise))))
    deviations = rival("ngboost", ONE_CORE).fit(X, y).deviations(X)
    assert np.median(np.abs(np.log(deviations / noise))) < 0.2


def test_attention_reads_an_embedding_and_ignores_an_absent_one(as_table):
    homes, random = generate_homes(600), np.random.default_rng(0)
    photos = np.outer(homes["renovated"], random.normal(size=40)) + random.normal(size=(600, 40)) / 2
    photos[::10] = np.nan
    homes["price"] = homes["area_m2"] * np.exp(8 + 0.5 * homes["renovated"])
    X, y = as_table(homes[["price", "area_m2"]], {"photos": photos})
    model = rival("attention", ONE_CORE).set_params(steps=300).fit(X[:500], y[:500])
    errors = np.abs(model.predict(X[500:]) - y[500:])
    assert np.delete(errors, np.s_[::10]).mean() < 0.07
    for weights in model.network_.readers[-1].parameters():
        weights.data += 1
    np.testing.assert_allclose(np.abs(model.predict(X[500::10]) - y[500::10]), errors[::10], atol=1e-5)
