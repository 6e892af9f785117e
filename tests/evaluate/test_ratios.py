import numpy as np
import pandas as pd
import pytest

from multimodal_avm import ratio_study
from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.ratios import verdict


def test_a_small_study_worked_by_hand():
    study = ratio_study([90, 200, 440, None], [100, 200, 400, 50])
    assert study["cod"] == pytest.approx(100 * 0.2 / 3)
    assert study["prd"] == pytest.approx(700 / 730)
    assert study["prb"] > 0
    with pytest.raises(InputError, match="2 values and 1 prices"):
        ratio_study([1, 2], [1])
    with pytest.raises(InputError, match="the prices must be numbers"):
        ratio_study([1, 2], ["on request", 2])


@pytest.mark.parametrize(
    ("table", "published"),
    [("1_1", "29.8 0.98 0.232"), ("1_4", "14.5 0.98 0.135"), ("d_1", "7.5 1.027 -0.120"), ("d_2", "7.8 1.056 -0.011")],
)
def test_the_iaao_standards_own_tables(shared_data, table, published):
    homes = pd.read_csv(shared_data / "reference" / f"iaao_table_{table}.csv")
    study = ratio_study(homes["estimate"], homes["sale_price"])
    for name, printed in zip(("cod", "prd", "prb"), published.split(), strict=True):
        assert f"{study[name]:.{len(printed.partition('.')[2])}f}" == printed


def test_values_are_paired_by_id_but_never_by_row_number():
    values, prices = pd.Series([90, 200, 440, pd.NA], list("abcd")), pd.Series([100, 200, 400, 50], list("abcd"))
    expected = ratio_study([90, 200, 440], [100, 200, 400])
    assert ratio_study(values, prices[::-1]).equals(expected)
    assert ratio_study(values.reset_index(drop=True), prices.set_axis([3, 2, 1, 0])).equals(expected)


def test_intervals_hold_the_figure_and_narrow_with_more_homes():
    random = np.random.default_rng(0)
    prices = random.lognormal(12, 0.5, 800)
    values = prices * random.lognormal(0, 0.1, 800)
    few, many = (ratio_study(values[:count], prices[:count], intervals=True) for count in (50, 800))
    assert all(many[f"{name}_low"] < many[name] < many[f"{name}_high"] for name in ("cod", "prd", "prb"))
    assert 2.5 < (few["cod_high"] - few["cod_low"]) / (many["cod_high"] - many["cod_low"]) < 6


def test_a_figure_fails_only_if_its_whole_interval_does():
    assert [verdict("cod", *ends) for ends in ((14, 12, 16), (16, 14, 18), (18, 16, 20))] == [
        "meets",
        "unclear",
        "fails",
    ]
