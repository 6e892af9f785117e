import numpy as np
import pandas as pd
import pytest

from multimodal_avm.datasets import generate_homes

HOME = generate_homes(1, seed=1).assign(lat=40.63, lon=22.94, area_m2=80, bedrooms=2)


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        ({}, "valued", ""),
        ({"lat": 37.98, "lon": 23.72}, "refused", "km from the nearest training home"),
        ({"lat": 40.71}, "review", "km from the nearest training home"),
        ({"area_m2": 3000}, "refused", "3000 m² is outside the model's range"),
        ({"area_m2": 330}, "review", "330 m² is outside the model's range"),
        ({"area_m2": 8, "bedrooms": 4}, "refused", "8 m² is outside the model's range"),
        ({"area_m2": 24, "bedrooms": 6}, "review", "very small for the rest of the ad"),
        ({"area_m2": 2.5}, "refused", "can't describe a home"),
        ({"floor": 70}, "review", "floor: 70 is far outside what training had"),
        ({"district": "Atlantis"}, "review", "district: training never had 'Atlantis'"),
        ({"partial_ownership": "true"}, "refused", "a share or bare ownership only"),
        ({"property_type": "building"}, "refused", "not a home: building"),
        ({"title": "Storage room for sale"}, "refused", "not a home: storage"),
        ({"area_m2": "roomy"}, "rejected", "area_m2"),
        ({"deal": "rent"}, "refused", "the ad is for rent; the model is for sale"),
        ({"property_type": "plot of land"}, "refused", "not a home"),
        ({"auction": "true"}, "review", "auction"),
        ({"lat": None, "lon": None, "district": None}, "review", "too little is known: no location"),
        ({"floor": "somewhere"}, "review", "floor"),
    ],
)
def test_each_objection_has_its_status_and_reason(plain_model, change, status, reason):
    found = plain_model.value(pd.concat([HOME, HOME.assign(listing_id="changed", **change)], ignore_index=True))
    assert found["status"].tolist() == ["valued", status]
    assert reason in found["reason"][1]
    assert np.isnan(found["value"][1]) == (status in ("refused", "rejected"))


def test_an_ad_that_says_nothing_is_refused(plain_model):
    found = plain_model.value(pd.DataFrame({"listing_id": ["a"], "date": ["2025-01-01"]}))
    assert found.loc[0, "status"] == "refused"
    assert found.loc[0, "reason"].startswith("too little is known")
