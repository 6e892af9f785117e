"""The blocking keys. No field is in all of them, so no single wrong field hides a pair."""

from collections.abc import Iterator

import numpy as np

from multimodal_avm.link.blocking import ORDER_BITS
from multimodal_avm.link.columns import describing
from multimodal_avm.link.hashing import combine, fingerprint
from multimodal_avm.link.records import Records

TEXT_KEYS = 4


def blocking_keys(records: Records, names: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Each kind of key for every ad, with the rows that they belong to where an ad has several."""
    get = records.field
    area, floor, year, north = get("area_m2"), get("floor"), get("year_built"), get("north")
    rooms = np.where(np.isnan(get("bedrooms")), get("rooms"), get("bedrooms"))
    price = get("price") if "price" in names else np.full(len(records), np.nan)
    size, metres, cost = np.log(area) * 200, np.rint(area), np.log(price) * 100
    features = fingerprint(records.fields, describing(names))
    region = np.where(np.isnan(get("postcode")), get("district"), get("postcode"))
    along = north / 10

    yield _key([records.cell(30)], [], size, floor + 8), None
    yield _key([records.cell(300)], [rooms], size, along), None
    yield _key([records.cell(300, shifted=True)], [floor], size, along), None
    yield _key([records.cell(1500), metres], [rooms, floor], along, cost), None
    yield _key([records.cell(1500, shifted=True)], [features], along, size), None
    yield _key([metres], [features, records.cell(20_000)], along, cost), None
    yield _key([metres], [rooms, region], floor + 8, year), None
    yield _key([get("street")], [], size, rooms), None
    yield _key([get("building_id")], [], size, floor + 8), None
    yield _key([get("address")], [rooms], size, floor + 8), None
    yield _key([get("listing")], [], size, cost), None
    yield _key([price], [rooms, records.cell(5000)], along, size), None
    yield _key([price, metres], [], along, floor + 8), None
    # Ads with no coordinates, such as one portal's in a mixed file, still meet.
    yield _key([np.where(np.isnan(north), 0.0, np.nan)], [features, region], size, cost), None
    for slots in np.array_split(records.phrases, TEXT_KEYS, axis=1) if records.phrases.size else [None] * TEXT_KEYS:
        least = np.zeros(len(records)) if slots is None else slots.max(axis=1)
        yield _key([np.where(least > 0, least, np.nan)], [], size, floor + 8), None
    photos = records.photos
    shown = np.where(photos.worth > 0, 0.0, np.nan)
    yield _key([shown], [photos.picture], size[photos.row], floor[photos.row] + 8), photos.row


def _key(needed: list[np.ndarray], also: list[np.ndarray], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 where a `needed` value is empty."""
    given = ~np.isnan(sum(needed, np.zeros(len(first))))
    if not given.any():
        return np.zeros(len(given), np.uint64)
    half = ORDER_BITS // 2
    major, minor = (np.where(np.isnan(order), 0, order).astype(np.int64) & (1 << half) - 1 for order in (first, second))
    return (combine(*needed, *also) << ORDER_BITS | (major << half | minor).astype(np.uint64)) * given
