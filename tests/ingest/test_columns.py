"""What each column is taken for: by its name, or else by its parts, meaning, cells and arithmetic."""

import logging
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multimodal_avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.ingest import choose_market, conventions_of, meanings, parse_listings
from multimodal_avm.ingest.check import check_file
from multimodal_avm.model.leakage import find_leaks

RANDOM, ROWS = np.random.default_rng(3), 80
AREA = RANDOM.lognormal(4.4, 0.35, ROWS).round()
PRICE = (AREA * 2600 * RANDOM.lognormal(0, 0.2, ROWS)).round(-3)
DAYS = pd.date_range("2023-01-03", periods=ROWS, freq="5D")
CELLS = {
    "price": PRICE,
    "area_m2": AREA,
    "unit price": (PRICE / AREA).round(),
    "date": DAYS.strftime("%Y-%m-%d"),
    "year_built": RANDOM.integers(1920, 2020, ROWS),
    "fee": RANDOM.integers(5, 60, ROWS) * 10,
}


def roles(ads, **read):
    return conventions_of(parse_listings(pd.DataFrame(ads), Config(read=read))).columns


@pytest.fixture
def no_encoder(monkeypatch):
    """As when it can't be downloaded. The list holds each attempt."""
    attempts = []

    def fail():
        attempts.append(1)
        raise MavmError("offline")

    monkeypatch.setattr(meanings, "_phrase_vectors", fail)
    return attempts


@pytest.mark.parametrize(
    "headers",
    [
        ("Fiyat", "Brüt Metrekare", "İlan Tarihi", "Yapım Yılı", "Aidat"),
        ("Vraagprijs", "Woonoppervlakte", "Aangeboden sinds", "Bouwjaar", "Servicekosten"),
        ("価格", "専有面積", "掲載日", "建築年", "管理費"),
        ("מחיר", "שטח", "תאריך", "שנת בנייה", "ארנונה"),
        ("Cena", "Powierzchnia", "Data dodania", "Rok budowy", "Czynsz"),
    ],
)
def test_headers_in_languages_that_have_no_word_list(headers):
    kinds = ("price", "area_m2", "date", "year_built", "fee")
    found = roles({header: CELLS[kind] for header, kind in zip(headers, kinds, strict=True)})
    assert [found[header] for header in headers] == [*kinds[:-1], headers[-1]]


@pytest.mark.parametrize(
    ("header", "role"),
    [
        *[(header, "price") for header in ("resale_price", "price_in_rupees", "Price_Numeric", "Tίμημα Δικαιώματος")],
        *[(header, "date") for header in ("list_date", "deed_date", "last_sold_date", "month", "res_date")],
        ("total_m2", "area_m2"),
    ],
)
def test_a_header_s_parts_need_no_encoder(header, role, no_encoder):
    ads = {name: CELLS[name] for name in ("price", "area_m2", "date") if name != role} | {header: CELLS[role]}
    assert roles(ads)[header] == role
    assert not no_encoder


@pytest.mark.parametrize("gap", [",", ".", " ", "\xa0", "\u202f", "'"])
def test_a_guess_does_not_turn_on_how_thousands_are_written(gap):
    cells = [f"{10 * price:,.0f}".replace(",", gap) for price in PRICE]
    assert parse_listings(pd.DataFrame({"v1": cells, "area": AREA}))["price"].tolist() == list(10 * PRICE)


def test_known_headers_need_no_encoder_and_other_columns_stay_features(no_encoder):
    others = {"hoa": CELLS["fee"], "flat_type": "a", "previous_date": CELLS["date"], "is_new": 0}
    assert roles({"price": PRICE, "area_m2": AREA} | others) == {name: name for name in ("price", "area_m2", *others)}
    assert not no_encoder


def test_a_part_of_a_home_is_not_its_area_nor_its_price():
    ads = {"parking_price": CELLS["fee"] * 100, "balcony_m2": (AREA / 5).round(), "available_from": CELLS["date"]}
    assert list(roles(ads).values()) == list(ads)


@settings(max_examples=20)
@given(st.permutations(["price", "area_m2", "unit price", "fee"]), st.sampled_from([1, 1e-3, 1e-4]))
def test_a_product_gives_the_price_and_the_area_under_any_headers(kinds, scale):
    ads = pd.DataFrame({f"v{at}": CELLS[kind] * (scale if kind == "price" else 1) for at, kind in enumerate(kinds)})
    listings = parse_listings(ads)
    assert listings["price"].tolist() == pytest.approx(PRICE * scale)
    assert listings["area_m2"].tolist() == AREA.tolist()
    assert list(conventions_of(listings).dropped) == [f"v{kinds.index('unit price')}"]


