"""An ad's cells from its page: the profile's selectors, then schema.org, then OpenGraph."""

import html
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from extruct.w3cmicrodata import MicrodataExtractor
from scrapy.http import TextResponse

from multimodal_avm.ingest.cells import URL, text_of
from multimodal_avm.ingest.headers import candidates

MAX_DEPTH = 20
MAX_PHOTOS = 100

_HOMES = {"Apartment", "House", "SingleFamilyResidence", "Residence", "Accommodation", "Suite", "ApartmentComplex"}
_ABOUT_THE_AD = _HOMES | {
    "RealEstateListing",
    "Product",
    "Offer",
    "AggregateOffer",
    "RentAction",
    "BuyAction",
    "SellAction",
}
# Only these lead to more about the same home; the rest lead to its seller, or to other homes.
_WRAPPERS = ("@graph", "mainEntity", "about")
_INWARDS = (*_WRAPPERS, "itemOffered", "object", "offers", "priceSpecification", "location", "address", "geo")
_PROPERTIES = {
    "listing_id": ("sku", "productID"),
    "date": ("datePosted", "datePublished"),
    "price": ("price",),
    "currency": ("priceCurrency",),
    "area_m2": ("floorSize", "size"),
    "lot_m2": ("lotSize",),
    "year_built": ("yearBuilt",),
    "bedrooms": ("numberOfBedrooms",),
    "bathrooms": ("numberOfBathroomsTotal", "numberOfFullBathrooms"),
    "rooms": ("numberOfRooms",),
    "floor": ("floorLevel",),
    "property_type": ("accommodationCategory",),
    "lat": ("latitude",),
    "lon": ("longitude",),
    "address": ("streetAddress",),
    "postcode": ("postalCode",),
    "district": ("addressLocality",),
}
_OPEN_GRAPH = {
    "url": ("og:url",),
    "title": ("og:title",),
    "description": ("og:description",),
    "price": ("product:price:amount", "og:price:amount"),
    "currency": ("product:price:currency", "og:price:currency"),
    "lat": ("place:location:latitude", "og:latitude"),
    "lon": ("place:location:longitude", "og:longitude"),
    "address": ("og:street-address",),
    "postcode": ("og:postal-code",),
    "district": ("og:locality",),
    "photos": ("og:image",),
}
_UNIT_CODES = {"MTK": "m2", "FTK": "sqft", "YDK": "sqyd", "ACR": "acres", "HAR": "ha", "MON": "month", "WEE": "week"}
_DEALS = {"RentAction": "rent", "LeaseOut": "rent", "BuyAction": "sale", "SellAction": "sale", "Sell": "sale"}
_JOINED_BY = {"photos": "|", "description": "\n"}  # Other columns take the first thing found.
_OF_A_HOME = {"price", "area_m2", "bedrooms", "rooms", "property_type"}

Node = dict[str, Any]


def read_page(page: TextResponse, fields: dict[str, str]) -> dict[str, str] | None:
    """None if the page shows no home."""
    if not page.text.strip() or page.selector.type == "json":
        return None
    cells = _open_graph(page) | _schema_org(page) | _selected(page, fields)
    if not cells.keys() & _OF_A_HOME:
        return None
    base = page.url if URL.match(page.url) else cells.get("url", "")
    # Only web addresses: a page must not name a file on this machine.
    photos = [url for path in cells.pop("photos", "").split("|") if path and URL.match(url := joined(base, path))]
    cells |= {"url": base if URL.match(base) else "", "photos": "|".join(list(dict.fromkeys(photos))[:MAX_PHOTOS])}
    return {name: cell for name, cell in cells.items() if cell}


def joined(base: str, link: str) -> str:
    try:
        return urljoin(base, link.strip())
    except ValueError:
        return ""


def _selected(page: TextResponse, fields: dict[str, str]) -> dict[str, str]:
    cells = {}
    for name, selector in fields.items():
        texts = [
            " ".join((found.root if isinstance(found.root, str) else found.attrib.get("src") or _words(found)).split())
            for found in page.css(selector)
        ]
        if texts := [text for text in texts if text]:
            cells[name] = _JOINED_BY[name].join(texts) if name in _JOINED_BY else texts[0]
    return cells


def _words(element: Any) -> str:
    # `m<sup>2</sup>` is one word, and two paragraphs are not.
    parts = element.xpath(".//text()[not(parent::script|parent::style)] | .//br | .//p | .//li | .//div")
    return "".join(part.root if isinstance(part.root, str) else " " for part in parts)


