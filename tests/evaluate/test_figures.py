import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from multimodal_avm.evaluate.figures import by_group, figures, groups_of, pit_and_crps

HOMES = pd.DataFrame(
    {"price": [100, 200, 400, 50, None], "value": [110, 150, 400, None, 70], "low": 100.0, "high": 200.0}
)


def test_figures_worked_by_hand():
    expected = {
        "homes": 4,
        "hit_rate": 75,
        "error": 100 * np.log(1.1 / 0.75) / 3,
        "mae": 20,
        "rmse": np.sqrt(2600 / 3),
        "mape": 35 / 3,
        "median_error": 10,
        "within10": 200 / 3,
        "bias": 0,
        "coverage": 200 / 3,
        "width": 100 * np.log(2),
        "interval_score": 100 * np.log(2) * (1 + 20 / 3),
    }
    assert figures(HOMES, level=0.9)[list(expected)].to_dict() == pytest.approx(expected)


def test_a_group_with_nothing_valued_has_only_its_hit_rate():
    table = by_group(HOMES, pd.Series(list("aaabb"))).set_index("group")
    assert table.loc["b"].dropna().to_dict() == {"homes": 1, "hit_rate": 0}


def test_rare_levels_and_gaps_have_groups_of_their_own():
    labels = groups_of(pd.Series(["north"] * 20 + ["rare", None]))
    assert labels.value_counts().to_dict() == {"north": 20, "others": 1, "unknown": 1}


@given(st.lists(st.one_of(st.none(), st.integers(-5, 10**7)), min_size=1, max_size=60))
def test_every_number_gets_a_group_and_equal_numbers_the_same(cells):
    cells = pd.Series(cells, dtype=float)
    labels = groups_of(cells)
    assert labels.notna().all()
    assert (labels.groupby(cells).nunique() == 1).all()


def test_pit_and_crps_are_those_of_a_normal_distribution():
    z, deviation = np.linspace(-3, 3, 25), 0.2
    scores = stats.halfnorm.ppf((np.arange(20_000) + 0.5) / 20_000)
    reach = np.exp(1.959964 * deviation)
    table = pd.DataFrame({"price": np.exp(deviation * z), "value": 1.0, "low": 1 / reach, "high": reach})
    found = pit_and_crps(table, scores, 0.95)
    crps = 100 * deviation * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    np.testing.assert_allclose(found["pit"], stats.norm.cdf(z), atol=1e-3)
    np.testing.assert_allclose(found["crps"], crps, rtol=2e-3)
