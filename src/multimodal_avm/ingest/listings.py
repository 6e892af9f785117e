"""The listing table, from a file or from a user's own frame."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.columns import Conventions, conventions_of
from multimodal_avm.ingest.layout import tidy
from multimodal_avm.ingest.parser import Parser
from multimodal_avm.ingest.tables import read_table

log = logging.getLogger(__name__)

_RANGES = schema.POSSIBLE | {"lat": (-90, 90), "lon": (-180, 180), "price": (1e-300, 1e300)}


def read_listings(path: str | Path, config: Config | None = None, known: Conventions | None = None) -> pd.DataFrame:
    """Every row of a file of ads, in order. `known` is what training learned, for where this file is silent."""
    config = config or Config()
    return _with_downloads(parse_table(read_table(Path(path), config.read), config, known), config)


def parse_listings(frame: pd.DataFrame, config: Config | None = None, known: Conventions | None = None) -> pd.DataFrame:
    """The same for a frame, raw or already parsed, which is left as it is."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"listings must be a data frame, not {type(frame).__name__}; `read_listings` reads a file")
    config = config or Config()
    return _with_downloads(_parse_frame(frame, config, known), config)


def _with_downloads(listings: pd.DataFrame, config: Config) -> pd.DataFrame:
    if config.read.fetch_photos and "photos" in listings and not listings.attrs.get("fetched"):
        from multimodal_avm.ingest.downloads import fetch_photos

        listings["photos"] = fetch_photos(listings["photos"], config.read)
        listings.attrs["fetched"] = True
    return listings


def _parse_frame(frame: pd.DataFrame, config: Config, known: Conventions | None) -> pd.DataFrame:
    if "conventions" not in frame.attrs and schema.REJECTED not in frame:
        return parse_table(tidy(frame), config, known)
    own = conventions_of(frame)
    if known is not None:
        frame = frame.drop(columns=own.from_price, errors="ignore")
    if _is_parsed(frame, own) and (known is None or _reads_alike(own, known)):
        return frame.reset_index(drop=True)
    # Its prices are totals by now.
    again = config.model_copy(update={"read": config.read.model_copy(update={"price_per": None})})
    listings = parse_table(tidy(frame), again, known)
    now = conventions_of(listings)
    earlier = {header: name for header, name in own.columns.items() if name in listings}
    columns = earlier | {header: name for header, name in now.columns.items() if name not in earlier.values()}
    listings.attrs["conventions"] = asdict(replace(own, columns=columns, numeric=now.numeric))
    return listings


def parse_table(
    table: pd.DataFrame, config: Config, known: Conventions | None, row_numbers: np.ndarray | None = None
) -> pd.DataFrame:
    """`row_numbers` are the rows' places in their file, where the table is only part of one."""
    path = table.attrs.get("path")
    source = path or "the listings"
    try:
        parser = Parser(table, config.read, known, row_numbers)
        listings = parser.parse(Path(path).parent if path else Path())
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    for header, why in parser.found.dropped.items():
        if known is None and table[header].notna().any():
            log.info("%s: left out the column %r: %s", source, header, why)
    listings.attrs = {"conventions": vars(parser.found)} | ({"path": path} if path else {})
    return listings


def _is_parsed(frame: pd.DataFrame, own: Conventions) -> bool:
    """Whether the frame is still as we made it, as far as a quick look shows."""

    def holds(name: str, column: pd.Series) -> bool:
        if name in _RANGES:
            low, high = _RANGES[name]
            return column.dtype == float and not ((column < low) | (column > high)).any()
        if name == "photos":
            return column.dtype == object and all(type(cell) is list for cell in column.to_numpy())
        if name == "date" or name in own.numeric:
            return column.dtype == ("datetime64[us]" if name == "date" else float)
        if name in ours:
            return column.dtype == "str" and not column.hasnans
        return column.dtype == "str" and (name in schema.COLUMNS or name in own.columns.values())

    cells = pd.DataFrame(frame)  # without its attrs, which pandas would copy for every column
    ours = {"listing_id", schema.REJECTED, schema.DOUBTS}
    return "conventions" in frame.attrs and ours <= set(frame) and all(holds(str(n), c) for n, c in cells.items())


def _reads_alike(own: Conventions, known: Conventions) -> bool:
    names = {*known.columns.values(), *known.numeric}
    return all(
        name in names and (name in own.numeric) == (name in known.numeric)
        for name in {*own.columns.values(), *own.numeric} - set(schema.COLUMNS)
    ) and all(name in own.numeric for name in known.numeric if name.endswith("_count"))
