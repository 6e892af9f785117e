"""Why an ad gets no value, or needs a look. A reason is a code with a field and parameters, until it is shown."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

# Each code, as tables and logs word it. A language's `report.toml` has the sentences that pages show.
BRIEFLY = {
    # A row of a file.
    "cell_count": "the row has {cells} cells for {headers} headers",
    "unclosed_quote": "the row has an unclosed quote",
    "not_json": "line {number} is not JSON",
    "not_an_object": "{record} {number} is not a JSON object",
    "too_deep": "{record} {number} is nested more than {limit} deep",
    "too_many_keys": "the ad has more than {limit} keys",
    "no_ad": "the row is no ad: it is empty, or holds headers, units or totals",
    "noted": "{text}",
    # A cell.
    "unreadable": "{field}: {cell} can't be read",
    "impossible": "{field}: {cell} can't describe a home",
    "not_a_date": "{field}: {cell} is not a date",
    "not_a_deal": "{field}: {cell} is not a deal",
    "not_a_currency": "{field}: {cell} is not a currency",
    "not_degrees": "{field}: {cell} is not in degrees",
    "lone_coordinate": "{field}: {cell} lacks the other coordinate",
    "ambiguous_date": "{place}: {cell} could have its day or its month first, and nothing else in the file says which; "
    "set `read.day_first` to true or false in a config file",
    "ambiguous_unit": "{place}: {cell} could be in m² or square feet, and nothing else in the file says which; "
    'set `read.area_unit` to "m2" or "sqft" in a config file',
    "ambiguous_decimal": "{place}: {cell} could have decimals or thousands, and nothing else in the file says which; "
    'set `read.decimal` to "." or "," in a config file',
    "text_too_long": "its text has {length:,} characters, and the limit is {limit:,}",
    # A photo. The `cause` of skipping one is itself one of the reasons below it.
    "not_uploaded": "photos: the service opens no path or URL; upload them",
    "photo_skipped": "skipped the photo {path}: {cause}",
    "photo_url": "a URL; --fetch-photos downloads it",
    "photo_missing": "no such file",
    "photo_unopened": "{detail}",
    "photo_bytes": "larger than {limit} MB",
    "photo_pixels": "more than {limit} megapixels",
    "photo_surplus": "its ad has over {limit} photos",
    "not_an_image": "not an image",
    "broken_image": "broken image: {detail}",
    # The home, against what the model knows.
    "other_deal": "the ad is for {deal}; the model is for {model_deal}",
    "other_currency": "the ad is in {currency}; the model is in {model_currency}",
    "not_a_home": "not a home: {kind}",
    "maybe_not_a_home": "may not be a home: {kind}",
    "flag": "{meaning}",
    "area_too_small": "{field}: {area:g} m² is too small for the rest of the ad, and was not used",
    "area_unlikely": "{field}: {area:g} m² is very small for the rest of the ad",
    "unseen_number": "{field}: {number:g} is far outside what training had",
    "unseen_level": "{field}: training never had {cell!r}",
    "no_comparables": "no training home of this kind and size is near",
    "area_out_of_range": "{field}: {area:g} m² is outside the model's range, {low} to {high} m²",
    "area_conflict": "{field}: the prose says {area:g} m²",
    "off_the_map": "outside the map",
    "unplaced": "no coordinates, and the map has no such address, postcode or district",
    "far_away": "{km:,} km from the nearest training home",
    "too_late": "dated over a year after the last training home",
    "too_early": "dated over a year before the first training home",
    "nothing_known": "too little is known: the ad has nothing that the model uses",
    "missing": "too little is known: no {field}",
}


@dataclass(frozen=True)
class Reason:
    code: str  # a key of BRIEFLY
    field: str = ""  # the column that it is about, if any
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        return BRIEFLY[self.code].format(field=self.field, **self.parameters)


def because(code: str, field: str = "", **parameters: Any) -> Reason:
    return Reason(code, field, parameters)


def briefly(reasons: Iterable[Reason]) -> str:
    return "; ".join(map(str, reasons))


def packed(*reasons: Reason) -> str:
    """As a cell of the listing table holds them: JSON, or nothing."""
    return json.dumps([vars(reason) for reason in reasons], ensure_ascii=False) if reasons else ""


def unpacked(cell: str) -> list[Reason]:
    """A user's file may have any text in such a cell, which is then passed on as it is."""
    if not cell:
        return []
    try:
        reasons = [Reason(**parts) for parts in json.loads(cell)]
        briefly(reasons)
    except (ValueError, TypeError, LookupError, RecursionError):
        return [because("noted", text=cell)]
    return reasons
