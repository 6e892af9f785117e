import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.text.masking import mask_ad

QUOTES = [
    "Bright flat, 85 m2, built 1995, 3rd floor. Price: €{}. 2 bedrooms",
    "T3 {} € 3 chambres",
    "Maison de 1978 {} € FAI",
    "Prix {} FAI, 54 m² au 2e étage",
    "Τιμή {} ευρώ, 85τ.μ., 3ος όροφος",
    "Ενοίκιο: {}, κατασκευή 1978",
    "Vendo T2 por {}€ com 78 m2",
    "Precio de venta {} euros, 90 m²",
    "Сдаётся 2к квартира 54 кв.м, залог {}, этаж 5",
    "Аренда {} руб./мес, 54 м2",
    "Kaufpreis {} EUR, 72 qm, Baujahr 1964",
    "Cena {} zł, 48 mkw",
    "Fiyat {} TL, 120 m2",
    "3 BHK, Rs. {}/- only, 1200 sq ft",
    "售价{}元 120平米",
    "Asking ${} for 1,076 sq ft",
]


def masked(text):
    return mask_ad("", text).text


@pytest.mark.parametrize("quote", QUOTES)
@given(st.integers(1, 2_000_000_000), st.sampled_from(["", " ", ".", ",", "'", "\u202f"]), st.booleans())
def test_the_masked_text_does_not_depend_on_the_amount(quote, amount, separator, cents):
    spelled = f"{amount:,}".replace(",", separator) + (",50" if cents else "")
    assert masked(quote.format(spelled)) == masked(quote.format("250000"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Оплата 85 т.р. в месяц", "Оплата #. в месяц"),
        ("всего 85к плюс счётчики", "всего # плюс счётчики"),
        ("Зaлoг 50 000 pуб", "Зaлoг #"),
        ("yours for 120k or 1.2M", "yours for # or #"),
        ("soit 2 500 €/m²", "soit #/m²"),
        ("cédé deux cent douze mille euros", "cédé #"),
        ("μόνο εκατόν πενήντα χιλιάδες", "μόνο #"),
        ("für zweihunderttausend Euro", "für #"),
        ("only 85 lakh or ₹1.2 Cr", "only # or #"),
        ("总价350万 或 三百五十万", "总价# 或 #"),
        ("شقة ٢٥٠٠٠٠ درهم", "شقة #"),
        ("сдаю за 85000 м. Сокол", "сдаю за # м. Сокол"),
        ("myydään 189000", "myydään #"),
        ("flat at 1950 per month", "flat at # per month"),
        ("le loyer actuel est de 2000", "le loyer actuel est de #"),
        ("sold at 250 000 120 m²", "sold at # 120 m²"),
        ("<b>250</b>&nbsp;000&nbsp;&euro; net", "# net"),
    ],
)
def test_amounts_are_masked_however_they_are_written(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "85τ.μ.,3ος όροφος, κατασκευή 1978, οικόπεδο 1.450 τ.μ.",
        "For rent 2 bedroom flat of 1,076 sq ft built in 1995, 300 m from the sea",
        "Terrain de 1 200 m², rendement 6,25 %, gare à 10 mn, libre le 01.09.2025",
        "Аренда 2к квартиры, залог 1 месяц, дом 1966 года, площадь 120",
        "Piso de 120 m2 del año 1.984, financiación al 100%",
    ],
)
def test_areas_years_and_floors_survive(text):
    assert masked(text) == text
