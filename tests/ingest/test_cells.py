"""The parsers of numbers, prices, areas, floors, counts and dates."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date
from babel.numbers import format_compact_decimal, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.ingest.cells import sole
from multimodal_avm.ingest.dates import parse_date, read_dates
from multimodal_avm.ingest.measures import floor_of
from multimodal_avm.ingest.numbers import NumberCells, parse_number

NAN = np.nan
LOCALES = st.sampled_from(["en_US", "en_IN", "el", "fr", "es", "pt_PT", "pt_BR", "ru", "de_CH"])
DATES = st.dates(dt.date(1971, 1, 1), dt.date(2060, 1, 1))


def parsed(name, *cells, **settings):
    return parse_listings(pd.DataFrame({"id": range(len(cells)), name: cells}), Config(read=settings))


@given(st.lists(st.integers(-(10**12), 10**12), max_size=5), LOCALES)
def test_a_column_of_numbers_in_any_locale_reads_back(thousandths, locale):
    numbers = [number / 1000 for number in thousandths] + [0.5]
    figures = NumberCells.of(pd.Series([format_decimal(number, locale=locale) for number in numbers]))
    assert figures.read(sole(figures.proven)).tolist() == pytest.approx(numbers, abs=1e-6)


@given(st.from_regex(r"-?[0-9]{1,5}([.,][0-9]{1,4})?", fullmatch=True).filter(lambda cell: "0" not in cell[:2]))
def test_the_quick_path_agrees_with_the_careful_one(cell):
    figures, figure = NumberCells.of(pd.Series([cell])), parse_number(cell)
    assert (figures.numbers[0], "".join(figures.proven), "".join(figures.unsure)) == (figure[0], *figure[2:])


@given(st.text(max_size=30) | st.text("0123456789.,-/: e€²ος", max_size=20))
def test_any_text_is_read_or_left_empty(cell):
    figure = parse_number(cell)
    assert isinstance(floor_of(figure.number, figure.words), float)
    assert all(date is None or isinstance(date, dt.datetime) for date in parse_date(cell))


@given(
    st.integers(1, 170), st.sampled_from(["{}", "{}th", "{} ος", "{}ου ορόφου", "{}ème étage", "Planta {}ª", "{}/170"])
)
def test_a_numbered_floor_reads_back(floor, spelling):
    assert floor_of(*parse_number(spelling.format(floor))[:2]) == floor


@given(
    st.lists(DATES, max_size=5), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y-%m-%d", "%Y%m%d", "%d-%b-%Y"])
)
def test_a_column_of_dates_in_any_order_reads_back(dates, spelling):
    dates = [*dates, dt.date(2024, 1, 31)]
    found = read_dates(pd.Series([date.strftime(spelling) for date in dates]), None)
    assert found.values.astype("datetime64[D]").tolist() == dates


@given(DATES, LOCALES, st.sampled_from(["long", "full"]))
def test_a_date_in_words_reads_back(date, locale, width):
    assert parse_date(format_date(date, width, locale))[0].date() == date


CELLS = {
    "price": {
        **{"495.000,00 €": 495_000, "150.000": 150_000, "1 200": 1200, "€1.2M": 1.2e6, "£350k": 350_000},
        **{
            "AMV: €300,000": 300_000,
            "12,50,000": 1_250_000,
            "₹1.5 Cr": 1.5e7,
            "8,5 млн ₽": 8.5e6,
            "250.000,-": 250_000,
        },
        **{"€430 / μήνα€450": 430, "1.5E+06": 1.5e6, "200.000 € (2.500 €/m²)": 200_000, "9500000000": 9.5e9},
        **{"POA": NAN, "€200,000 - €250,000": NAN, "0": NAN, "-5": NAN, "15O000": NAN, "was €450 now €430": NAN},
    },
    "area_m2": {
        **{"85τ.μ.": 85, "85,5 m²": 85.5, "1,076 sq ft": 99.96, "1.200": 1200, "85.125": 85.125, "approx. 90": 90},
        **{"85 m2 (915 sqft)": 85, "５０": 50, "50 + 75 terrace": 50, "0": NAN, "80-90": NAN, "12O": NAN, "big": NAN},
    },
    "lot_m2": {"2 στρέμματα": 2000, "0.5 acres": 2023.43, "30坪": 99.17, "85 kvm": 85, "1,5 ha": 15_000},
    "floor": {
        **{"ΙΣ": 0, "ΗΜ": 0.5, "ΗΜ/ΥΠ": -0.5, "ΥΠ": -1, "Ημιυπόγειο": -0.5, "Β' όροφος": 2, "Ισόγειο, 1ος": 0},
        **{"Ground floor": 0, "1st": 1, "Third": 3, "Lower ground": -0.5, "B2": -2, "RDC": 0, "rez-de-chaussée": 0},
        **{"bj": 0, "en": 0.5, "st": -1, "Bajo exterior": 0, "R/C": 0, "2º andar": 2, "5 из 9": 5, "Penthouse": NAN},
        **{"Υπερυψωμένο": 0.5, "Υ": -1},
    },
    "bedrooms": {"3 Bed": 3, "1 υ/δ": 1, "T2": 2, "T2+1": 2, "5+": 5, "Studio": 0, "two": 2, "2-3": NAN, "81": NAN},
    "year_built": {"1978": 1978, "1.978": 1978, "c. 1930": 1930, "1990s": 1990, "0": NAN, "1980-1990": NAN},
}


@pytest.mark.parametrize(("name", "cell", "value"), [(n, c, v) for n, cells in CELLS.items() for c, v in cells.items()])
def test_a_cell(name, cell, value):
    assert parsed(name, cell)[name][0] == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        *[(cell, "2014-10-13") for cell in ("20141013T000000", "41925", 41925, "1413158400", "1413158400000")],
        *[("01.02.2024", "2024-02-01"), ("2018Q2", "2018-04-01"), ("201803", "2018-03-01"), ("03/2018", "2018-03-01")],
        *[("2024-03-01T12:00:00+02:00", "2024-03-01 10:00"), ("10/13/2014 1:05 PM", "2014-10-13 13:05")],
    ],
)
def test_a_date(cell, date):
    assert parsed("date", cell)["date"][0] == pd.Timestamp(date)


def test_a_placeholder_date_is_empty_and_a_wrong_one_is_doubted():
    listings = parsed("date", "1970-01-01", "0000-00-00", "9999-12-31", "2024-02-30", "soon")
    assert listings["date"].isna().all()
    assert (listings["_doubts"] != "").tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("name", "cell", "setting", "choice", "column", "value"),
    [
        ("date", "01/02/2024", "day_first", False, "date", pd.Timestamp("2024-01-02")),
        ("lot_m2", "12.500", "decimal", ",", "lot_m2", 12_500),
        ("size", "500", "area_unit", "sqft", "area_m2", 46.45),
    ],
)
def test_an_ambiguous_column_stops_and_names_its_setting(name, cell, setting, choice, column, value):
    with pytest.raises(InputError, match=f"'{name}', row 1: '{cell}'.*read.{setting}"):
        parsed(name, cell)
    assert parsed(name, cell, **{setting: choice})[column][0] == value


def test_rents_by_different_periods_become_monthly():
    listings = parsed("price", "£1,300 pcm", "£300 pw", "£15,600 per year", "£90 per night")
    assert listings["price"].tolist() == pytest.approx([1300, 1300, 1300, NAN], nan_ok=True)
    assert set(listings["deal"]) == {"rent"}
    assert set(listings["currency"]) == {"GBP"}


@pytest.mark.parametrize(
    "rents",
    [
        {"1250": 1250, "900": 900, "14400 /year": 1200},
        {"1250": 1250, "900": 900, "18k /year": 1500},
        {"1250": 1250, "900": 900, "300 pw": 1300},
        {"15000": 15_000, "11000": 11_000, "14400 /year": 14_400},
        {"280": 280, "350": 350, "300 pw": 300},
    ],
)
def test_bare_rents_beside_those_of_one_period_are_monthly_only_if_their_size_says_so(rents):
    assert parsed("price", *rents)["price"].tolist() == pytest.approx(list(rents.values()))


@pytest.mark.parametrize(
    ("header", "multiple"),
    [
        *[(header, 1e4) for header in ("售价（每户/万元）", "成交价万元", "매매가(만원)")],
        *[(header, 1e3) for header in ("Price (EUR, thousands)", "price_k", "Цена, тыс. руб.")],
        *[(header, 1e6) for header in ("価格百万円", "harga_juta", "Price (total, mln)")],
        *[(header, 1) for header in ("价格_北京", "price_bin", "Price (incl. fees)", "price_m", "Prijs (k.k.)")],
        ("price_in_lakhs", 1e5),
        ("Giá (tỷ)", 1e9),
    ],
)
def test_a_multiplier_anywhere_in_the_price_s_header(read, header, multiple):
    listings = read(f"id;{header}\na;62.5\nb;140", columns={header: "price"})
    assert listings["price"].tolist() == [62.5 * multiple, 140 * multiple]


@pytest.mark.parametrize("cell", ["1120305", "112/03/05", "112年3月5日", "25660305", "2566-03-05", "5 March 2566"])
def test_years_of_taiwan_and_of_the_buddhist_era(cell):
    assert parsed("date", cell)["date"].dt.strftime("%F").tolist() == ["2023-03-05"]


def test_prices_counted_in_millions_keep_their_decimals():
    assert parsed("price", "1.250", "0.95", "2.1")["price"].tolist() == [1.25, 0.95, 2.1]
    assert parsed("price", "150.000", "99500.50")["price"].tolist() == [150_000, 99_500.5]


@pytest.mark.parametrize(
    "prices",
    [
        {"€ 325.000 k.k.": 325_000, "€ 1.100.000 v.o.n.": 1_100_000},
        {"$1.3 mil": 1_300_000, "$790,000": 790_000},
        {"R$ 640 mil": 640_000},
        {"7,2 mil. Kč": 7_200_000, "5 100 000 Kč": 5_100_000},
        {"Rp 720 Juta": 7.2e8, "Rp 1,2 Miliar": 1.2e9, "Rp 2 M": 2e9},
        {"4,280万円": 4.28e7, "1億2,500万円": 1.25e8, "3500万~4000万": NAN},
        {"3 tỷ 200 triệu": 3.2e9, "2,5 tỷ": 2.5e9},
        {"7 500 kr": 7500},
        {"850 €": 850, "1200 warm": 1200},
        {"2600 zł/mies.": 2600, "600 zł/tydzień": 2600},
    ],
)
def test_words_beside_a_column_s_prices(prices):
    assert parsed("price", *prices)["price"].tolist() == pytest.approx(list(prices.values()), nan_ok=True)


@settings(max_examples=60)
@given(st.integers(10, 999), st.integers(4, 7), st.sampled_from(["pl", "cs", "tr", "vi", "id", "ko", "ja", "hi", "uk"]))
def test_a_compact_amount_in_any_language_reads_back(digits, power, locale):
    amount = digits * 10**power
    cell = format_compact_decimal(amount, format_type="long", locale=locale, fraction_digits=2)
    assert parsed("price", cell, str(amount))["price"][0] == pytest.approx(amount)


@pytest.mark.parametrize(("cells", "word"), [(["1.4 Arab", "90 Lakh"], "arab"), (["$1.4 mil"], "mil")])
def test_a_word_that_nothing_settles_empties_its_prices_and_is_named(cells, word, caplog):
    assert np.isnan(parsed("price", *cells)["price"][0])
    assert f"nothing shows what '{word}' multiplies" in caplog.text
    assert parsed("price", *cells, multiples={word.title(): 1e9})["price"][0] == 1.4e9


def test_a_word_that_changes_no_price_is_reported(caplog):
    assert parsed("price", "€ 325.000 k.k.")["price"][0] == 325_000
    assert "to change nothing: 'k.k'" in caplog.text


@given(st.lists(st.text("0123456789.,/ kmil万億tỷ€~", max_size=14), min_size=1, max_size=3))
def test_any_price_is_positive_or_empty(cells):
    prices = parsed("price", *cells)["price"].dropna()
    assert (np.isfinite(prices) & (prices > 0)).all()


@given(DATES, st.sampled_from(["tr", "sv", "nl", "ro", "id", "ja", "zh"]))
def test_a_date_in_a_language_that_has_no_folder_reads_back(date, locale):
    assert parse_date(format_date(date, "long", locale))[0].date() == date
