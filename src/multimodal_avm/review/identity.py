"""Finds a reviewed ad again, on a later night or in another file. An id alone won't do: ids repeat and get reused.

An ad is remembered by hashes of what it says, never of its price, and each row is judged on its own.
"""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.store.database import Store

# For each mark: its columns, and what it counts for the same home if it agrees, and against if it differs.
MARKS = {
    "area": (("area_m2",), 2, 2),
    "lot": (("lot_m2",), 1, 2),
    "floor": (("floor",), 0.5, 2),
    "bedrooms": (("bedrooms",), 0.5, 1),
    "rooms": (("rooms",), 0.5, 1),
    "year": (("year_built",), 0.5, 1.5),
    "place": (("lat", "lon"), 1.5, 2),
    "address": (("address",), 1.5, 2),
    "zone": (("district", "postcode"), 0.5, 2),
    "text": (schema.PROSE, 3, 1),
    "photos": (("photos",), 2, 1),
    "url": (("url",), 8, 1),
    "rest": (("bathrooms", "renovation_year", "building_id", *schema.WORDED_FACTS), 0, 0),
}
OWN_ID = 2  # what a portal's own id counts for
TELLING = ("text", "photos", "url", "place", "address")
OF_THE_AD = ("text", "photos", "url", "rest")  # these change while the home stays the same
# Numbers no larger than this many times the rows may well be row numbers, which tomorrow name other homes.
COUNTED_UP_TO = 20

Marks = dict[str, int]


@dataclass
class Identities:
    """Those of one file's ads."""

    listings: pd.DataFrame

    def keep(self, store: Store, row: int) -> int:
        """The store's number for this version of the ad, which is added if it is new."""
        ad, marks = self.listings.iloc[row], self.marks_of(row)
        source = ad["source"] if pd.notna(ad.get("source")) else ""
        key = ad["listing_id"], source, json.dumps(marks)
        found = "SELECT number FROM reviewed WHERE (listing_id, source, marks) = (?, ?, ?)"
        if known := store.database.execute(found, key).fetchone():
            return known[0]
        id_is = "shared" if self._is_repeated[row] else "counted" if self._is_counted[row] else "own"
        is_alone = (self._contents == self._contents[row]).sum() == 1
        travels = bool(id_is != "own" and is_alone and any(name in marks for name in TELLING))
        insert = (
            "INSERT INTO reviewed (listing_id, source, marks, id_is, travels) VALUES (?, ?, ?, ?, ?) RETURNING number"
        )
        return store.database.execute(insert, (*key, id_is, travels)).fetchone()[0]

    def find(self, store: Store, after: int = 0) -> list[tuple[int, int]]:
        """Pairs of a reviewed ad's number, past `after`, and a row that is that ad."""
        query = "SELECT number, listing_id, source, marks, id_is, travels FROM reviewed WHERE number > ?"
        reviewed = store.database.execute(query, (after,)).fetchall()
        if not reviewed:
            return []
        sources = self.listings.get("source", pd.Series("", self.listings.index)).fillna("").to_numpy(object)
        # A spreadsheet drops an id's leading zeros. The marks still tell `7` from `007` if they are two homes.
        namesakes = _rows_by(self.listings["listing_id"].str.lstrip("0"), [ad[1].lstrip("0") for ad in reviewed])
        marks = [json.loads(ad[3]) for ad in reviewed]
        contents = _content(np.array([[one.get(name, 0) for name in MARKS] for one in marks], np.uint64)).tolist()
        copies = _rows_by(pd.Series(self._contents), contents)
        pairs = []
        for (number, listing_id, source, _, id_is, travels), then, content in zip(
            reviewed, marks, contents, strict=True
        ):
            rows = {
                row
                for row in namesakes.get(listing_id.lstrip("0"), ())
                if sources[row] == source or not (sources[row] and source)
                if is_same_ad(then, self.marks_of(row), id_is)
            }
            pairs += [(number, row) for row in sorted(rows.union(copies.get(content, ()) if travels else ()))]
        return pairs

    def marks_of(self, row: int) -> Marks:
        return {name: mark for name, mark in zip(MARKS, self._marks[row].tolist(), strict=True) if mark}

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each ad with its id. Pages and spreadsheets quote it, as a row number may outlive its file."""
        return pd.util.hash_array(self._contents + _hashed(self.listings, ("listing_id", "source")))

    @cached_property
    def shuffled(self) -> np.ndarray:
        """Every row, in a random order that a restart, or sorting the file, does not change."""
        return np.argsort(self.keys, kind="stable")

    @cached_property
    def _marks(self) -> np.ndarray:
        return np.column_stack([_hashed(self.listings, columns) for columns, _, _ in MARKS.values()])

    @cached_property
    def _contents(self) -> np.ndarray:
        return _content(self._marks)

    @cached_property
    def _is_repeated(self) -> np.ndarray:
        return self.listings.duplicated(
            [name for name in ("listing_id", "source") if name in self.listings], False
        ).to_numpy()

    @cached_property
    def _is_counted(self) -> np.ndarray:
        """Also the ids that we made of the row, which change with any cell."""
        ids = self.listings["listing_id"]
        number = pd.to_numeric(ids.str.extract(r"(\d{1,18})(?:\.0)?$", expand=False), errors="coerce")
        return ((number <= COUNTED_UP_TO * max(len(ids), 100)) | ids.str.fullmatch("ad-[0-9a-f]{16}")).to_numpy()


def is_same_ad(then: Marks, now: Marks, id_is: str) -> bool:
    """Of two ads with one id. The less that id could be trusted, the less may have changed."""
    if then == now:
        return True
    same = {name for name in then if then[name] == now.get(name)}
    changed = (then.keys() & now.keys()) - same
    if OWN_ID * (id_is == "own") + sum(MARKS[name][1] for name in same) <= sum(MARKS[name][2] for name in changed):
        return False
    if id_is == "shared":
        return not changed and bool(same & set(TELLING))
    return id_is == "own" or changed <= set(OF_THE_AD) or "url" in same or {"text", "photos"} <= same


def _hashed(listings: pd.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    """0 where all the columns are empty. The hashes are cut to 48 bits, which any JSON reader keeps whole."""
    total = np.zeros(len(listings), np.uint64)
    for name in (name for name in columns if name in listings):
        cells = listings[name]
        if name == "photos":  # the folder moves with the file
            cells = pd.Series(
                ["|".join(sorted(p.rpartition("/")[2] for p in paths)) or None for paths in cells.tolist()]
            )
        elif name in schema.PROSE:  # without figures, as the price is among them
            cells = cells.str.replace("[0-9 .,\r\n\t]+", "", regex=True)
        elif cells.dtype == float:
            cells = cells.round(4 if name in ("lat", "lon") else 1) + 0.0
        hashes = pd.util.hash_array(cells.to_numpy(float if cells.dtype == float else object), categorize=False)
        salt = pd.util.hash_array(np.array([name], object)) | np.uint64(1)
        total += np.where(cells.notna(), hashes * salt, np.uint64(0))
    return total >> np.uint64(16)


def _content(marks: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(marks.ravel()).reshape(marks.shape).sum(axis=1, dtype=np.uint64)


def _rows_by(keys: pd.Series, wanted: list) -> dict[object, list[int]]:
    rows: dict[object, list[int]] = {}
    found = np.flatnonzero(keys.isin(pd.array(wanted, keys.dtype)))
    for row, key in zip(found.tolist(), keys.iloc[found].tolist(), strict=True):
        rows.setdefault(key, []).append(row)
    return rows
