"""What was learned about how a file is written, kept so that later files are read alike."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass
class Conventions:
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
    """Which of `deal` and `currency` had no column, and were read from the price's."""


def conventions_of(listings: pd.DataFrame) -> Conventions:
    return Conventions(**listings.attrs.get("conventions", {}))
