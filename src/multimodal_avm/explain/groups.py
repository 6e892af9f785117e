"""The things a person can name, and which of them each input belongs to."""

import re
from functools import lru_cache

from multimodal_avm import schema
from multimodal_avm.features.inputs import AS_WORDED, ENERGY, PROSE_AREA, SOURCE

GROUPS = (
    *("size", "location", "age", "condition", "type", "amenities", "energy"),
    *("photos", "wording", "source", "comparables", "market_date", "other"),
)

_GROUP_OF: dict[str, str] = {
    **{name: fact.group for name, fact in schema.DEFINITIONS.items()},
    **dict.fromkeys((*schema.PLACE, "place"), "location"),
    **dict.fromkeys(("words", "letters", "text"), "wording"),
    # How few are alike; those that an appraiser struck or added.
    **dict.fromkeys(("doubt", "correction"), "comparables"),
    PROSE_AREA: "size",
    ENERGY: "energy",
    SOURCE: "source",
    "photos": "photos",
    "date": "market_date",
}
# For columns outside the schema.
_HINTS = {
    "photos": r"^photo_",
    "market_date": r"^space_series_",
    "location": r"^space_|distance|km_|metro|station|region|neighbou?r|city|town|suburb|zone|waterfront|^view",
    "size": r"m2$|area|sqft",
    "condition": r"condition|grade|quality",
    "age": r"year|^age$|_age$",
    "type": r"storeys|stories|floors",
    "amenities": r"^has|pool|garden|garage|balcon|terrace|parking|car_",
}


@lru_cache(4096)
def group_of(name: str) -> str:
    """The group of a column, or of one of the model's summaries."""
    name = name.removesuffix(AS_WORDED)
    hinted = next((group for group, hint in _HINTS.items() if re.search(hint, name, re.IGNORECASE)), "other")
    return _GROUP_OF.get(name, hinted)
