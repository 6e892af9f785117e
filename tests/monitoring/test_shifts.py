import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multimodal_avm.monitoring.shifts import label_shift, mean_shift, number_shift


def test_psi_and_ks_are_the_usual_ones():
    shift = number_shift("x", "column", np.repeat([0.0, 1], [5000, 5000]), np.repeat([0.0, 1], [2000, 8000]))
    assert shift.psi == pytest.approx(0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5), rel=1e-3)
    assert shift.ks == pytest.approx(0.3)


@pytest.mark.parametrize("size", [3, 30])
def test_chance_is_honest_for_small_samples_where_psi_is_not(size):
    random = np.random.default_rng(0)
    shifts = [number_shift("x", "column", random.normal(size=500), random.normal(size=size)) for _ in range(100)]
    assert np.mean([shift.psi > 0.2 for shift in shifts]) > 0.3
    assert np.mean([shift.chance < 0.05 for shift in shifts]) <= 0.05


def test_a_rare_value_that_becomes_common_is_seen_at_either_end():
    for rare in (-1.0, 1.0):
        shift = number_shift("x", "column", np.repeat([0, rare], [980, 20]), np.repeat([0, rare], [50, 50]))
        assert (shift.psi > 1, shift.chance < 1e-9) == (True, True)


def test_labels_that_are_nearly_all_distinct_are_no_drift():
    random = np.random.default_rng(0)
    before, now = (pd.Series(random.integers(3000, size=2000).astype(str)) for _ in range(2))
    assert label_shift("address", before, now, np.zeros(2000, bool)).psi < 0.01
    assert label_shift("address", before, before[:500], np.ones(500, bool)).psi < 0.01
    assert label_shift("address", before, "other " + now, np.zeros(2000, bool)).psi > 1


def test_the_mean_of_long_embeddings_is_judged_by_their_own_spread():
    random, spreads = np.random.default_rng(0), 1 / np.arange(1, 101)

    def shift(offset):
        offsets = spreads * (random.normal(size=(20, 100)) - random.normal(size=(200, 100)).mean(axis=0))
        return mean_shift("text", offsets + offset, np.linalg.norm(spreads), 200)

    assert np.mean([shift(0).chance < 0.05 for _ in range(100)]) <= 0.08
    moved = shift(np.linalg.norm(spreads) / 10)
    assert (moved.chance < 0.001, moved.distance) == (True, pytest.approx(1, abs=0.2))


SAMPLES = st.lists(st.sampled_from([np.nan, 0, 1, 1.0000001, -5, 1e9]), min_size=1, max_size=40).map(np.array)


@settings(max_examples=60)
@given(SAMPLES, SAMPLES)
def test_any_two_samples_give_finite_figures(before, now):
    shift = number_shift("x", "column", before.astype(float), now.astype(float))
    assert 0 <= shift.chance <= 1
    assert 0 <= shift.psi < np.inf
    assert np.sum(list(shift.shares.values()), axis=0) == pytest.approx([1, 1])
