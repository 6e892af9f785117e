"""An ad's cells from its page: the profile's selectors, then schema.org, then OpenGraph."""

import html
import re
from collections import Counter
from typing import Any
from urllib.parse import unquote, urlsplit

from scrapy.http import TextResponse

from multimodal_avm.ingest.cells import URL, text_of
from multimodal_avm.ingest.headers import candidates
from multimodal_avm.ingest.web.items import ABOUT_THE_AD, DEALS, HOMES, Node, items_of, joined, types_of, values_of

MAX_PHOTOS = 100

_PROPERTIES = {
    "listing_id": ("sku", "productID"),
    "date": ("datePosted", "datePublished"),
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
    "address": ("streetAddress", "address"),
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
_AREAS = {"MTK": "m2", "FTK": "sqft", "YDK": "sqyd", "ACR": "acres", "HAR": "ha"}
_UNIT_CODES = _AREAS | {"ANN": "year", "MON": "month", "WEE": "week", "DAY": "day", "C62": ""}
_NOT_THE_PRICE = {"StrikethroughPrice", "Downpayment", "Installment", "ActivationFee", "CleaningFee"}
_STRUCK = "del, s, strike, .line-through, [style*=line-through]"
_JOINED_BY = {"photos": "|", "description": "\n"}  # Other columns take the first thing found.
_OF_A_HOME = {"price", "area_m2", "bedrooms", "rooms", "property_type"}
_TELL_HOMES_APART = ("listing_id", "price", "area_m2", "address")

_HERE = "."


def read_page(page: TextResponse, fields: dict[str, str]) -> dict[str, str] | None:
    """None if the page shows no home."""
    if not page.text.strip() or page.selector.type == "json":
        return None
    selected = _selected(page, {name: selector for name, selector in fields.items() if name != "price"})
    # A struck-through price is the one before a cut. Its element stays, as a selector may go by it.
    for struck in (found.root for found in page.css(_STRUCK)):
        struck[:], struck.text = [], None
        struck.attrib.pop("itemprop", None)
    selected |= _selected(page, {name: selector for name, selector in fields.items() if name == "price"})
    cells = _open_graph(page) | _schema_org(_main_item(page)) | selected
    if not cells.keys() & _OF_A_HOME:
        return None
    base = page.url if URL.match(page.url) else cells.get("url", "")
    # Only web addresses: a page must not name a file on this machine.
    photos = [url for path in cells.pop("photos", "").split("|") if path and URL.match(url := joined(base, path))]
    cells |= {"url": base if URL.match(base) else "", "photos": "|".join(list(dict.fromkeys(photos))[:MAX_PHOTOS])}
    return {name: cell for name, cell in cells.items() if cell}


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


def _main_item(page: TextResponse) -> list[Node]:
    """With the nodes of other items that tell more of the same home."""
    stated = page.css('link[rel=canonical]::attr(href), meta[property="og:url"]::attr(content)').getall()
    here = {_path(page, url) for url in (*stated, page.url, page.url.partition("?")[0])} - {""}
    heading = " ".join(page.css('h1 ::text, title::text, meta[property="og:title"]::attr(content)').getall())
    items = [(nodes, _schema_org(nodes)) for nodes in items_of(page)]
    for _, cells in items:
        if path := _path(page, cells.pop("url", "")):
            cells["url"] = _HERE if path in here else path

    def is_elsewhere(cells: dict[str, str]) -> bool:
        return bool(here) and cells.get("url", _HERE) != _HERE

    def is_named(cells: dict[str, str]) -> bool:
        return "title" in cells and cells["title"] in heading

    def claim(cells: dict[str, str]) -> tuple[bool, ...]:
        is_a_home = bool(cells.keys() & {*_OF_A_HOME, "title"})
        return cells.get("url") == _HERE, is_a_home and not is_elsewhere(cells), is_named(cells), is_a_home

    def matches(cells: dict[str, str], *names: str) -> list[bool]:
        return [_number(cells[name]) == _number(main[name]) for name in names if name in cells and name in main]

    def is_another(cells: dict[str, str]) -> bool:
        if matches(cells, "url"):
            return not all(matches(cells, "url", "listing_id"))
        return is_elsewhere(cells) or not all(matches(cells, *_TELL_HOMES_APART))

    main = max((cells for _, cells in items), key=claim, default={})
    left = [(nodes, cells) for nodes, cells in items if not is_another(cells)]
    if is_elsewhere(main) and not is_named(main) and len(left) < len(items):
        return []  # Only other homes are marked up.
    kinds = Counter(kind for nodes, _ in left for kind in _kinds(nodes))

    def is_the_same(nodes: list[Node], cells: dict[str, str]) -> bool:
        if cells is main or any(matches(cells, *_TELL_HOMES_APART, "url", "title", "description", "photos")):
            return True
        # With nothing to go by, a `Product` beside a `House` is the same home, and a second of either is not.
        return (not matches(cells, "title") or is_named(cells)) and all(kinds[kind] == 1 for kind in _kinds(nodes))

    return [node for nodes, cells in left if is_the_same(nodes, cells) for node in nodes]


def _kinds(nodes: list[Node]) -> set[str]:
    return {"home" if kind in HOMES else kind for node in nodes for kind in types_of(node) & ABOUT_THE_AD}


def _path(page: TextResponse, link: str) -> str:
    """What tells two addresses of one site apart."""
    parts = urlsplit(link and joined(page.url, link))
    return "" if parts.scheme == "about" else unquote(parts.path.rstrip("/") + parts.query)


def _schema_org(nodes: list[Node]) -> dict[str, str]:
    whole = [node for node in nodes if types_of(node) & ABOUT_THE_AD]
    cells = {name: _first(nodes, *keys) for name, keys in _PROPERTIES.items()}
    cells |= {"title": _first(whole, "name"), "url": _first(whole, "url", "mainEntityOfPage")}
    cells |= _price(nodes, cells["area_m2"])
    cells["photos"] = "|".join(_text(image, "contentUrl", "url") for image in values_of(whole, "image", "photo"))
    kinds = [kind for node in nodes for kind in sorted(types_of(node) | types_of(node, "businessFunction"))]
    cells["deal"] = next((DEALS[kind] for kind in kinds if kind in DEALS), "")
    cells["property_type"] = cells["property_type"] or next((kind for kind in kinds if kind in HOMES), "")
    for extra in values_of(nodes, "additionalProperty"):
        for name in list(candidates(_text(extra, "name")))[:1]:
            cells[name] = cells.get(name) or (_cell(extra) if isinstance(extra, dict) else "")
    amenities = values_of(nodes, "amenityFeature")
    present = [_text(it, "name") for it in amenities if _text(it, "value").lower() not in ("false", "no", "0")]
    prose = max(map(_cell, values_of(whole, "description")), key=len, default="")
    cells["description"] = f"{prose}\n{', '.join(filter(None, present))}".strip()
    return {name: cell for name, cell in cells.items() if cell}


def _price(nodes: list[Node], area: str) -> dict[str, str]:
    """Today's price with what it is for, as in `15 / m2 / month`. A total goes before a price by area."""
    kinds = ("priceType", "priceComponentType")
    current = [node for node in nodes if not any(types_of(node, key) & _NOT_THE_PRICE for key in kinds)]
    # Beside another price, a `ListPrice` is the one before a cut.
    current.sort(key=lambda node: ("ListPrice" in types_of(node, "priceType"), bool(_AREAS.keys() & _per(node, area))))
    price = _first(current, "price")
    # An offer's period is often in its specification, which may or may not repeat the amount.
    terms = [node for node in current if _number(_first([node], "price")) in ("", _number(price))]
    units = {unit: count for node in terms for unit, count in _per(node, area).items()}
    for count in set(units.values()) - {"", 0, 1}:
        total = _number(price)
        price = f"{total / count:.2f}" if isinstance(total, float) and isinstance(count, float) else ""
    price = price and " / ".join(filter(None, (price, *(_UNIT_CODES.get(unit, unit) for unit in units))))
    return {"price": price, "currency": _first(terms + nodes, "priceCurrency")}


def _per(node: Node, area: str) -> dict[str, float | str]:
    """The units that a price is for, and how many of each. A price for the home's whole area is its total."""
    parts = [part for part in (node, *node.get("referenceQuantity", [])) if isinstance(part, dict)]
    parts = [part for part in parts if not area or _cell(part) != area]
    return {unit: _number(_plain(part, "value")) for part in parts if (unit := _plain(part, "unitCode", "unitText"))}


def _number(text: str) -> float | str:
    return float(text) if re.fullmatch(r"\d+(\.\d\d?)?", text) else text


def _first(nodes: list[Node], *keys: str) -> str:
    return next(filter(None, map(_cell, values_of(nodes, *keys))), "")


def _text(value: Any, *keys: str) -> str:
    """A plain value, or this property of a node."""
    return _first([value], *keys) if isinstance(value, dict) else _cell(value)


def _cell(value: Any) -> str:
    """A plain value, or a quantity with its unit."""
    if not isinstance(value, dict):
        return "" if isinstance(value, list) else html.unescape(text_of(value) or "").strip()
    text = _plain(value, "value", "@value")
    return text and f"{text} {_UNIT_CODES.get(_plain(value, 'unitCode'), _plain(value, 'unitText'))}".strip()


def _plain(node: Node, *keys: str) -> str:
    # Going no deeper, as references can run in a circle.
    return next((_cell(value) for value in values_of([node], *keys) if not isinstance(value, dict)), "")
