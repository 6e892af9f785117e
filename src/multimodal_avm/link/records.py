"""Ads as the matcher sees them: numbers and hashes that depend on nothing but the ad itself."""

import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.frames import distinct_cells, picked, table_from
from multimodal_avm.link import phrases
from multimodal_avm.link.addresses import plain, read_addresses
from multimodal_avm.link.hashing import as_value, combine, text_values
from multimodal_avm.link.pictures import Photos

if TYPE_CHECKING:
    from multimodal_avm.photos import Album

OTHER_NUMBER, OTHER_WORD = "number:", "word:"
WORDS = ("deal", "currency", "postcode", "district", "building_id", *schema.WORDED_FACTS)
METRES_A_DEGREE = 111_195
_MADE_UP_ID = re.compile("ad-[0-9a-f]{16}")


@dataclass
class Records:
    fields: pd.DataFrame  # floats, NaN where empty; words are hashed
    addresses: pd.DataFrame  # one column, `words`
    phrases: np.ndarray  # sketches, with no columns if no ad has text
    photos: Photos

    @classmethod
    def of(cls, listings: pd.DataFrame, texts: list[str] | None, album: "Album | None") -> Self:
        count, photos = len(listings), Photos.of(album)
        values = _values(listings)
        words = picked([""], np.zeros(count, int))
        if "address" in listings:
            words, parts = read_addresses(listings["address"])
            values |= parts
        sketches = np.zeros((count, 0), np.uint32)
        if texts and any(texts):
            sketches, values["numerals"] = phrases.sketch(texts)
            values["text"] = text_values(texts)
        if len(photos.row):
            total = np.zeros(count, np.uint64)
            np.add.at(total, photos.row, photos.digest)
            values["photos"] = np.where(total > 0, as_value(total), np.nan)
        return cls(table_from(values, count), table_from({"words": words}, count), sketches, photos)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        starts = np.cumsum([0, *map(len, parts)])
        sketches = np.zeros((starts[-1], max(part.phrases.shape[1] for part in parts)), np.uint32)
        for start, part in zip(starts, parts, strict=False):
            sketches[start : start + len(part), : part.phrases.shape[1]] = part.phrases
        moved = [replace(part.photos, row=part.photos.row + start) for start, part in zip(starts, parts, strict=False)]
        return cls(
            pd.concat([part.fields for part in parts], ignore_index=True).copy(),  # in one block
            pd.concat([part.addresses for part in parts], ignore_index=True),
            sketches,
            Photos(*(np.concatenate([getattr(one, field.name) for one in moved]) for field in fields(Photos))),
        )

    def __len__(self) -> int:
        return len(self.fields)

    def take(self, rows: np.ndarray) -> Self:
        """These distinct rows, in this order."""
        position = np.full(len(self), -1)
        position[rows] = np.arange(len(rows))
        moved = position[self.photos.row]
        kept = np.flatnonzero(moved >= 0)
        kept = kept[np.lexsort((self.photos.digest[kept], moved[kept]))]
        table, addresses = (frame.take(rows).reset_index(drop=True) for frame in (self.fields, self.addresses))
        return type(self)(table, addresses, self.phrases[rows], replace(self.photos.take(kept), row=moved[kept]))

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """`fields`, which pandas is slow to hand out."""
        return dict(zip(self.fields.columns.tolist(), self.fields.to_numpy(float).T, strict=True))

    def field(self, name: str) -> np.ndarray:
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def cell(self, metres: float, shifted: bool = False) -> np.ndarray:
        """The number of each ad's square on a grid."""
        row = np.floor(self.field("north") / metres + shifted / 2)
        return row * 2**25 + np.floor(self.field("east") * east_scale(row * metres) / metres + shifted / 2)

    def kinds(self) -> np.ndarray:
        """A hash that one home's ads mostly share, and different homes' mostly don't."""
        size = self.field("area_m2")
        rough = [size, self.field("floor"), self.field("bedrooms"), self.field("rooms"), self.cell(2000)]
        # With nothing else to go by, every ad is of its own kind.
        return combine(*rough, np.where(np.isnan(size), self.field("listing"), 0))


def east_scale(north: np.ndarray) -> np.ndarray:
    """`east` is in metres as at the equator; this share of them is the distance on the ground."""
    return np.cos(np.radians(north / METRES_A_DEGREE))


def _values(listings: pd.DataFrame) -> dict[str, np.ndarray]:
    values = {name: listings[name].to_numpy(np.float64) for name in schema.NUMBERS if name in listings}
    for name in {"price", "area_m2", "lot_m2"} & set(values):
        values[name] = np.where(values[name] > 0, values[name], np.nan)
    lat, lon = values.pop("lat", np.nan), values.pop("lon", np.nan)
    if not np.isnan(lat + lon).all():
        values["north"], values["east"] = (lat + 0 * lon) * METRES_A_DEGREE, (lon + 0 * lat) * METRES_A_DEGREE
    for name in listings.columns.tolist():
        if name in WORDS:
            values[name] = _word_values(listings[name])
        elif name in (*schema.COLUMNS, schema.REJECTED, schema.DOUBTS):
            continue
        elif (column := listings[name]).dtype.kind == "f":
            values[f"{OTHER_NUMBER}{name}"] = column.to_numpy(np.float64)
        else:
            values[f"{OTHER_WORD}{name}"] = _word_values(column)
    source = _word_values(listings["source"]) if "source" in listings else np.full(len(listings), np.nan)
    ids = listings["listing_id"].tolist()
    listing = as_value(combine(source, text_values(ids)))
    # Negative where the id was made from the row, and so is no evidence of its own.
    return values | {"listing": np.where([bool(_MADE_UP_ID.fullmatch(name)) for name in ids], -listing, listing)}


def _word_values(column: pd.Series) -> np.ndarray:
    codes, distinct = distinct_cells(column)
    # A trailing minus is part of an energy class.
    words = [plain(re.sub(r"-\Z", "minus", str(word))).replace(" ", "") for word in distinct]
    return np.append(text_values(words), np.nan)[codes]