def _open_graph(page: TextResponse) -> dict[str, str]:
    cells = {}
    for name, properties in _OPEN_GRAPH.items():
        query = "//meta[@property=$name or @name=$name]/@content"
        if values := [value for key in properties for value in page.xpath(query, name=key).getall() if value.strip()]:
            cells[name] = "|".join(values) if name == "photos" else values[0]
    return cells


def _schema_org(page: TextResponse) -> dict[str, str]:
    nodes = list(_about_the_ad(_items(page), False, 0))
    whole = [node for node in nodes if _types(node) & _ABOUT_THE_AD]
    cells = {name: _first(nodes, keys) for name, keys in _PROPERTIES.items()}
    cells |= {"title": _first(whole, ("name",)), "url": _first(whole, ("url", "mainEntityOfPage"))}
    cells["description"] = max((_cell(node.get("description")) for node in whole), key=len, default="")
    cells["photos"] = "|".join(
        _image(image) for node in whole for key in ("image", "photo") for image in _all(node, key)
    )
    kinds = [kind for node in nodes for kind in sorted(_types(node) | _types(node, "businessFunction"))]
    cells["deal"] = next((_DEALS[kind] for kind in kinds if kind in _DEALS), "")
    cells["property_type"] = cells["property_type"] or next((kind for kind in kinds if kind in _HOMES), "")
    if cells["price"] and (per := _first([node for node in nodes if "price" in node], ("unitCode", "unitText"))):
        cells["price"] += f" / {_UNIT_CODES.get(per, per)}"
    for extra in (extra for node in nodes for extra in _all(node, "additionalProperty") if isinstance(extra, dict)):
        for name in candidates(_cell(extra.get("name"))):
            cells[name] = cells.get(name) or _cell(extra)
            break
    amenities = [_amenity(amenity) for node in nodes for amenity in _all(node, "amenityFeature")]
    cells["description"] = "\n".join(filter(None, (cells["description"], ", ".join(filter(None, amenities)))))
    return {name: cell for name, cell in cells.items() if cell}


def _items(page: TextResponse) -> list[Any]:
    items = []
    for script in page.css('script[type="application/ld+json"]::text').getall():
        try:
            items.append(json.loads(script, strict=False))
        except (ValueError, RecursionError):
            continue  # One broken block must not hide the others.
    return items + MicrodataExtractor().extract_items(page.selector.root, page.url)


def _about_the_ad(item: Any, inside: bool, depth: int) -> Iterator[Node]:
    if depth > MAX_DEPTH:
        return
    if isinstance(item, list):
        for part in item:
            yield from _about_the_ad(part, inside, depth + 1)
    elif isinstance(item, dict):
        if isinstance(item.get("properties"), dict):  # Microdata.
            item = item["properties"] | {"@type": item.get("type")}
        inside = inside or bool(_types(item) & _ABOUT_THE_AD)
        if inside:
            yield item
        for key in _INWARDS if inside else _WRAPPERS:
            yield from _about_the_ad(item.get(key), inside, depth + 1)


def _all(node: Node, key: str) -> list[Any]:
    value = node.get(key)
    return value if isinstance(value, list) else [] if value is None else [value]


def _types(node: Node, key: str = "@type") -> set[str]:
    return {kind.replace("#", "/").rpartition("/")[2] for kind in _all(node, key) if isinstance(kind, str)}


def _first(nodes: list[Node], keys: tuple[str, ...]) -> str:
    return next(filter(None, (_cell(value) for key in keys for node in nodes for value in _all(node, key))), "")


def _cell(value: Any) -> str:
    """A plain value, or a quantity with its unit."""
    unit = ""
    if isinstance(value, dict):
        quantity = value["properties"] if isinstance(value.get("properties"), dict) else value
        unit = _UNIT_CODES.get(str(quantity.get("unitCode")), quantity.get("unitText") or "")
        value = quantity.get("value")
    text = "" if isinstance(value, dict | list) else html.unescape(text_of(value) or "").strip()
    return f"{text} {unit}".strip() if text else ""


def _image(image: Any) -> str:
    return _first([image], ("contentUrl", "url")) if isinstance(image, dict) else _cell(image)


def _amenity(amenity: Any) -> str:
    if not isinstance(amenity, dict):
        return _cell(amenity)
    return "" if _cell(amenity.get("value")).lower() in ("false", "no", "0") else _cell(amenity.get("name"))
