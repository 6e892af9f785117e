import numpy as np
import pytest

from multimodal_avm.ops.town import generate_homes

NEW = generate_homes(300, seed=1)


@pytest.mark.parametrize("name", ["plain_model", "large_model", "town_model"])
def test_effects_add_up_to_the_value_from_one_base(name, request, town):
    model = request.getfixturevalue(name)
    found = model.explain(town[1] if name == "town_model" else NEW)
    np.testing.assert_allclose(found["base_value"] + found.filter(like="effect_").sum(axis=1), found["value"])
    # The base is whatever the effects leave, so only a complete split leaves the same for every home.
    base = found["base_value"][~found["seen_in_training"]]
    np.testing.assert_allclose(base, base.iloc[0], rtol=1e-5)
    assert ({"effect_photos", "effect_wording"} <= set(found)) == (name == "town_model")


@pytest.mark.parametrize("name", ["plain_model", "large_model"])
def test_planted_premiums_are_recovered(name, request):
    logs = request.getfixturevalue(name).column_effects(NEW)
    planted = [
        (["area_m2", "bedrooms"], 0.88 * np.log(NEW["area_m2"])),
        (["year_built", "energy_efficient_p"], 0.006 * NEW["year_built"]),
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
    assert len(found) == 5 * len(NEW)
    assert found["km"].median() < 0.7
    raw, adjusted = (np.abs(np.log(found[column] / found["value"])).mean() for column in ("price", "adjusted_price"))
    assert adjusted < min(0.07, raw / 1.5)
