"""A page's schema.org items, from JSON-LD and microdata alike, with their references followed."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from extruct.w3cmicrodata import MicrodataExtractor
from scrapy.http import TextResponse

MAX_DEPTH = 20
MAX_ITEMS = 200
MAX_VALUES = 50_000  # Items can share their parts, so a small page could otherwise take minutes.

HOMES = {"Apartment", "House", "SingleFamilyResidence", "Residence", "Accommodation", "Suite", "ApartmentComplex"}
DEALS = {"RentAction": "rent", "LeaseOut": "rent", "BuyAction": "sale", "SellAction": "sale", "Sell": "sale"}
ABOUT_THE_AD = {*HOMES, *DEALS, "RealEstateListing", "Product", "Offer", "AggregateOffer"}
# Only these lead to more about the same home; the rest lead to its seller, or to other homes.
_WRAPPERS = ("@graph", "mainEntity", "about")
_INWARDS = (*_WRAPPERS, "itemOffered", "object", "offers", "priceSpecification", "location", "address", "geo")
# What stands round the JSON, such as `//<![CDATA[` or `<!--`, is passed over.
_BEFORE_JSON = re.compile(r"\A(?:<!\[CDATA\[|[^\[{])*+")

Node = dict[str, list[Any]]


def items_of(page: TextResponse) -> list[list[Node]]:
    """Each item about a home, as its nodes from the outside in. What the page calls its `mainEntity` comes first."""
    outer = _reached(_parsed(page), _WRAPPERS, {}).values()
    items: dict[int, dict[int, Node]] = {}
    values = 0
    for root in [node for node in outer if types_of(node) & ABOUT_THE_AD][:MAX_ITEMS]:
        # A graph lists an item's parts beside it, in any order.
        if not any(id(root) in item for item in items.values()):
            parts = _reached([root], _INWARDS, {})
            if (values := values + sum(len(cells) for node in parts.values() for cells in node.values())) > MAX_VALUES:
                raise OverflowError("the markup is too large")
            items = {key: item for key, item in items.items() if key not in parts} | {id(root): parts}
    declared = set(map(id, values_of([node for node in outer if not types_of(node) & ABOUT_THE_AD], "mainEntity")))
    return [list(item.values()) for item in sorted(items.values(), key=declared.isdisjoint)]


def values_of(nodes: list[Node], *keys: str) -> list[Any]:
    return [value for key in keys for node in nodes for value in node.get(key, [])]


def types_of(node: Node, key: str = "@type") -> set[str]:
    names = (_id_of(kind) if isinstance(kind, dict) else kind for kind in node.get(key, []))
    return {re.split("[/#:]", name)[-1] for name in names if isinstance(name, str)}


def joined(base: str, link: str) -> str:
    try:
        return urljoin(base, link.strip())
    except ValueError:
        return ""


def _parsed(page: TextResponse) -> list[Any]:
    """The outermost nodes. A node that only names an `@id` gives way to the fullest one with that id."""
    nodes: list[Node] = []

    def as_node(found: dict[str, Any]) -> Node:
        if isinstance(found.get("properties"), dict):  # Microdata.
            found = found["properties"] | {"@type": found.get("type", [])}
        nodes.append({key: value if isinstance(value, list) else [value] for key, value in found.items()})
        return nodes[-1]

    def followed(value: Any) -> Any:
        is_reference = isinstance(value, dict) and "@id" in value and value.keys() <= {"@id", "@type"}
        return defined[joined(page.url, _id_of(value))] if is_reference else value

    blocks = []
    microdata = json.dumps(MicrodataExtractor().extract_items(page.selector.root, page.url))
    for script in [*page.css('script[type="application/ld+json"]::text').getall(), microdata]:
        with suppress(ValueError, RecursionError):  # One broken block must not hide the others.
            block, _ = json.JSONDecoder(object_hook=as_node, strict=False).raw_decode(_BEFORE_JSON.sub("", script))
            blocks += block if isinstance(block, list) else [block]
    defined = {joined(page.url, _id_of(node)): node for node in sorted(nodes, key=len) if "@id" in node}
    for node in nodes:
        node.update({key: list(map(followed, values)) for key, values in node.items()})
    return blocks


def _id_of(node: Node) -> str:
    return next((name for name in node.get("@id", []) if isinstance(name, str)), "")


def _reached(values: list[Any], keys: tuple[str, ...], seen: dict[int, Node], depth: int = 0) -> dict[int, Node]:
    for node in values:
        if isinstance(node, dict) and id(node) not in seen and depth <= MAX_DEPTH:
            seen[id(node)] = node
            _reached(values_of([node], *keys), keys, seen, depth + 1)
    return seen
