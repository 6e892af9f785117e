"""The market index, the valuation date, the price index and recalibration."""

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError
from multimodal_avm.model.index import MarketIndex

NEW = generate_homes(400, seed=1)
NO_ZONE = np.array([-1])


def reopened(model, folder, **score):
    model.save(folder)
    return AVM.load(folder, {"score": score})


def test_a_trend_is_found_and_carried_forward_with_damping():
    random = np.random.default_rng(0)
    days = random.uniform(0, 730, 3000)
    index = MarketIndex.fit(days, 0.1 * days / 365 + random.normal(0, 0.1, 3000), np.ones(3000))
    start, end, year_on, ten_on = index.at(np.array([0, 730, 1095, 4380]), NO_ZONE)
    assert end - start == pytest.approx(0.2, abs=0.03)
    assert 0.01 < year_on - end < ten_on - end < 0.08


def test_zones_get_trends_only_where_they_differ():
    random = np.random.default_rng(0)
    days, zones, noise = random.uniform(0, 1460, 4000), random.integers(8, size=4000), random.normal(0, 0.1, 4000)
    index = MarketIndex.fit(days, noise, np.ones(4000))
    index.fit_zones(days, zones, noise, np.ones(4000))
    assert not index.zone_trends.any()
    index.fit_zones(days, zones, noise + 0.05 * (zones == 3) * (days - 730) / 365, np.ones(4000))
    assert index.zone_trends[3] == pytest.approx(0.05, abs=0.015)


def test_cheaper_homes_coming_later_are_not_taken_for_a_falling_market():
    homes = generate_homes(500)
    per_m2 = homes["price"] / homes["area_m2"] / np.exp(0.06 * (homes["date"] - homes["date"].min()).dt.days / 365)
    outward = np.argsort(
        np.argsort(np.hypot(homes["lat"] - 40.623, homes["lon"] - 22.94) * np.exp(np.sin(homes.index)))
    )
    flat = homes.assign(price=per_m2 * homes["area_m2"], date=np.sort(homes["date"])[outward])
    index = AVM().fit(flat).pipeline.ensemble.fold_models[-1].baseline.index
    raw_fall = -np.polyfit(outward / 500, np.log(flat["price"]), 1)[0]
    assert np.ptp(index.at(np.array([index.first_day, index.last_day]), NO_ZONE)) < raw_fall / 3


def test_a_home_is_valued_at_its_date_else_the_latest_else_as_of(plain_model, tmp_path):
    ads = NEW.iloc[[0, 0, 0]].reset_index(drop=True).assign(date=["2024-02-01", None, "2029-01-01"])
    found = plain_model.value(ads)
    assert found["as_of"].tolist() == ["2024-02-01", f"{generate_homes(500)['date'].max():%Y-%m-%d}", "2029-01-01"]
    assert found["value"].is_monotonic_increasing
    assert found["status"].tolist() == ["valued", "valued", "review"]
    assert found["fsd"][2] > 1.3 * found["fsd"][1]
    np.testing.assert_allclose(
        reopened(plain_model, tmp_path, as_of="2024-02-01").value(ads)["value"], found["value"][0]
    )


def test_an_asking_discount_is_taken_off_and_said(plain_model, tmp_path):
    found = reopened(plain_model, tmp_path, asking_discount=0.05).value(NEW)
    np.testing.assert_allclose(found["value"], 0.95 * plain_model.value(NEW)["value"])
    assert set(found["basis"]) == {"asking less 5%"}


def test_a_price_index_carries_values_past_the_training_dates(tmp_path):
    months = pd.date_range("2023-01-01", "2026-06-01", freq="MS")
    pd.DataFrame({"DATE": months, "CPI": np.where(months.year < 2026, 100.125, 150.125)}).to_csv(
        tmp_path / "cpi.csv", index=False
    )
    model = AVM({"model": {"cpi": tmp_path / "cpi.csv"}}).fit(generate_homes(150))
    before, after = model.value(NEW.iloc[[0, 0]].assign(date=["2025-12-01", "2026-01-01"]))["value"]
    assert after / before == pytest.approx(1.5, abs=0.02)
    (tmp_path / "old.csv").write_text("date,cpi\n1999-01-01,70\n1999-02-01,71\n")
    with pytest.raises(InputError, match="1999-01 to 1999-02, which does not cover"):
        AVM({"model": {"cpi": tmp_path / "old.csv"}}).fit(generate_homes(150))


def test_recalibration_follows_a_jump_zone_by_zone_and_keeps_the_past(plain_model):
    def later(homes):
        jump = np.where(homes["district"] == "Λιμάνι", 1.35, 1.2)
        elapsed = (homes["date"] - homes["date"].min()).dt.days
        dates = pd.Timestamp("2025-09-01") + pd.to_timedelta(elapsed // 10, unit="D")
        return homes.assign(date=dates, price=homes["price"] * jump * np.exp(0.06 * (600 - elapsed) / 365))

    model, test = plain_model.recalibrate(later(generate_homes(600, seed=2))), later(NEW)
    found = model.value(test)
    assert np.log(test["price"] / found["value"]).groupby(test["district"]).median().abs().max() < 0.035
    assert test["price"].between(found["low"], found["high"]).mean() == pytest.approx(0.95, abs=0.04)
    np.testing.assert_allclose(model.value(NEW.iloc[:20])["value"], plain_model.value(NEW.iloc[:20])["value"])
    with pytest.raises(InputError, match="needs 30 priced homes"):
        plain_model.recalibrate(NEW.iloc[:10])
