import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm import AVM
from multimodal_avm.datasets import generate_homes
from multimodal_avm.explain.contributions import passed_back
from multimodal_avm.explain.groups import GROUPS

NEW = generate_homes(300, seed=1)


@pytest.mark.parametrize("name", ["plain_model", "large_model", "town_model"])
def test_effects_add_up_to_the_value_from_one_base(name, request, town):
    model = request.getfixturevalue(name)
    ads = town[1] if name == "town_model" else NEW
    found = model.explain(ads)
    np.testing.assert_allclose(found["base_value"] + found.filter(like="effect_").sum(axis=1), found["value"])
    # The base is whatever the effects leave, so only a complete split leaves the same for every home.
    base = found["base_value"][model.appraise(ads).routes.shares[:, -1] == 1]
    np.testing.assert_allclose(base, base.iloc[0], rtol=1e-5)
    assert ({"effect_photos", "effect_wording"} <= set(found)) == (name == "town_model")
    assert {column.removeprefix("effect_") for column in found.filter(like="effect_")} <= set(GROUPS)
    percent = 100 * (found["value"] / found["base_value"] - 1)
    np.testing.assert_allclose(found.filter(like="percent_").sum(axis=1), percent, atol=0.01)


def test_a_home_has_the_same_effects_alone_and_in_any_batch(large_model):
    together = large_model.column_effects(NEW[::-1])[::-1].reset_index(drop=True)
    alone = pd.concat([large_model.column_effects(NEW[row : row + 1]) for row in range(4)], ignore_index=True)
    pd.testing.assert_frame_equal(alone, together[:4], atol=1e-7, rtol=0)


def test_summaries_keep_none_of_the_effect(large_model):
    assert not large_model.column_effects(NEW).filter(like="correction").columns.size
    # These homes' class follows their year alone, and few state it.
    homes = generate_homes(400)
    classes = pd.cut(homes["year_built"], 6, labels=list("GFEDCB")).where(homes.index % 4 == 0)
    logs = AVM().fit(homes.assign(energy_class=classes)).column_effects(NEW)
    assert logs["energy_efficient_p"].abs().mean() < 0.1 * logs["year_built"].abs().mean()


@given(st.floats(-1, 1), st.lists(st.floats(-1, 1).map(lambda part: round(part, 6)), min_size=1, max_size=6))
def test_an_effect_that_is_passed_back_is_kept_whole_and_is_not_blown_up(amount, parts):
    shares = passed_back(np.array([amount]), np.array([parts]))
    assert shares.sum() == pytest.approx(amount, abs=1e-9)
    assert np.abs(shares).sum() <= 3.5 * abs(amount) + 1e-9


def test_a_part_that_lowered_a_summary_gets_the_other_sign():
    assert passed_back(np.array([0.1]), np.array([[0.5, -0.1]]))[0] == pytest.approx([0.125, -0.025], abs=0.005)


def test_each_group_recovers_its_premium_with_a_word_in_the_prose_among_them():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "explain" / "planted.py"))
    model = AVM({"preset": "fast"}).fit(script["planted_ads"](400, 0)[0])
    found = script["recovered"](model, *script["planted_ads"](200, 1))
    assert found == pytest.approx(dict.fromkeys(("size", "location", "age", "wording"), 1), abs=0.2)


@pytest.mark.parametrize("name", ["plain_model", "large_model"])
def test_planted_premiums_are_recovered(name, request):
    logs = request.getfixturevalue(name).column_effects(NEW)
    planted = [
        (["area_m2", "bedrooms"], 0.88 * np.log(NEW["area_m2"])),
        (["year_built"], 0.006 * NEW["year_built"]),
        (["renovation", "renovation as worded"], 0.22 * NEW["renovated"]),
    ]
    if name == "large_model":  # 500 homes fix so slight a trend only to within a quarter
        planted.append((["date"], 0.06 * (NEW["date"] - NEW["date"].min()).dt.days / 365))
    for columns, premium in planted:
        assert np.polyfit(premium, logs.reindex(columns=columns).sum(axis=1), 1)[0] == pytest.approx(1, abs=0.2), (
            columns
        )


def test_comparables_are_near_and_their_adjusted_prices_agree_with_the_value(large_model):
    found = large_model.comparables(NEW).merge(large_model.value(NEW), left_on="subject_id", right_on="listing_id")
    assert 4.9 * len(NEW) < len(found) <= 5 * len(NEW)
    assert found["km"].median() < 0.7
    raw, adjusted = (np.abs(np.log(found[column] / found["value"])).mean() for column in ("price", "adjusted_price"))
    assert adjusted < min(0.07, raw / 1.5)