def test_a_product_overrules_the_header_but_not_the_config():
    ads = {"price": CELLS["unit price"], "area": AREA, "total": PRICE}
    assert roles(ads) == {"area": "area_m2", "total": "price"}
    assert roles(ads, columns={"price": "price"})["price"] == "price"
    rate = RANDOM.uniform(0.01, 0.03, ROWS)
    assert roles({"price": PRICE, "area": AREA, "rate": rate, "levy": PRICE * rate})["price"] == "price"


def test_a_price_per_area_is_no_area_and_shows_the_area_s_unit(read):
    assert read("price,area,per_m2\n210000,70,3000\n385000,110,3500")["area_m2"].tolist() == [70, 110]
    listings = read("Price,Area,Per_Sqft\n5600000,800,7000\n7800000,1200,6500")
    assert listings["area_m2"].tolist() == [74.32, 111.48]
    assert list(conventions_of(listings).dropped) == ["Per_Sqft"]


def test_a_role_in_doubt_stops_training_with_its_candidates_and_the_line_that_settles_it():
    ads = pd.DataFrame({"area": AREA, "price_a": PRICE, "price_b": PRICE + 9000})
    with pytest.raises(InputError, match=rf"(?=.*'price_a' \('{PRICE[0]:.0f}', )(?=.*'price_b' \().*_.\" = \"price\""):
        choose_market(parse_listings(ads), Config())
    assert roles(ads, columns={"price_b": "price"})["price_b"] == "price"


@pytest.mark.parametrize("order", [1, -1])
def test_an_emptier_copy_of_the_price_is_no_rival(order):
    copy = [f"{price:.0f}" if row % 4 else "-" for row, price in enumerate(PRICE)]
    assert roles(dict([("price_a", PRICE), ("area", AREA), ("price_b", copy)][::order]))["price_a"] == "price"


@pytest.mark.parametrize(("days", "asks"), [(20, False), (2000, True)])
def test_two_dates_stop_training_only_if_they_lie_far_apart(days, asks):
    later = DAYS + pd.to_timedelta(np.random.default_rng(0).integers(0, 2 * days, ROWS), "D")
    ads = {"price": PRICE, "area": AREA, "date_a": DAYS.strftime("%d/%m/%Y"), "date_b": later.strftime("%d/%m/%Y")}
    listings = parse_listings(pd.DataFrame(ads))
    assert ("date" in conventions_of(listings).questions) == asks
    assert ("date" in listings) != asks


def test_a_register_with_two_rows_of_headers_and_years_of_its_own(read):
    rows = [f"{day.year - 1911}{day:%m%d},{AREA[n]},{PRICE[n]:.0f}" for n, day in enumerate(DAYS)]
    listings = read(
        "\n".join(["交易年月日,建物面積,總價", "day of the deal,area of the whole building,price in all", *rows])
    )
    assert listings["date"].tolist() == DAYS.tolist()
    assert listings["price"].tolist() == PRICE.tolist()
    assert conventions_of(listings).basis == "sales"


def test_an_ad_all_in_words_is_no_second_header(read):
    assert len(read("price,floor,bedrooms\nprice on request,ground floor,one bedroom\n90000,2,3")) == 2


@pytest.mark.parametrize("cell", ["1402/05/1{}", "23051{}", "R5.5.1{}"])
def test_dates_of_a_calendar_that_we_lack_are_reported(read, caplog, cell):
    listings = read("price,area,deed_date\n" + "\n".join(f"90000,70,{cell.format(n)}" for n in range(4)))
    assert listings["date"].isna().all()
    assert "can't read 4 cells of the column 'deed_date'" in caplog.text


@pytest.mark.parametrize("months", [[1, 2], [0, 1, 2, 3]])
def test_a_deposit_of_some_months_rent_is_left_out_of_training_and_a_round_fee_is_not(months):
    random = np.random.default_rng(1)
    area = random.lognormal(4.3, 0.35, 400).round()
    rent = (area * random.lognormal(0, 0.2, 400) / 4).round() * 50
    ads = {"price": rent, "area": area, "bond": rent * random.choice(months, 400), "dues": (area / 10).round() * 10}
    assert set(find_leaks(parse_listings(pd.DataFrame(ads)), ())) == {"bond"}


def test_without_the_encoder_cells_still_decide_or_training_asks(no_encoder, caplog):
    assert roles({"Ár": PRICE, "Alapterület": AREA}) == {"Ár": "price", "Alapterület": "area_m2"}
    assert "encoder can't be had" in caplog.text
    with pytest.raises(InputError, match="no price column is known; it could be 'Bérleti díj'"):
        choose_market(parse_listings(pd.DataFrame({"Bérleti díj": PRICE / 230, "area": AREA})), Config())


