"""The listing table, from a file or from a user's own frame."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from multimodal_avm import schema
from multimodal_avm.config import Config, Settings, as_config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.conventions import Conventions, ListingTable, Origin, conventions_of, origin_of, path_of
from multimodal_avm.ingest.headers import candidates, key_of
from multimodal_avm.ingest.layout import ads_of
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.tables import from_arrow, read_table
from multimodal_avm.reasons import because, packed

_RANGES = schema.POSSIBLE | {"lat": (-90, 90), "lon": (-180, 180), "price": (1e-300, 1e300)}
_ALWAYS = {"listing_id", schema.REJECTED, schema.DOUBTS}
_NO_AD = packed(because("no_ad"))


def read_listings(path: str | Path, config: Settings = None, known: Conventions | None = None) -> pd.DataFrame:
    """Every row of a file of ads, in order.

    Parameters
    ----------
    path : str or Path
        A CSV, JSON, Parquet or Excel file, or a Kyero feed.
    config : Config or dict, optional
        The settings. The `[read]` section says what the file leaves unclear.
    known : optional
        What training learned of its own file, for where this one is silent. `AVM.read_ads` passes it.

    Examples
    --------
    >>> pd.DataFrame({"Size": ["85,5 m²"], "Price": ["120.000 €"]}).to_csv("ads.csv", index=False)
    >>> read_listings("ads.csv")[["area_m2", "price"]].to_numpy().tolist()
    [[85.5, 120000.0]]
    """
    config = as_config(config)
    table = read_table(Path(path), config.read)
    return with_photos(ListingParser(config, known, str(Path(path))).fit_transform(table), config)


def parse_listings(frame: Any, config: Config | None = None, known: Conventions | None = None) -> pd.DataFrame:
    """The same for a pandas, polars or Arrow table, raw or already parsed, which is left as it is.

    The result has one row for each of the frame's, in the same order, numbered from 0.
    """
    config = config or Config()
    return with_photos(_parse_frame(_with_index(_as_pandas(frame), config, known), config, known), config)


def with_photos(listings: pd.DataFrame, config: Config) -> pd.DataFrame:
    """With a file in place of each photo's URL, if the config asks for that and it has not been tried."""
    origin = origin_of(listings)
    if not config.read.fetch_photos or "photos" not in listings or (origin and origin.has_fetched):
        return listings
    from multimodal_avm.ingest.downloads import fetch_photos

    listings = listings.assign(photos=fetch_photos(listings["photos"], config.read))
    return ListingTable.of(listings, origin and replace(origin, has_fetched=True))


def _as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):
        frame = frame.collect()
    if not (hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns")):
        raise InputError(f"listings must be a data frame, not {type(frame).__name__}; `read_listings` reads a file")
    try:
        return from_arrow(pa.table(frame))
    except pa.ArrowException as error:
        raise InputError(f"the listings: a column is of a type that can't be read: {error}") from error


def _with_index(frame: pd.DataFrame, config: Config, known: Conventions | None) -> pd.DataFrame:
    """With a column for each level of the index that is named as one we know, and is not among the columns."""
    levels = [name for name in frame.index.names if isinstance(name, str) and frame.index.names.count(name) == 1]
    if not levels:
        return frame
    mapped = config.read.columns | (known or Conventions()).columns | conventions_of(frame).columns
    ours = {key_of(name) for pair in mapped.items() for name in pair}
    there = {key_of(str(header)) for header in frame}
    wanted = [
        level
        for level in levels
        if (candidates(level) or key_of(level) in ours) and not there & set(map(key_of, [level, *candidates(level)]))
    ]
    return frame.reset_index(wanted) if wanted else frame


def _parse_frame(frame: pd.DataFrame, config: Config, known: Conventions | None) -> pd.DataFrame:
    origin, own = origin_of(frame), conventions_of(frame)
    if origin is None and schema.REJECTED not in frame:
        return _parse_every_row(frame, ListingParser(config, known))
    if known is not None and own.from_price:
        frame = frame.drop(columns=own.from_price, errors="ignore")
    # Parsing again would take time, and a slice's cells could settle a column's type otherwise than the whole did.
    if origin and _is_parsed(frame, own) and (known is None or _reads_alike(own, known)):
        return frame.reset_index(drop=True)
    # Its prices are totals by now, and its columns have their roles.
    again = config.model_copy(update={"read": config.read.model_copy(update={"price_per": None, "guess": False})})
    listings = _parse_every_row(frame, ListingParser(again, known, path_of(frame)))
    now = conventions_of(listings)
    earlier = {header: name for header, name in own.columns.items() if name in listings}
    columns = earlier | {header: name for header, name in now.columns.items() if name not in earlier.values()}
    own = replace(own, columns=columns, numeric=now.numeric, vectors=now.vectors, basis=own.basis or now.basis)
    has_fetched = bool(origin and origin.has_fetched) and "photos" in frame and _holds("photos", frame["photos"], own)
    return ListingTable.of(listings, Origin(own, path_of(frame), has_fetched))


def _parse_every_row(frame: pd.DataFrame, parser: ListingParser) -> pd.DataFrame:
    """A row that a file would lose keeps its place, empty and rejected."""
    ads = ads_of(pd.DataFrame(frame))
    listings = parser.fit_transform(ads)
    if len(ads) == len(frame):
        return listings
    no_ad = parser.transform(ads.iloc[:0].reindex([0]).assign(**{schema.REJECTED: _NO_AD}))
    positions = np.full(len(frame), len(ads))
    positions[ads.index] = np.arange(len(ads))
    return pd.concat([listings, no_ad]).take(positions).reset_index(drop=True)


def _is_parsed(frame: pd.DataFrame, own: Conventions) -> bool:
    """Whether the frame is still as we made it, as far as a quick look shows."""
    return set(frame) >= _ALWAYS and all(_holds(str(name), cells, own) for name, cells in pd.DataFrame(frame).items())


def _holds(name: str, column: pd.Series, own: Conventions) -> bool:
    if name in schema.NUMBERS:
        low, high = _RANGES.get(name, (-np.inf, np.inf))
        return column.dtype == float and not ((column < low) | (column > high)).any()
    if name == "photos":
        return column.dtype == object and all(type(cell) is list for cell in column.to_numpy())
    if name in own.vectors:
        return column.dtype == object and all(
            type(cell) is np.ndarray
            and cell.shape == (own.vectors[name],)
            and cell.dtype == np.float32
            and np.isfinite(cell).all()
            for cell in column.to_numpy()
            if cell is not None
        )
    if name == "date" or name in own.numeric:
        return column.dtype == ("datetime64[us]" if name == "date" else float)
    if name in _ALWAYS:
        return column.dtype == "str" and not column.hasnans
    return column.dtype == "str" and (name in schema.COLUMNS or name in own.columns.values())


def _reads_alike(own: Conventions, known: Conventions) -> bool:
    names = {*known.columns.values(), *known.numeric}
    return all(
        name in names
        and (name in own.numeric) == (name in known.numeric)
        and own.vectors.get(name) == known.vectors.get(name)
        for name in {*own.columns.values(), *own.numeric} - set(schema.COLUMNS)
    ) and all(name in own.numeric for name in known.numeric if name.endswith("_count"))
