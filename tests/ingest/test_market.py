"""What training leaves out, and what `mavm check` says."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm.cli import app
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import basis_of, choose_market, mend_places, parse_listings


def town(per_m2=2500.0, lat=40.6, lon=22.9, rows=200):
    random = np.random.default_rng(0)
    area = random.lognormal(4.4, 0.4, rows).round()
    places = {"lat": random.normal(lat, 0.03, rows), "lon": random.normal(lon, 0.03, rows)}
    return pd.DataFrame({"price": area * per_m2 * random.lognormal(0, 0.3, rows), "area_m2": area} | places)


def market(ads, **settings):
    return choose_market(parse_listings(ads), Config(read=settings))


@pytest.mark.parametrize("per_m2", [0.002, 2.5, 12, 2500, 3e5, 6e7])
def test_an_honest_market_loses_no_ad_whatever_the_size_of_its_prices(per_m2):
    assert (market(town(per_m2)).left_out == "").all()


def test_prices_that_are_not_prices_are_left_out():
    ads = town()
    ads.loc[:5, "price"] = [2500, 600, 1, 123_456, 999_999_999, np.nan]
    ads.loc[6, "area_m2"] = 9000
    left_out = market(ads).left_out
    assert np.flatnonzero(left_out != "").tolist() == [0, 1, 2, 3, 4, 5]
    assert "per m²" in left_out[0]
    assert left_out[2:5].str.contains("a placeholder price").all()


def test_rents_are_told_from_sales_with_no_deal_column():
    assert market(town()).deal == "sale"
    assert market(town(12).assign(currency="EUR")).deal == "rent"
    assert market(town(12).assign(price=lambda ads: ads["price"].map("${:.0f}".format))).deal == "rent"
    assert market(town(1800).assign(title="Сдам квартиру")).deal == "rent"
    mixed = pd.concat([town(), town(12)])
    with pytest.raises(InputError, match=r"read\.deal"):
        market(mixed)
    assert (market(mixed, deal="rent").left_out == "").tolist() == [False] * 200 + [True] * 200


def test_small_bare_prices_could_be_rents_or_ten_thousands_so_no_deal_is_stated():
    listings = parse_listings(town(12))
    assert (deal := choose_market(listings, Config()).deal) is None
    assert basis_of(listings, deal, Config()) == "not stated"


def test_a_few_ads_in_another_currency_are_left_out_and_many_need_a_choice():
    assert set(market(town().assign(currency=["€"] * 195 + ["GBP"] * 5)).left_out[195:]) == {"not in EUR"}
    with pytest.raises(InputError, match=r"read\.currency"):
        market(town().assign(currency=["€", "$"] * 100))


def test_a_whole_column_of_prices_per_m2_stops_training():
    ads = town().assign(price=lambda ads: ads["price"] / ads["area_m2"])
    with pytest.raises(InputError, match=r"read\.price_per"):
        market(ads)
    assert (market(ads, price_per="home").left_out == "").all()


def test_a_table_without_prices_is_refused():
    with pytest.raises(InputError, match=r"no price column.*area_m2"):
        market(town().drop(columns="price"))
    with pytest.raises(InputError, match="no price"):
        market(town().assign(price="on request"))


def test_swapped_coordinates_are_swapped_back_only_where_that_is_plain():
    ads = parse_listings(town())
    swapped = ads.copy()
    swapped.loc[:9, ["lat", "lon"]] = ads.loc[:9, ["lon", "lat"]].to_numpy()
    assert mend_places(swapped).equals(ads)
    for lat, lon in ((0.01, 0.02), (31.2, 31.3)):
        ads = parse_listings(town(lat=lat, lon=lon))
        assert mend_places(ads).equals(ads)


def test_check_names_each_fault_with_its_row_and_writes_a_config_that_works(tmp_path):
    def check(*options):
        return CliRunner().invoke(app, ["check", *map(str, (tmp_path / "ads.csv", *options))], catch_exceptions=False)

    ads = town().assign(postcode=[54600, 55100] * 100, district=["Centre", "East"] * 100, year_built=1990, age=35)
    ads = ads.assign(floor="1", title="Call 694 123 4567 \x1b[31m", days_on_market=3).astype({"price": object})
    ads.loc[1, "postcode"], ads.loc[2, "age"], ads.loc[3, "price"], ads.loc[4, "floor"] = 54600, 5, "POA", "high"
    ads.loc[5, ["lat", "lon"]], ads.loc[6, ["lat", "lon"]] = 0, [22.9, 40.6]
    ads.rename(columns={"price": "Τιμή"}).to_csv(tmp_path / "ads.csv", index=False)

    report = check("--out", tmp_path / "my.toml").stdout
    lines = report.splitlines()
    for row, fault in enumerate(["another district", "the age", "on request", "floor can't", "0, 0", "swapped"], 2):
        [at] = [number for number, line in enumerate(lines) if line.startswith("1 ad:") and fault in line]
        assert f"row {row} " in lines[at + 1]
    assert "known only after the sale" in report
    assert "4567" not in report
    assert "\x1b" not in report
    assert tomllib.loads((tmp_path / "my.toml").read_text())["read"]["columns"] == {"Τιμή": "price"}
    assert "199 ads for sale" in check("--config", tmp_path / "my.toml").stdout
    with pytest.raises(InputError, match="does not exist yet"):
        check("--out", tmp_path / "my.toml")
