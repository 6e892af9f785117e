"""What the service takes and gives, for its OpenAPI document. Requests are read by `parsing`, and not by these."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from multimodal_avm import schema
from multimodal_avm.ingest import Conventions

EXAMPLE = {"listing_id": "a-1", "area_m2": 85, "floor": 3, "description": "Renovated, with a sea view."}
_LISTS = "For a list, send `ads` in place of `ad`, and each ad's photos in `photos.0`, `photos.1` and so on."
REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The host name or the origin is not this server's.",
    408: "The body did not arrive in time.",
    413: "The body is too large.",
    422: "The body is no ad or list of ads, or has too many.",
    503: "The queue is full; try again after `Retry-After` seconds.",
}


class _Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class RefusalOut(_Described):
    detail: str


class HealthOut(_Described):
    status: Literal["ok", "stale"]
    """`stale`: a newer model could not be loaded, and the one before still answers."""
    models: dict[str, str]
    """The version of the model in `production`, and of a `shadow` or a `canary`."""


class _Answer(_Described):
    listing_id: str
    reason: str
    """Why the ad got no value, or what a person should look at; else empty."""
    model_version: str
    ignored: list[str]
    """The ad's keys that mean nothing to the model."""


class ValueOut(_Answer):
    status: Literal["valued", "review", "refused", "rejected"]
    value: float | None
    low: float | None
    high: float | None
    fsd: float | None
    """The forecast standard deviation, as a share of the value."""
    confidence: Literal["high", "medium", "low"] | None
    property_id: str | None
    """Only for a home that training saw."""
    feature_version: str
    snapshot_id: str
    as_of: str | None
    valued_at: str
    basis: str
    seen_in_training: bool


class ComparableOut(_Described):
    listing_id: str
    property_id: str
    date: str | None
    price: float
    lat: float | None
    lon: float | None
    area_m2: float | None
    km: float | None
    likeness: float
    adjusted_price: float | None


class ExplanationOut(ValueOut):
    """Also has an `effect_NAME` for each group, in money. With `base_value` they sum to `value`."""

    base_value: float | None
    comparables: list[ComparableOut]


class ClaimOut(_Described):
    field: str
    value: float | bool | str
    confidence: float
    origin: str
    words: str | None
    photo: str | None
    chosen: bool
    conflict: bool


class FactsOut(_Answer):
    """Also has each fact column of the listing table, null where the ad is silent."""

    energy_proxy: str | None
    energy_efficient_p: float | None = Field(ge=0, le=1)
    evidence: list[ClaimOut]


def with_public_names(document: dict[str, Any]) -> dict[str, Any]:
    """Generated clients know the components without the `Out` that sets these classes apart from the library's."""
    names = "|".join(name.removesuffix("Out") for name in document["components"]["schemas"])
    return dict(json.loads(re.sub(rf'\b({names})Out"', r'\1"', json.dumps(document))))


def request_body(known: Conventions, max_batch: int) -> dict[str, Any]:
    """A cell may be of any type, as in a file: one that can't be read costs its ad, and never the whole request."""
    own = [header for header, name in known.columns.items() if name not in schema.COLUMNS]
    names = [name for name in (*schema.COLUMNS, *own) if name not in ("photos", schema.CORRECTED)]
    properties = {name: {"description": _meaning(name, known)} for name in names}
    ad = {"type": "object", "title": "Ad", "properties": properties, "examples": [EXAMPLE]}
    ads = {"type": "array", "title": "Ads", "items": ad, "maxItems": max_batch}
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    parts = {"ad": {"type": "object", "description": "As in a JSON request."}, "photos": files}
    form = {"type": "object", "required": ["ad"], "properties": parts, "description": _LISTS}
    content = {
        "application/json": {"schema": {"oneOf": [ad, ads]}},
        "multipart/form-data": {
            "schema": form,
            "encoding": {"ad": {"contentType": "application/json"}},
        },
    }
    return {"required": True, "content": content}


def _meaning(name: str, known: Conventions) -> str:
    if name in schema.CHOICE_FACTS:
        return f"{', '.join(schema.CHOICE_FACTS[name])}; or a portal's own wording."
    if name in (*schema.BOOLEAN_FACTS, *schema.FLAGS):
        return "True or false; leave it out if the ad does not say."
    if name == "price":
        return "Never used for the value. A shadow or a canary is judged by it."
    if name in known.vectors:
        return f"An embedding: a list of {known.vectors[name]} numbers, not made from text that states the price."
    if name in schema.NUMBERS or name in known.numeric:
        return "A number, or text as a portal writes it."
    return "A date, such as 2025-03-31." if name == "date" else "Text."
