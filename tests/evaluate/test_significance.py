import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from multimodal_avm.evaluate.significance import (
    benjamini_hochberg,
    compare,
    diebold_mariano,
    difference_of_means,
    resamples,
)

BLOCKS = np.repeat(np.arange(30), 20)


def blocked_noise(random):
    return random.normal(size=30)[BLOCKS] + random.normal(size=len(BLOCKS))


def test_with_a_home_to_a_block_it_is_the_paired_t_test():
    differences = np.random.default_rng(0).normal(0.3, 1, 40)
    assert diebold_mariano(differences, np.arange(40), False) == pytest.approx(tuple(stats.ttest_1samp(differences, 0)))


@pytest.mark.parametrize("in_time", [False, True])
def test_homes_that_err_together_raise_no_more_false_alarms(in_time):
    draws = [blocked_noise(np.random.default_rng(seed)) for seed in range(400)]
    assert np.mean([diebold_mariano(draw, BLOCKS, in_time)[1] < 0.05 for draw in draws]) < 0.08
    assert np.mean([diebold_mariano(draw, np.arange(len(draw)), False)[1] < 0.05 for draw in draws]) > 0.4


def test_a_gap_between_groups_is_found_only_where_there_is_one():
    is_in, draws = BLOCKS < 8, [blocked_noise(np.random.default_rng(seed)) for seed in range(300)]
    assert np.mean([difference_of_means(draw, is_in, BLOCKS)[1] < 0.05 for draw in draws]) < 0.08
    assert np.mean([difference_of_means(draw + 2 * is_in, is_in, BLOCKS)[1] < 0.05 for draw in draws]) > 0.9


def test_a_gain_and_its_interval():
    losses = np.random.default_rng(0).exponential(size=len(BLOCKS))
    found = compare(losses, 0.9 * losses, BLOCKS, False)
    assert [found[name] for name in ("gain_low", "gain", "gain_high")] == pytest.approx([10, 10, 10])
    assert compare(losses, losses, BLOCKS, False)["p"] == 1
    assert np.isnan(compare(losses, 0.9 * losses, 0 * BLOCKS, False)["p"])


def test_benjamini_and_hochberg_by_hand():
    q = benjamini_hochberg(pd.Series([0.01, np.nan, 0.04, 0.03, 0.5]))
    np.testing.assert_allclose(q, [0.04, np.nan, 0.16 / 3, 0.16 / 3, 0.5])


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30))
def test_blocks_are_drawn_whole(blocks):
    blocks = np.array(blocks)
    for rows in resamples(blocks, 3):
        times = pd.Series(np.bincount(rows, minlength=len(blocks))).groupby(blocks)
        assert (times.nunique() == 1).all()
        assert times.first().sum() == len(set(blocks))
