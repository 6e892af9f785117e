"""The two reports of `mavm explain`, from a model and a file."""

import logging
from pathlib import Path

import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.errors import InputError
from multimodal_avm.explain.dossier import Dossier, full_dossier
from multimodal_avm.explain.lookup import row_of
from multimodal_avm.explain.overview import overview
from multimodal_avm.ingest import parse_listings, read_listings
from multimodal_avm.model.valuation import Subjects
from multimodal_avm.ops.corrections import corrected, signed_value
from multimodal_avm.report.home import home_report
from multimodal_avm.report.model import model_report

log = logging.getLogger(__name__)


def find_ad(avm: AVM, path: Path, listing_id: str | None, number: int | None, store: Path | None) -> pd.DataFrame:
    """One row of the file, with the store's corrections. No other ad's photos are downloaded."""
    offline = avm.config.model_copy(update={"read": avm.config.read.model_copy(update={"fetch_photos": False})})
    listings = read_listings(path, offline, avm.trained.conventions)
    row = row_of(listings, listing_id, number)
    return (corrected(listings, store) if store else listings).iloc[[row]]


def dossier_of(avm: AVM, ad: pd.DataFrame) -> Dossier:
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
