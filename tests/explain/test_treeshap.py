import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multimodal_avm.model.treeshap import TreeShap


def rows(random, count):
    matrix = random.normal(size=(count, 12))
    matrix[:, 0] = random.integers(0, 70, count)
    matrix[:, 1:4][random.random((count, 3)) < 0.2] = np.nan
    return matrix


def booster_of(random, leaves, rounds, by_category):
    matrix = rows(random, 600)
    known = np.nan_to_num(matrix, nan=1.5)
    targets = np.sin(known[:, 0]) + known[:, 1] * known[:, 2] + known[:, 3:].sum(1) + random.normal(size=600)
    data = lightgbm.Dataset(matrix, targets, categorical_feature=[0] * by_category)
    small = {
        "min_data_in_leaf": 2,
        "min_data_per_group": 2,
        "cat_smooth": 1,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
    }
    return lightgbm.train({"num_leaves": leaves, "verbosity": -1, "num_threads": 1} | small, data, rounds)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(2, 120), st.integers(1, 12), st.booleans())
def test_it_agrees_with_lightgbm_on_gaps_categories_and_deep_trees(seed, leaves, rounds, by_category):
    random = np.random.default_rng(seed)
    booster, matrix = booster_of(random, leaves, rounds, by_category), rows(random, 140)
    matrix[:5, 0], matrix[5:10, 6:] = [np.nan, -1, 500, 0, 69], np.nan  # what training never saw
    expected = booster.predict(matrix, pred_contrib=True, num_threads=1)[:, :-1]
    np.testing.assert_allclose(TreeShap(booster.model_to_string()).values(matrix), expected, atol=1e-10)


def test_it_agrees_with_the_shap_package():
    shap, random = pytest.importorskip("shap"), np.random.default_rng(0)
    booster, matrix = booster_of(random, 31, 30, True), rows(random, 50)
    assert "cat_threshold" in booster.model_to_string()
    expected = shap.TreeExplainer(booster).shap_values(matrix)
    np.testing.assert_allclose(TreeShap(booster.model_to_string()).values(matrix), expected, atol=1e-10)


def test_trees_with_no_split_explain_nothing():
    matrix = rows(np.random.default_rng(0), 30)
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(matrix, np.ones(30)), 3)
    assert not TreeShap(booster.model_to_string()).values(matrix).any()
