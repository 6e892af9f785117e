"""The two reports of `mavm explain`, from a model and a file."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process, utils

from multimodal_avm.avm import AVM
from multimodal_avm.errors import InputError
from multimodal_avm.explain.explanation import Explanation, full_dossier
from multimodal_avm.explain.overview import overview
from multimodal_avm.ingest import parse_listings, read_listings, source_of
from multimodal_avm.model.valuation import Subjects
from multimodal_avm.report.home import home_report
from multimodal_avm.report.model import model_report
from multimodal_avm.review.corrections import corrected, signed_value

NAMED = 5


log = logging.getLogger(__name__)


def row_of(listings: pd.DataFrame, listing_id: str | None, number: int | None = None) -> int:
    """By its id, or by its `number` in the file, from 1. A file of one ad needs neither."""
    source, ids = source_of(listings), listings["listing_id"]
    if not len(ids):
        raise InputError(f"{source}: it holds no ads")
    if number is not None and not 1 <= number <= len(ids):
        raise InputError(f"{source}: there is no row {number}; it holds {len(ids):,} ads")
    if listing_id is None:
        if number is None and len(ids) > 1:
            raise InputError(f"{source}: it holds {len(ids):,} ads; choose one with --id, such as {ids.iloc[0]!r}")
        return (number or 1) - 1

    rows = np.flatnonzero(ids == listing_id.strip())
    if not len(rows):
        nearest = process.extractOne(listing_id, ids.tolist(), scorer=fuzz.ratio, processor=utils.default_process)
        raise InputError(f"{source}: no ad has the id {listing_id!r}; the nearest is {nearest[0]!r}")
    if number is not None:
        if number - 1 not in rows:
            raise InputError(f"{source}: row {number} has the id {ids.iloc[number - 1]!r}, not {listing_id!r}")
        return number - 1
    if len(listings.iloc[rows].astype("str").drop_duplicates()) > 1:
        named = ", ".join(map(str, rows[:NAMED] + 1)) + ", …" * (len(rows) > NAMED)
        raise InputError(f"{source}: the id {listing_id!r} is on different ads, in rows {named}; choose with --row")
    return int(rows[0])


def find_ad(avm: AVM, path: Path, listing_id: str | None, number: int | None, store: Path | None) -> pd.DataFrame:
    """One row of the file, with the store's corrections. No other ad's photos are downloaded."""
    offline = avm.config.model_copy(update={"read": avm.config.read.model_copy(update={"fetch_photos": False})})
    listings = read_listings(path, offline, avm.trained.conventions)
    row = row_of(listings, listing_id, number)
    return (corrected(listings, store) if store else listings).iloc[[row]]


def dossier_of(avm: AVM, ad: pd.DataFrame) -> Explanation:
    """For a frame of one ad."""
    ad = parse_listings(ad, avm.config, avm.trained.conventions)
    if len(ad) != 1:
        raise InputError(f"a report is on one ad, and the frame holds {len(ad):,}")
    asking = ad["price"].iloc[0] if "price" in ad else None
    return full_dossier(Subjects.of(ad, avm.trained, avm.encoders), avm.trained, avm.encoders, asking)


def report_on_home(
    avm: AVM, ad: pd.DataFrame, language: str = "en", purpose: str | None = None, store: Path | None = None
) -> str:
    """With a `store`, it shows the value that an appraiser has signed there."""
    home = dossier_of(avm, ad)
    if home.value is None:
        log.warning("the ad is %s, so its report gives the reason and no value", home.status)
    return home_report(home, language, signed_value(ad, store) if store else None, purpose)


def report_on_model(avm: AVM, language: str = "en") -> str:
    return model_report(overview(avm.trained, avm.config), language)
