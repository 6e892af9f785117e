import json

import pandas as pd
import pytest
from scrapy.http import HtmlResponse

from multimodal_avm.ingest import parse_listings
from multimodal_avm.ingest.web.markup import read_page


def cells(body, url="https://homes.example/ad/1", **fields):
    return read_page(HtmlResponse(url, body=body, encoding="utf-8"), fields)


def linked(item):
    return f'<script type="application/ld+json">{json.dumps(item)}</script>'


def test_microdata():
    found = cells(
        '<div itemscope itemtype="https://schema.org/House"><i itemprop="numberOfRooms">4</i>'
        '<p itemprop="floorSize" itemscope itemtype="https://schema.org/QuantitativeValue">'
        '<i itemprop="value">900</i><meta itemprop="unitCode" content="FTK"></p></div>'
    )
    assert (found["rooms"], found["area_m2"], found["property_type"]) == ("4", "900 sqft", "House")


def test_selectors_win_over_schema_org_which_wins_over_open_graph():
    graph = '<meta property="og:title" content="Loft"><meta property="product:price:amount" content="1">'
    offer = linked({"@type": "Offer", "price": 2})
    assert cells(graph)["price"] == "1"
    assert cells(graph + offer)["price"] == "2"
    found = cells(f"{graph}{offer}<b>3 €</b>", price="b")
    assert (found["price"], found["title"]) == ("3 €", "Loft")


def test_the_seller_and_other_homes_are_not_the_home():
    agent = {"@type": "RealEstateAgent", "name": "An Agent", "address": {"postalCode": "11111"}}
    similar = {"@type": "ItemList", "itemListElement": [{"@type": "Apartment", "numberOfRooms": 9}]}
    found = cells(linked([agent, similar, {"@type": "Offer", "price": 5, "seller": agent}]))
    assert found.keys() == {"price", "url"}
    assert cells(linked(similar)) is None


def test_a_broken_block_hides_no_other():
    assert (
        cells('<script type="application/ld+json">{,</script>' + linked({"@type": "Offer", "price": 5}))["price"] == "5"
    )


def test_photos_are_only_ever_web_addresses():
    page = linked({"@type": "House", "image": ["/a.jpg", "file:///b.jpg", {"contentUrl": "https://cdn.example/c.jpg"}]})
    assert cells(page)["photos"] == "https://homes.example/a.jpg|https://cdn.example/c.jpg"
    assert cells(page, url="about:blank")["photos"] == "https://cdn.example/c.jpg"


OWN = {"@type": "Apartment", "name": "Loft by the park", "floorSize": 70}
SIMILAR = {"@type": "Apartment", "name": "Flat", "sku": "s2", "image": "/2.jpg", "offers": {"price": 99}}
HEADING = "<h1>Loft by the park</h1>"


@pytest.mark.parametrize(
    "page",
    [
        linked([OWN, SIMILAR]),
        linked([OWN, SIMILAR | {"@type": "Product"}]),
        linked([SIMILAR, OWN]) + HEADING,
        linked([SIMILAR, OWN | {"url": "/ad/1/"}]),
        linked([SIMILAR | {"url": "/ad/2"}, OWN]) + "<title>Flat for sale</title>",
        linked([SIMILAR | {"url": "/ad/1?id=2", "name": OWN["name"]}, OWN]) + HEADING,
        linked([SIMILAR, OWN | {"url": "/%CF%83/1"}]) + '<link rel="canonical" href="https://www.homes.example/σ/1">',
        linked([SIMILAR, {"@type": "WebPage", "mainEntity": OWN}]),
        linked([OWN, {"@type": "Offer", "price": 98}, {"@type": "Offer", "price": 99}]),
        linked([OWN, {"@type": "Offer", "@id": "#o", "price": 99}, SIMILAR | {"offers": {"@id": "#o"}}]),
        linked(OWN) + '<p itemscope itemtype="https://schema.org/Offer"><a itemprop="url" href="/ad/2"></a>'
        '<b itemprop="price">99</b></p>',
    ],
    ids=lambda _: "",
)
def test_a_similar_home_lends_nothing(page):
    assert cells(page) == cells(linked(OWN))


def test_a_page_that_marks_up_only_other_homes_keeps_its_own_cells():
    others = linked([SIMILAR | {"url": "/ad/2"}, SIMILAR | {"url": "/ad/3", "sku": "s3"}])
    assert cells(others) is None
    assert cells(others + "<b>5 €</b>", price="b").keys() == {"price", "url"}


@pytest.mark.parametrize("url", ["https://homes.example/ad/1", "https://homes.example/1?from=mail", "about:blank"])
@pytest.mark.parametrize("link", [{}, {"url": "https://homes.example/1"}])
def test_items_about_one_home_are_read_together(url, link):
    product = {"@type": "Product", "offers": {"@type": "Offer", "price": 5} | link}
    found = cells(linked([{"@type": "RealEstateListing", "datePosted": "2025-01-02"}, OWN | link, product]), url)
    assert (found["date"], found["area_m2"], found["price"]) == ("2025-01-02", "70", "5")


