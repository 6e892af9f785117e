"""Ads as the matcher sees them: numbers and hashes that depend on the ad alone, and the choice of those to compare."""

import re
import unicodedata
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm import languages, schema
from multimodal_avm.frames import distinct_cells, picked, table_from
from multimodal_avm.link import phrases
from multimodal_avm.link.hashing import as_value, combine, fingerprint, text_values
from multimodal_avm.link.pictures import Photos
from multimodal_avm.photos import PhotoResults

OTHER_NUMBER, OTHER_WORD = "number:", "word:"  # the prefixes of a file's own columns
WORDS = ("deal", "currency", "postcode", "district", "building_id", *schema.WORDED_FACTS)
MONEY = ("price", "currency", "deal", "price_on_request")  # all may have been read from the price's cell
METRES_A_DEGREE = 111_195
MOST_OTHER_COLUMNS = 100
LONGEST_ADDRESS = 200
_SAMPLE = 20_000
_FEW_VALUES = 12
_MADE_UP_ID = re.compile("ad-[0-9a-f]{16}")


def _any_of(key: str) -> str:
    tables = languages.tables("addresses").values()
    return "|".join(re.escape(word) for table in tables for word in table.get("reposts", {}).get(key, ()))


_UNIT = re.compile(rf"\b(?:{_any_of('units')})\b")
_ORDINAL = re.compile(rf"(?<=\d)(?:{_any_of('ordinals')})\b")
# Short enough not to be a postcode. `12 b` and `12b` are one door, which may be `12`.
_DOOR = re.compile(r"\b(\d{1,4})([^\W\d]{0,2}(?: [^\W\d])?)\b")
_NAMED = re.compile(r"[^\W\d]{4}")


def plain(text: str) -> str:
    """Lower case with no accents, and single spaces in place of all punctuation but commas.

    Models and stores hold hashes of this spelling, so it can't be the geocoder's, which transliterates.
    """
    return " ".join("".join(map(_plain_letter, unicodedata.normalize("NFKD", text))).split()).strip(" ,")


@lru_cache(4096)
def _plain_letter(letter: str) -> str:
    if 0x300 <= ord(letter) <= 0x36F:  # an accent
        return ""
    is_kept = unicodedata.category(letter)[0] in "LNM" or letter in ",+"
    return (
        letter.lower().replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}") if is_kept else " "
    )


def read_addresses(addresses: pd.Series) -> tuple[pd.Series, dict[str, np.ndarray]]:
    """The addresses' words, and their `address`, `street` and `door` fields. A door is a set of numbers, as bits."""
    codes, distinct = distinct_cells(addresses)
    tidy = [plain(address[:LONGEST_ADDRESS]) for address in distinct]
    parts = [_street_and_door(address) for address in tidy]
    words = [" ".join(address.replace(",", " ").split()) for address in tidy]
    fields = {
        "address": text_values(words),
        "street": text_values([street for street, _ in parts]),
        "door": np.array([door or np.nan for _, door in parts], np.float64),
    }
    by_row = {name: np.append(values, np.nan)[codes] for name, values in fields.items()}
    return pd.Series(picked([*words, ""], codes % (len(words) + 1))), by_row


def _street_and_door(address: str) -> tuple[str, int]:
    street, door = "", 0
    for part in address.split(","):
        name = _UNIT.sub("", part)
        if street and name == part and _NAMED.search(part):
            break  # the town, whose numbers are postal districts
        for number, letters in _DOOR.findall(_ORDINAL.sub("", part)):
            # Neighbouring numbers and letters never share a bit.
            door |= 1 << int(number) % 41 | (1 << 41 + ord(letters[-1]) % 11 if letters else 0)
        if not street and _NAMED.search(name):
            street = " ".join(_DOOR.sub("", name).split())
    return street, door


@dataclass
class Records:
    fields: pd.DataFrame  # floats, NaN where empty; words are hashed
    addresses: pd.DataFrame  # one column, `words`
    phrases: np.ndarray  # sketches, with no columns if no ad has text
    photos: Photos

    @classmethod
    def of(cls, listings: pd.DataFrame, texts: list[str] | None, photo_results: PhotoResults | None) -> Self:
        count, photos = len(listings), Photos.of(photo_results)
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


def content_hashes(fields: pd.DataFrame) -> np.ndarray:
    """One hash an ad, of all but its price. A new home's id is the least of its ads'."""
    return fingerprint(fields, [name for name in fields if name not in MONEY])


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
        elif name in (*schema.COLUMNS, schema.REJECTED, schema.DOUBTS) or listings[name].dtype == object:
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


def compared_fields(records: Records) -> list[str]:
    filled = sorted(name for name in records.fields if name != "listing" and records.fields[name].notna().any())
    others = [name for name in filled if is_other(name)]
    table = _sample(records, [name for name in filled if name not in others]) if others else records.fields
    kept = [name for name in others if not _follows_price(table, name) and not _follows_place(table, name)]
    kept.sort(key=lambda name: -table[name].count())
    return sorted({*filled} - {*others} | {*kept[:MOST_OTHER_COLUMNS]})


def is_other(name: str) -> bool:
    return name.startswith((OTHER_NUMBER, OTHER_WORD))


def describing(names: list[str]) -> list[str]:
    """The fields that say what the home is like, besides its size."""
    return [name for name in names if name.startswith(OTHER_NUMBER) or (name in schema.FACTS and name != "area_m2")]


def identifying(records: Records, names: list[str]) -> list[str]:
    """The fields that a copy of an ad repeats: not its price, nor a reference or a time stamp new on every row."""

    def is_serial(name: str) -> bool:
        values = records.fields[name].dropna().to_numpy()
        return len(pd.unique(values)) == len(values) > 1 and bool((values % 1 == 0).all())

    return [name for name in names if name not in MONEY and not (is_other(name) and is_serial(name))]


def _sample(records: Records, names: list[str]) -> pd.DataFrame:
    """Distinct ads, chosen by content and not by position."""
    hashed = fingerprint(records.fields, names)
    order = np.lexsort((records.field("listing"), hashed))
    return records.fields.take(order[np.unique(hashed[order], return_index=True)[1][:_SAMPLE]])


def _follows_price(table: pd.DataFrame, name: str) -> bool:
    """An earlier price, a price per m², a deposit."""
    if not name.startswith(OTHER_NUMBER) or "price" not in table or table[name].nunique() < 3:
        return False
    share = np.log(table[name].where(table[name] > 0) / table["price"])
    for ratio in (share, share + np.log(table.get("area_m2", np.nan))):
        prices = np.log(table["price"][ratio.notna()])
        if len(prices) >= 3 and _spread(ratio) < 0.15 * _spread(prices):
            return True
    return False


def _spread(values: pd.Series) -> float:
    return (values - values.median()).abs().median()


def _follows_place(table: pd.DataFrame, name: str) -> bool:
    """A distance to the centre, or anything else that is smooth over the map."""
    if not name.startswith(OTHER_NUMBER) or "north" not in table or table[name].nunique() <= _FEW_VALUES:
        return False
    placed = table[["north", "east", name]].dropna().drop_duplicates(["north", "east"]).to_numpy()
    if len(placed) < 100:
        return False
    from scipy.spatial import KDTree

    # The nearest few ads may be the same home's.
    nearby, values = KDTree(placed[:, :2]).query(placed[:2000, :2], k=[5])[1][:, 0], placed[:, 2]
    return np.abs(values[:2000] - values[nearby]).mean() < 0.3 * np.abs(np.diff(values)).mean()
