import json

from scrapy.http import HtmlResponse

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
