"""The things a person can name, and which of them each input belongs to."""

import re
from functools import lru_cache

from multimodal_avm import schema
from multimodal_avm.features.inputs import AS_WORDED, ENERGY, PROSE_AREA

_MEMBERS = {
    "size": ("area_m2", "lot_m2", "bedrooms", "bathrooms", "rooms", PROSE_AREA),
    "location": (*schema.PLACE, "place", "view", "orientation"),
    "age": ("year_built",),
    "condition": ("renovation", "renovation_year", "condition"),
    "type": ("property_type", "floor", *schema.FLAGS),
    "amenities": ("cooling", "parking", "storage", "lift"),
    "energy": ("energy_class", ENERGY, "heating", "heating_fuel", "windows", "glazing", "insulation"),
    "photos": ("photos",),
    "wording": ("words", "letters", "text"),
    "comparables": ("doubt", "correction"),  # how few are alike; those that an appraiser struck or added
    "market_date": ("date",),
    "other": (),
}
GROUPS = tuple(_MEMBERS)

_GROUP_OF = {name: group for group, names in _MEMBERS.items() for name in names}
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
