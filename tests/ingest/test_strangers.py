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
        ({"price": PRICE, "url": "https://rentals.example/location/renton/7"}, "sale"),
        ({"price": RENT / 5, "title": "T2 remodelado"}, None),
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
    [
        ("54 / 30,5 / 9 м²", 54),
        ("54 mp", 54),
        ("54nm", 54),
        ('54 מ"ר', 54),
        ("۵۴ متر", 54),
        ("10평", 33.06),
        ("1,000呎", 92.9),
    ],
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


def test_a_column_of_deals_is_found_under_any_header_of_a_foreign_file():
    assert deal({"Fiyat": RENT, "Metrekare": AREA, "Sınıf": "Kiralık"}) == "rent"
    assert deal({"Fiyat": RENT, "Metrekare": AREA, "Tapu": "Leasehold"}) is None


def test_an_area_in_a_line_of_particulars_is_read_in_training_and_in_scoring(read):
    lines = [f"3 rooms • floor {n % 5} • {area:.0f} m²" for n, area in enumerate(AREA)]
    listings = parsed({"price": PRICE, "line_2": lines})
    assert listings["area_m2"].tolist() == AREA.tolist()
    assert read('line_2\n"2 bd, 1,000 sqft"', known=conventions_of(listings))["area_m2"][0] == 92.9
    assert parsed({"price": PRICE, "line_2": lines, "size": AREA + 1})["area_m2"].tolist() == list(AREA + 1)


@pytest.mark.parametrize("cell", ["80 bis 90 m²", "4 x 20 m²", "2 rooms of 14 m² and 16 m²"])
def test_a_range_or_a_part_is_no_area_in_a_line(cell):
    assert parsed({"area_m2": [cell]})["area_m2"].isna().all()


@pytest.mark.parametrize(
    "cell", ["Tue Mar 14 00:00:00 CET 2023", "Tue Mar 14 00:00:00 2023", "Added on 14/03/2023", "Dodano: 14.03.2023"]
)
def test_dates_as_programs_print_them_and_after_a_label(cell):
    assert parsed({"price": PRICE, "date_added": cell})["date"][0] == pd.Timestamp("2023-03-14")


def test_a_date_that_is_named_and_cannot_be_read_is_reported(caplog):
    parsed({"price": PRICE, "sale_date": "week 11 of 2023"})
    assert "can't read 26 cells of the column 'sale_date'" in caplog.text


def test_of_two_headers_for_an_area_arithmetic_shows_which_is_the_price_of_a_metre():
    listings = parsed({"Preço": PRICE, "Área": AREA, "M2": PRICE / AREA})
    assert listings["area_m2"].tolist() == AREA.tolist()
    assert list(conventions_of(listings).dropped) == ["M2"]


def test_a_lot_s_number_is_not_its_area_nor_is_the_land_s_area_the_home_s():
    land = (PRICE / 100).round() + np.resize([0, 300, 700], ROWS)
    ads = {"price": PRICE, "Lot": np.resize([7, 52, 31], ROWS), "Land sq ft": land, "Gross sq ft": AREA * 100}
    columns = conventions_of(parsed(ads)).columns
    assert [columns[header] for header in ads] == ["price", "Lot", "lot_m2", "area_m2"]


def test_the_numbers_of_neighbouring_blocks_are_no_area():
    assert "area_m2" not in parsed({"price": PRICE, "Block": 510 + np.argsort(np.argsort(PRICE))})


def test_a_rent_for_a_square_metre_is_not_the_area():
    listings = parsed({"price": (PRICE / 100).round(), "Area": AREA, "€/m²": (PRICE / 100 / AREA).round(2)})
    assert listings["area_m2"].tolist() == AREA.tolist()


@pytest.mark.parametrize("state", ["NM", "MP"])
def test_a_state_is_no_unit_of_area(state):
    assert parsed({"price": PRICE, "size": 1000, "state": state})["area_m2"][0] == 92.9


def test_a_month_that_two_languages_dispute_is_not_guessed():
    assert parsed({"date": ["15. listopada 2023"]})["date"].isna().all()


def test_the_count_of_a_building_s_floors_is_not_the_floor():
    assert "floor" not in parsed({"price": PRICE, "楼层": "低层(共18层)"})
