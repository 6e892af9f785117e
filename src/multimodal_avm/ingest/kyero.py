"""Kyero XML feeds, as a table. The agency's contact details are never read."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import pandas as pd
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from multimodal_avm.errors import InputError

_FIELDS = {
    "listing_id": "id",
    "date": "date",
    "currency": "currency",
    "deal": "price_freq",
    "area_m2": "surface_area/built",
    "lot_m2": "surface_area/plot",
    "bedrooms": "beds",
    "bathrooms": "baths",
    "lat": "location/latitude",
    "lon": "location/longitude",
    "postcode": "postcode",
    "district": "town",
    "partial_ownership": "part_ownership",
    "province": "province",
    "location_detail": "location_detail",
    "pool": "pool",
    "leasehold": "leasehold",
    "new_build": "new_build",
}
# A feed gives each text in many languages, most of them translated; we take one that we read well.
_LANGUAGES = ("en", "es", "fr", "pt", "el")
_NO_RATING = "X"


def read_kyero(path: Path) -> pd.DataFrame:
    rows = []
    try:
        for _, element in iterparse(path):
            if element.tag == "property":
                rows.append(_row(element))
                element.clear()
    except (ParseError, LookupError, ValueError) as error:
        cause = "it declares entities" if isinstance(error, DefusedXmlException) else error
        raise InputError(f"not XML that can be read: {cause}") from error
    if not rows:
        raise InputError("no <property> in it; the XML that we read is a Kyero feed")
    return pd.DataFrame(rows, dtype="str").dropna(axis=1, how="all")


def _row(ad: Element) -> dict[str, Any]:
    row = {name: _text(ad.find(place)) for name, place in _FIELDS.items()}
    price, period = _text(ad.find("price")), (row["deal"] or "").lower()
    features = ", ".join(filter(None, map(_text, ad.findall("features/feature"))))
    rating = _text(ad.find("energy_rating/consumption"))
    return row | {
        "price": f"{price} / {period}" if price and period in ("week", "month") else price,
        "property_type": _in_one_language(ad.find("type")),
        "url": _in_one_language(ad.find("url")),
        "energy_class": None if rating == _NO_RATING else rating,
        "description": "\n".join(filter(None, (_in_one_language(ad.find("desc")), features))),
        "photos": "|".join(filter(None, map(_text, ad.findall("images/image/url")))),
    }


def _text(element: Element | None) -> str | None:
    return None if element is None else (element.text or "").strip() or None


def _in_one_language(element: Element | None) -> str | None:
    if element is None:
        return None
    return next(filter(None, map(_text, (*map(element.find, _LANGUAGES), *element, element))), None)
