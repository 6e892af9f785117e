"""What other countries' portals, scrapers and registers do, in made-up files as small as a first try is."""

import numpy as np
import pandas as pd
import pytest

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import choose_market, conventions_of, parse_listings
from multimodal_avm.model.leakage import find_leaks

RANDOM, ROWS = np.random.default_rng(5), 26
AREA = RANDOM.lognormal(4.3, 0.35, ROWS).round()
PRICE = (AREA * 2600 * RANDOM.lognormal(0, 0.2, ROWS)).round(-3)
RENT = (PRICE / 2).round(-3)  # in yen


def parsed(ads, **read):
    return parse_listings(pd.DataFrame(ads), Config(read=read))


def deal(ads, **read):
    return choose_market(parsed(ads, **read), Config(read=read)).deal


def test_an_area_with_no_header_is_taken_and_the_rows_numbers_are_not(read):
    rows = [f"{20 + n},{price:.0f},{area:.0f}" for n, (price, area) in enumerate(sorted(zip(PRICE, AREA, strict=True)))]
    listings = read("\n".join([",price,", *rows]))
    assert sorted(listings["area_m2"]) == sorted(AREA)
    assert read(",price,\n0,,71", known=conventions_of(listings))["area_m2"][0] == 71


def test_a_column_that_may_well_be_the_area_stops_training_until_it_is_named_or_ignored():
    ads = {"price": (PRICE * np.random.default_rng(0).lognormal(0, 0.9, ROWS)).round(-3), "v7": AREA}
    assert 0.2 < pd.DataFrame(ads).corr("spearman").iloc[0, 1] < 0.4
    with pytest.raises(InputError, match=r"no area column is known; it could be 'v7'.*\"v7\" = \"area_m2\".*ignore"):
        deal(ads)
    assert deal(ads, ignore=["v7"]) == deal(ads, columns={"v7": "area_m2"}) == "sale"
    assert deal({"price": ads["price"], "balcony": AREA}) == "sale"


def test_key_money_that_few_ads_ask_for_is_left_out_and_a_flat_fee_is_not():
    months = np.resize([0, 0, 0, 1, 0, 0, 2, 0, 1], ROWS)
    ads = {"price": RENT, "area": AREA, "reikin": RENT * months, "cleaning": 30_000 * months}
    assert set(find_leaks(parsed(ads), ())) == {"reikin"}


def test_a_band_of_the_price_is_left_out_and_a_luxury_of_the_dearest_homes_is_not():
    band, is_dear = pd.qcut(PRICE, 3, ["cheap", "middling", "dear"]).astype(str), np.sort(PRICE)[-3] <= PRICE
    assert set(find_leaks(parsed({"price": PRICE, "area": AREA, "tier": band, "spa": 1 * is_dear}), ())) == {"tier"}


def test_a_sum_that_holds_the_price_is_found_among_many_columns_of_a_small_file():
    random = np.random.default_rng(0)
    others = {f"v{n}": random.uniform(1, 9, ROWS) for n in range(6)}
    dues = (RENT * random.uniform(0.1, 0.9, ROWS)).round()
    assert "all_in" in find_leaks(
        parsed({"price": RENT, "area": AREA, "dues": dues, "all_in": RENT + dues} | others), ()
    )


@pytest.mark.parametrize(
    ("ads", "expected"),
    [
        ({"price": PRICE}, "sale"),
        ({"price": RENT / 5}, None),
        ({"price": PRICE * 40}, None),
        ({"price": RENT, "station": "新宿駅"}, None),
        ({"Fiyat": RENT}, None),
        ({"家賃": RENT}, "rent"),
        ({"price_paid": PRICE * 40}, "sale"),
        ({"price": RENT, "url": "https://homes.example/rent/flat/7"}, "rent"),
        ({"price": PRICE, "url": "https://rentals.example/ad/7"}, "sale"),
        ({"price": RENT, "title": "Kiralık daire"}, "rent"),
        ({"price": [f"{rent:.0f} Kč za měsíc" for rent in RENT]}, "rent"),
    ],
)
def test_large_bare_prices_are_sales_only_where_nothing_points_to_smaller_money(ads, expected):
    assert deal(ads | {"area_m2": AREA}) == expected


def test_codes_of_one_width_match_without_their_zeros(read):
    listings = read("price,zone,door\n5,0071,7\n6,1200,07")
    assert listings[["zone", "door"]].to_numpy().tolist() == [["0071", "7"], ["1200", "07"]]
    assert read("zone,door\n71,7", known=conventions_of(listings))[["zone", "door"]].iloc[0].tolist() == ["0071", "7"]


@pytest.mark.parametrize(
    ("floor", "cell", "number", "district"),
    [
        ("Bulunduğu Kat", "Zemin", 0, "İlçe"),
        ("Piętro", "parter", 0, "Dzielnica"),
        ("Sprat", "III/9", 3, "Opština"),
        ("층", "7", 7, "시군구"),
        ("ชั้น", "7", 7, "เขต"),
        ("Geschoss", "EG", 0, "Ort"),
    ],
)
def test_the_floor_and_the_district_are_found_beside_known_headers(floor, cell, number, district):
    listings = parsed({"price": PRICE, "area": AREA, floor: cell, district: "North"})
    assert listings[["floor", "district"]].iloc[0].tolist() == [number, "North"]


@pytest.mark.parametrize(
    ("cell", "m2"),
    [("54 / 30,5 / 9 м²", 54), ("54 mp", 54), ('54 מ"ר', 54), ("۵۴ متر", 54), ("10평", 33.06), ("1,000呎", 92.9)],
)
def test_areas_of_other_countries(cell, m2):
    assert parsed({"area_m2": [cell]})["area_m2"][0] == m2


@pytest.mark.parametrize(("cell", "price"), [("2억 5,000", 2.5e8), ("3 tỷ 250", 3.25e9), ("۱٬۲۵۰٬۰۰۰ تومان", 1.25e6)])
def test_prices_of_other_countries(cell, price):
    assert parsed({"price": [cell]})["price"][0] == price


def test_amounts_before_several_unknown_words_may_be_the_price():
    ads = {"Bérleti díj": [f"{rent / 1000:.0f} ezer Ft/hó" for rent in RENT], "area": AREA}
    assert parsed(ads)["price"].tolist() == RENT.tolist()


def test_a_file_of_which_no_row_can_be_read_says_why():
    with pytest.raises(InputError, match=r"no row can be read.*'3 zorks'"):
        deal({"price": PRICE, "area_m2": "3 zorks"})