def test_nothing_is_guessed_if_the_config_says_so_or_y_gives_the_prices():
    ads = pd.DataFrame({"area_m2": AREA, "house_price_band": (PRICE * RANDOM.lognormal(0, 0.6, ROWS)).round(-4)})
    assert roles(ads)["house_price_band"] == "price"
    assert roles(ads, guess=False)["house_price_band"] == "house_price_band"
    assert "price" not in AVM().fit(ads, PRICE).pipeline.conventions.columns.values()


def test_an_estimated_rent_beside_a_price_is_not_learned():
    assert roles({"rent_price": PRICE / 240, "buy_price": PRICE, "area": AREA})["buy_price"] == "price"


@pytest.mark.parametrize("status", ["FOR_SALE", "FOR_RENT", None])
def test_a_home_on_offer_has_its_list_price_and_not_that_of_an_old_sale(status):
    ads = {"list_price": [9100, 8200], "list_date": "2025-04-02", "sold_price": [70, None]}
    ads |= {"sold_date": ["2011-05-06", None]} | ({"status": status} if status else {})
    listings = parse_listings(pd.DataFrame(ads))
    assert listings["price"].tolist() == [9100, 8200]
    assert set(listings["date"]) == {pd.Timestamp("2025-04-02")}
    assert "an earlier price" in conventions_of(listings).dropped["sold_price"]


def test_a_sold_home_has_its_sale_s_price_and_date():
    ads = {"list_price": [91], "list_date": "2025-04-02", "sold_price": [88], "sold_date": "2025-05-06"}
    assert roles(ads | {"days_on_mls": 34, "daysOnZillow": 3}) == {"sold_price": "price", "sold_date": "date"} | {
        "list_date": "list_date"
    }


def test_a_status_is_no_other_deal(read):
    for cells in (["FOR_SALE", "PENDING", "CONTINGENT"], ["Resale", "New_Property"]):
        listings = read("id,status\n" + "\n".join(f"a,{cell}" for cell in cells))
        assert set(listings["deal"]) == {"sale"}
        assert set(listings["_doubts"]) == {""}


def test_a_size_in_bedrooms(read):
    listings = read("size,total_sqft,price\n1 BHK,600,2500000\n3 BHK,1400,6100000")
    assert listings[["bedrooms", "area_m2"]].to_numpy().tolist() == [[1, 55.74], [3, 130.06]]


def test_a_unit_in_its_own_column_is_applied_in_training_and_in_scoring(read):
    headers = "price,area,lot,lot_unit,area_unit\n"
    listings = read(headers + "5000,1000,0.5,acres,sqft\n6000,130,4000,sqft,sqm")
    assert listings[["area_m2", "lot_m2"]].to_numpy().tolist() == [[92.9, 2023.43], [130, 371.61]]
    assert read(headers + ",900,1,ha,sqft", known=conventions_of(listings))["area_m2"][0] == 83.61


@pytest.mark.parametrize("header", ["price_freq", "rent_period"])
def test_a_period_in_its_own_column_is_applied(read, header):
    listings = read(f"price,area,{header}\n300,50,week\n1500,60,month")
    assert listings["price"].tolist() == pytest.approx([1300, 1500])
    assert set(listings["deal"]) == {"rent"}


def test_a_fee_s_period_is_not_the_price_s(read):
    listings = read("price,hoa,frequency\n300000,50,monthly\n400000,900,annually")
    assert listings["price"].tolist() == [300_000, 400_000]
    assert "deal" not in listings


def test_categories_that_begin_with_a_digit_stay_text():
    ads = pd.DataFrame({"kind": ["2Fam"] * 9 + ["Twnhs"], "model": ["3 ROOM", "4 ROOM"] * 4 + ["5 ROOM", "MULTI"]})
    listings = parse_listings(ads)
    assert listings[["kind", "model"]].to_numpy().tolist() == ads.to_numpy().tolist()


def test_money_in_another_column_has_no_third_decimal(read):
    assert read("price,bathrooms,dues\n9000,1.0,1.750 TL\n8000,2.0,300 TL")["dues"].tolist() == [1750, 300]


def test_one_column_of_scientific_numbers_does_not_turn_the_others_thousands_into_decimals(read):
    assert read("price;bathrooms;storeys;attic\n1.05E+06;1,5;2,5;1.180\n9000;2;1;860")["attic"][0] == 1180


@pytest.mark.parametrize(("trained", "scored"), [("01720", "1720"), ("1720", "01720"), ("01720", "01720")])
def test_a_postcode_matches_with_or_without_its_zero(read, trained, scored):
    listings = read(f"price,postcode\n5,{trained}\n6,10001")
    assert listings["postcode"].tolist() == [trained, "10001"]
    assert read(f"id,postcode\na,{scored}", known=conventions_of(listings))["postcode"][0] == trained


