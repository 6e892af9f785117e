"""Reads a file of any size in pieces, which together are what `read_listings` gives for the whole."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.ingest.blocks import NoAdsError
from multimodal_avm.ingest.columns import Conventions, assign_columns, conventions_of
from multimodal_avm.ingest.layout import tidy, tidy_pieces
from multimodal_avm.ingest.listings import parse_table
from multimodal_avm.ingest.spool import Spool
from multimodal_avm.ingest.tables import STANDARD_INPUT, naming, raw_pieces
from multimodal_avm.ingest.witnesses import sample_rows, witness_rows


def stream_listings(
    path: Path, config: Config, known: Conventions, scratch: Path | None = None
) -> Iterator[pd.DataFrame]:
    """Whatever is wrong with the file is raised before its first piece. Photos' URLs are not fetched.

    A file of several pieces is read once, and kept meanwhile in the folder `scratch`.
    """
    with naming(path):
        pieces = raw_pieces(path, config.read)
        opening = list(islice(pieces, 2))
        if len(opening) < 2 and (not opening or (table := tidy(opening.pop())).empty):
            raise NoAdsError("it holds no ads")
    if not opening:
        yield _parse(table, path, config, known)
        return
    with Spool(scratch) as spool:
        with naming(path):
            spool.extend(chain(opening, pieces))
            opening.clear()
            tables = partial(_numbered, spool)
            sample = sample_rows(tables(), spool.rows) if len(spool.headers) else pd.DataFrame()
            if sample.empty:
                raise NoAdsError("it holds no ads")
        yield from _parse_alike(tables, sample, path, config, known)


def _numbered(spool: Spool) -> Iterator[pd.DataFrame]:
    """Tidy pieces, indexed by their rows' positions in the whole table."""
    start = 0
    for table in tidy_pieces(spool, spool.headers):
        yield table.set_axis(pd.RangeIndex(start, start := start + len(table)))


def _parse_alike(
    tables: Callable[[], Iterator[pd.DataFrame]], sample: pd.DataFrame, path: Path, config: Config, known: Conventions
) -> Iterator[pd.DataFrame]:
    columns = assign_columns(sample.reset_index(drop=True), config.read, known).columns
    witnesses = witness_rows(tables(), sample, columns, known)
    telling = pd.concat([sample, witnesses.drop(index=sample.index, errors="ignore")]).sort_index()
    found = conventions_of(_parse(telling, path, config, known))
    settled = replace(found, decimals=known.decimals, day_first=known.day_first, numeric=known.numeric | found.numeric)
    for table in filter(len, tables()):
        beside = pd.concat([table, witnesses]).drop(columns=list(found.dropped))
        listings = _parse(beside, path, config, settled).iloc[: len(table)]
        listings.attrs["conventions"]["dropped"] = found.dropped
        yield listings


def _parse(table: pd.DataFrame, path: Path, config: Config, known: Conventions) -> pd.DataFrame:
    row_numbers, table = table.index.to_numpy(), table.reset_index(drop=True)
    table.attrs = {"path": "standard input" if path == STANDARD_INPUT else str(path)}
    return parse_table(table, config, known, row_numbers)
