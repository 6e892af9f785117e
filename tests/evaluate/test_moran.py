import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from multimodal_avm.evaluate.significance import moran_of, morans_i, nearest_weights


def test_columbus(shared_data):
    zones, pairs = (pd.read_csv(shared_data / "reference" / f"columbus{end}.csv") for end in ("", "_neighbours"))
    weights = sparse.csr_array((np.ones(len(pairs)), (pairs["i"], pairs["j"])))
    assert f"{morans_i(zones['CRIME'].to_numpy(), weights)['i']:.6f}" == "0.510951"


def test_z_agrees_with_shuffling_the_values():
    random = np.random.default_rng(0)
    weights, values = nearest_weights(random.random((60, 2))), random.exponential(size=60)
    shuffled = [morans_i(random.permutation(values), weights)["z"] for _ in range(400)]
    assert (np.mean(shuffled), np.std(shuffled)) == pytest.approx((0, 1), abs=0.12)


def test_a_trend_is_found_and_gaps_are_passed_over():
    points = np.random.default_rng(0).random((100, 2))
    values = np.where(np.arange(100) < 5, np.nan, points[:, 0])
    assert moran_of(values, points)["i"] > 0.8
    assert moran_of(values, points * np.nan).isna().all()


def test_a_home_is_not_its_own_neighbour_in_a_block_of_flats():
    weights = nearest_weights(np.zeros((30, 2)), 4)
    assert not weights.diagonal().any()
    assert (weights.sum(axis=1) == 4).all()