def test_ids_and_years_as_spreadsheets_write_them(read):
    listings = read('id,Year Built\n123.0,"1,955"\n007,"2,001"')
    assert listings[["listing_id", "year_built"]].to_numpy().tolist() == [["123", 1955], ["007", 2001]]


def test_a_column_full_of_faults_is_reported_once_and_sends_no_ad_to_review(read, caplog):
    rows = "".join(f"a{n};{floor};-23.55{n}.204;-46.63{n}.118\n" for n, floor in enumerate(["2", "high", "low"] * 2))
    listings = read("id;floor;lat;lon\n" + rows)
    assert set(listings["_rejected"]) == set(listings["_doubts"]) == {""}
    assert listings["lat"].isna().all()
    assert "can't read 4 cells of the column 'floor', such as 'high'" in caplog.text
    assert read("id,floor\nb,high", known=conventions_of(listings))["_doubts"][0] == ""


@pytest.mark.parametrize("first", ['kc1,"$410,000",95', "kc1,410000,95", "eur1,410000,95"])
def test_a_first_ad_is_not_taken_for_a_row_of_units(read, first):
    assert len(read(f"id,price,area_m2\n{first}\nkc2,410000,95\nkc3,500000,99")) == 3


def test_an_ad_is_not_taken_for_the_header_of_a_foreign_file(read):
    assert len(read("v1,v2,v3,v4,v5\nGarage,Piso,Rent,80,3\nNone,Casa,Rent,70,2")) == 2


def test_a_file_without_a_header_keeps_its_first_ad(read, tmp_path):
    rows = [f"k{n},{PRICE[n]:.0f},{CELLS['date'][n]} 00:00,{n + 20} Elm Road" for n in range(ROWS)]
    listings = read("\n".join(rows))
    assert listings["price"].tolist() == PRICE.tolist()
    assert listings["date"].tolist() == DAYS.tolist()
    assert "area_m2" not in listings
    pd.DataFrame([row.split(",") for row in rows]).to_excel(tmp_path / "book.xlsx", header=False, index=False)
    with pytest.raises(InputError, match="first row is an ad"):
        read((tmp_path / "book.xlsx").read_bytes(), "ads.xlsx")


@pytest.mark.parametrize("rest", ["https://ads.example/{0},two rooms", "Flat for rent,2024-03-1{0},5{0}.5"])
def test_a_first_ad_of_text_and_small_sums_is_no_header(read, rest):
    listings = read("\n".join(f"{9 + n}50 €,{rest.format(n)}" for n in range(5)), columns={"column 1": "price"})
    assert listings["price"].tolist() == [950, 1050, 1150, 1250, 1350]


@pytest.mark.parametrize("headers", ["0,1,2", "Hinta,2010,2020", "Hinta,2024-01-31,2024-02-29"])
def test_numbered_or_dated_headers_are_no_ad(read, headers):
    assert len(read(f"{headers}\n90000,4,5\n80000,6,7", guess=False)) == 2


def test_one_coordinate_is_not_guessed_without_the_other():
    ads = {"price": PRICE, "area_m2": AREA, "long_yield": RANDOM.uniform(0, 0.1, ROWS)}
    assert "lon" not in roles(ads).values()
    assert {"lat", "lon"} <= set(roles(ads | {"geo_lat": ads["long_yield"] + 40}).values())


def test_rows_that_are_passed_over_are_counted_and_named(read, caplog):
    with caplog.at_level(logging.INFO):
        assert len(read("Ads of May\nid,price,area\n,-,-\na,5,60\nid,price,area\nb,6,70\nTotal,11,")) == 2
    assert "passed over 1 lines above the header" in caplog.text
    assert "passed over 3 rows that are empty, or hold units, headers or totals: 1, 3, 5" in caplog.text


def test_the_starter_config_reads_the_file_as_it_was_guessed(tmp_path):
    ads = {"YrSold": DAYS.year, "MoSold": DAYS.month, "res_price": PRICE, "res_sqr": AREA, "per": CELLS["unit price"]}
    pd.DataFrame(ads).to_csv(path := tmp_path / "ads.csv", index=False)
    first = check_file(path, Config(read={"multiples": {"arab": 1e9}}))
    again = check_file(path, Config(**tomllib.loads(first.starter_config)))
    assert first.listings["date"].tolist() == DAYS.to_period("M").to_timestamp().tolist()
    pd.testing.assert_frame_equal(again.listings, first.listings)


def test_a_portal_s_own_file(shared_data):
    checked = check_file(shared_data / "as-found" / "thessaloniki-ads.csv", Config())
    found = conventions_of(checked.listings)
    headers = ("res_price", "res_sqr", "res_date", "levels", "status")
    assert [found.columns[header] for header in headers] == ["price", "area_m2", "date", "floor", "condition"]
    assert "res_price_sqr" in found.dropped
