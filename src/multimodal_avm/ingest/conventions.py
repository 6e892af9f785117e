"""How a source of ads is written, and the listing table, which remembers that of its own source."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pandas as pd

from multimodal_avm.stored import Stage


@dataclass
class Conventions:
    STAGE = Stage("conventions", 3)

    columns: dict[str, str] = field(default_factory=dict)
    """Header -> the column it became."""
    dropped: dict[str, str] = field(default_factory=dict)
    """Header -> why it can't be used."""
    units: dict[str, str] = field(default_factory=dict)
    """Header of an area -> the unit of its bare numbers."""
    decimals: dict[str, str] = field(default_factory=dict)
    """Column -> its decimal mark, where its cells had any use for one."""
    day_first: bool | None = None
    numeric: dict[str, str] = field(default_factory=dict)
    """Each numeric column outside the schema -> the unit its cells carry, or ""."""
    from_price: list[str] = field(default_factory=list)
    """Which of `deal` and `currency` had no column, and were shown by the price's. A lone `$` fills no column."""
    vectors: dict[str, int] = field(default_factory=dict)
    """Each column of embeddings -> their length."""
    parts: dict[str, str] = field(default_factory=dict)
    """Header -> what it adds to another column: `area_m2 unit`, `price unit`, `month`, `day`, `share` or `right`."""
    basis: str | None = None
    """`asking` or `sales`, if the source shows it."""
    questions: dict[str, str] = field(default_factory=dict)
    """A column that is in doubt -> what to ask before training without it."""
    widths: dict[str, int] = field(default_factory=dict)
    """A column of codes -> the digits that its numbers are padded to with zeros."""
    patchy: list[str] = field(default_factory=list)
    """Minor columns with so many unreadable cells that another is no cause for review."""


@dataclass(frozen=True)
class Origin:
    conventions: Conventions
    path: str | None = None
    has_fetched: bool = False
    """Whether its photos' URLs have been tried."""


class ListingTable(pd.DataFrame):
    """Parsed ads. Slices, copies and changed copies have the same origin; `pd.DataFrame(listings)` has none."""

    _metadata: ClassVar[list[str]] = ["_origin"]
    _origin: Origin | None = None

    @classmethod
    def of(cls, listings: pd.DataFrame, origin: Origin | None) -> Self:
        table = cls(listings)
        table._origin = origin
        return table

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> Self:
        super().__finalize__(other, method, **options)
        if method in ("concat", "merge"):
            first, *others = map(origin_of, other.input_objs)
            self._origin = first if all(origin == first for origin in others) else None
        return self


def concat_listings(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """With the first part's origin. A part that lacks a column of photos or vectors gets that kind's empty cell."""
    listings = pd.concat(parts, ignore_index=True)
    if "photos" in listings and not all("photos" in part for part in parts):
        listings["photos"] = [paths if isinstance(paths, list) else [] for paths in listings["photos"].tolist()]
    for name in {name for part in parts for name in conventions_of(part).vectors if name in part}:
        listings[name] = listings[name].where(listings[name].notna(), None)
    return ListingTable.of(listings, origin_of(parts[0]))


def origin_of(listings: pd.DataFrame) -> Origin | None:
    return listings._origin if isinstance(listings, ListingTable) else None


def conventions_of(listings: pd.DataFrame) -> Conventions:
    return origin.conventions if (origin := origin_of(listings)) else Conventions()


def path_of(listings: pd.DataFrame) -> str | None:
    """The file that they were read from."""
    return origin.path if (origin := origin_of(listings)) else None


def source_of(listings: pd.DataFrame) -> str:
    """What a message calls them."""
    return path_of(listings) or "the listings"