def test_references_are_followed_wherever_they_are_defined_and_may_run_in_a_circle():
    graph = [
        {"@type": "Offer", "@id": "#offer", "price": 5, "itemOffered": {"@id": "https://homes.example/ad/1#home"}},
        {"@type": "House", "@id": "#home", "offers": {"@id": "#offer"}, "address": {"@id": "#at"}}
        | {"image": [{"@id": "#photo"}, {"@id": "#nowhere"}], "floorSize": {"@type": "Thing", "@id": "#size"}},
        {"@id": "#size", "value": [{"@id": "#size"}, 80], "unitCode": "MTK"},
        {"@id": "#agent", "@type": "PostalAddress", "postalCode": "11111"},
    ]
    rest = [{"@id": "#at", "postalCode": "54622"}, {"@id": "#photo", "contentUrl": "/1.jpg"}]
    found = cells(linked({"@graph": graph}) + linked(rest))
    wanted = ["5", "80 m2", "54622", "https://homes.example/1.jpg"]
    assert [found[name] for name in ("price", "area_m2", "postcode", "photos")] == wanted


def test_items_that_share_a_vast_part_are_refused():
    home = {"@type": "House", "@id": "#home", "image": ["/1.jpg"] * 1000}
    with pytest.raises(OverflowError, match="too large"):
        cells(linked([home, *[{"@type": "Offer", "itemOffered": {"@id": "#home"}}] * 100]))


def per(unit, count=1):
    return {"referenceQuantity": {"value": count, "unitCode": unit}}


@pytest.mark.parametrize(
    ("offer", "price", "deal"),
    [
        ({"priceSpecification": {"price": 12_000, "unitCode": "ANN"}}, 1000, "rent"),
        ({"priceSpecification": {"price": 12_000} | per("ANN")}, 1000, "rent"),
        ({"price": "12000.00", "priceSpecification": {"price": 12_000} | per("MON", 12)}, 1000, "rent"),
        ({"price": 1000, "priceSpecification": {"unitText": "MONTH"}}, 1000, "rent"),
        ({"priceSpecification": {"price": 10, "unitCode": "MON"} | per("MTK")}, 700, "rent"),
        ({"priceSpecification": {"price": 2000} | per("MTK")}, 140_000, ""),
        ({"priceSpecification": {"price": 100_000} | per("MTK", 70)}, 100_000, ""),
        ({"priceSpecification": {"price": 100_000} | per("C62")}, 100_000, ""),
        ({"priceSpecification": [{"price": 1429} | per("MTK"), {"price": 100_000}]}, 100_000, ""),
        ({"price": 100_000, "priceSpecification": {"price": 1429, "unitCode": "MTK"}}, 100_000, ""),
        ({"priceSpecification": [{"price": 900, "priceType": "ListPrice"}, {"price": 800}]}, 800, ""),
        ({"priceSpecification": {"price": 900, "priceType": "https://schema.org/ListPrice"}}, 900, ""),
        ({"priceSpecification": [{"price": 900, "priceType": "schema:StrikethroughPrice"}, {"price": 800}]}, 800, ""),
        ({"priceSpecification": {"price": 900, "priceType": {"@id": "https://schema.org/StrikethroughPrice"}}}, 0, ""),
        ({"priceSpecification": [{"price": 90, "priceComponentType": "Downpayment"}, {"price": 800}]}, 800, ""),
    ],
)
def test_the_price_is_today_s_and_for_the_whole_home(offer, price, deal):
    found = cells(linked({"@type": "House", "floorSize": {"value": 70, "unitCode": "MTK"}, "offers": offer}))
    listing = parse_listings(pd.DataFrame([found, {"price": "500 / month"}])).fillna({"price": 0, "deal": ""}).loc[0]
    assert (listing["price"], listing["deal"] == "rent") == (price, deal == "rent")


@pytest.mark.parametrize(
    "struck", ["<del {}>9</del>", "<s><i {}>9</i></s>", '<i style="text-decoration:line-through" {}>9</i>']
)
def test_a_price_that_the_page_strikes_through_is_not_the_price(struck):
    old = struck.format('itemprop="price" class="old"')
    page = f'<p itemscope itemtype="https://schema.org/Offer">{old} <b itemprop="price">8</b></p>'
    assert cells(page)["price"] == cells(page, price="p")["price"] == cells(page, price="[itemprop]")["price"] == "8"
    assert cells(page, previous_price=".old")["previous_price"] == "9"


def test_an_address_as_text():
    assert cells(linked(OWN | {"address": "Ερμού 10, Αθήνα"}))["address"] == "Ερμού 10, Αθήνα"


@pytest.mark.parametrize(
    "wrapped",
    [
        "<![CDATA[%s]]>",
        "\n//<![CDATA[\n%s\n//]]>",
        "/* <![CDATA[ */ %s /* ]]> */",
        "<!--//--><![CDATA[//><!--\n%s;//-->",
    ],
)
@pytest.mark.parametrize("item", [OWN, [OWN]])
def test_json_in_cdata(wrapped, item):
    assert cells(f'<script type="application/ld+json">{wrapped % json.dumps(item)}</script>') == cells(linked(OWN))
