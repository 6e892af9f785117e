"""The work of `mavm dedup`, with a store or without."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from multimodal_avm.config import Config, Settings, as_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.frames import with_index_of
from multimodal_avm.ingest import parse_listings, write_table
from multimodal_avm.link import link_listings, merge_homes
from multimodal_avm.photos import read_photos
from multimodal_avm.store.database import Store
from multimodal_avm.store.decisions import Decision, decide
from multimodal_avm.store.linking import link_file
from multimodal_avm.text import masked_texts

# The ads' table, the pairs and the homes, each made only if it is wanted.
Tables = tuple[Callable[[], pd.DataFrame], Callable[[], pd.DataFrame], Callable[[], pd.DataFrame]]

log = logging.getLogger(__name__)


def deduplicate(listings: pd.DataFrame, config: Settings = None) -> pd.DataFrame:
    """Every ad, in order: `listing_id`, `property_id`, and the `match_probability` that it has a repost.

    Parameters
    ----------
    listings : DataFrame
        The ads. The result has a row for each, under the same index.
    config : Config or dict, optional
        The settings, such as `{"link": {"threshold": 0.8}}`.

    Examples
    --------
    >>> ads = generate_homes(100)
    >>> deduplicate(pd.concat([ads, ads.head(5).assign(listing_id="again")]))["property_id"].nunique()
    100
    """
    config = as_config(config)
    return with_index_of(listings, dedup_file(parse_listings(listings, config), config)[0]())


def write_homes(
    listings: pd.DataFrame | None,
    outputs: tuple[Path | None, ...],
    store: Path | None,
    decisions: list[Decision],
    config: Config,
) -> None:
    """`outputs` are where the `Tables` go. Without `listings`, the decisions are only recorded."""

    def write(tables: Tables) -> None:
        made = [(table(), path) for table, path in zip(tables, outputs, strict=True) if path]
        for table, path in made:
            write_table(table, path)
        log.info("%d ads are %d homes", len(made[0][0]), made[0][0]["property_id"].nunique())

    with threadpool_limits(config.threads):
        if store is None:
            write(dedup_file(listings, config))
            return
        with Store(store, create=listings is not None) as opened:
            if listings is None:
                decide(opened, decisions)
            else:
                write(dedup_into(opened, listings, decisions, config))
    if decisions:
        log.info("recorded %d decisions in %s", len(decisions), store)


def dedup_file(listings: pd.DataFrame, config: Config) -> Tables:
    photo_results = read_photos(listings, Encoders(config))
    links = link_listings(listings, masked_texts(listings), photo_results, config)
    return (
        lambda: links.table,
        lambda: links.pairs,
        lambda: merge_homes(listings, links, photo_results).drop(columns="row"),
    )


def dedup_into(store: Store, listings: pd.DataFrame, decisions: list[Decision], config: Config) -> Tables:
    erased = store.is_erased(listings["listing_id"])
    if erased.any():
        log.warning("%d ads were erased from the store, so they are not read and get no property id", erased.sum())
    kept = listings[~erased].reset_index(drop=True)
    linked = link_file(store, kept, masked_texts(kept), read_photos(kept, Encoders(config)), config)
    decide(store, decisions)

    def every_row() -> pd.DataFrame:
        table = linked.table().set_axis(np.flatnonzero(~erased))
        return table.reindex(listings.index).assign(listing_id=listings["listing_id"])

    return every_row, linked.pairs, lambda: linked.homes().drop(columns="row")
