"""Erases a listing from everything that we keep."""

import logging
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd

from multimodal_avm.config import Config, as_config
from multimodal_avm.encoders import cache
from multimodal_avm.encoders.pixels import photo_bytes
from multimodal_avm.encoders.text import text_digest
from multimodal_avm.errors import InputError, PhotoError
from multimodal_avm.ingest import read_listings
from multimodal_avm.ingest.downloads import downloaded, erase_downloads
from multimodal_avm.ingest.tables import LISTINGS, PAGES
from multimodal_avm.ingest.web.store import open_page_store
from multimodal_avm.store.database import Store
from multimodal_avm.text import masked_texts

log = logging.getLogger(__name__)


def forget(
    listing_id: str,
    config: Config,
    *,
    store: Path | None = None,
    scraped: Path | None = None,
    ads: Path | None = None,
    model: Path | None = None,
    new_model: Path | None = None,
    registry: Path | None = None,
) -> None:
    """A place that doesn't hold the listing is named and passed over; it is an error only if none does."""
    if scraped and not (scraped / PAGES).is_file():
        raise InputError(f"{scraped}: not a folder that `mavm scrape` wrote")
    config = as_config(config, read={"fetch_photos": False})
    # All that can be refused comes before anything is changed.
    files = [path for path in (ads, scraped and scraped / LISTINGS) if path]
    found = {path: _rows_of(listing_id, path, config) for path in files}
    holds = {path: not rows.empty for path, rows in found.items()}
    digests = {digest for rows in found.values() for digest in _digests(rows)}
    knows_content = any(holds.values())
    with ExitStack() as stack:
        if model:
            from multimodal_avm.avm import AVM

            trained = AVM.load(model, config)
            holds[model] = False
            with suppress(InputError):
                trained, holds[model] = trained.without([listing_id]), True
        pages = stack.enter_context(open_page_store(scraped)) if scraped else None
        if store:
            # Its transaction ends last, so a failure leaves the digests there for another try.
            opened = stack.enter_context(Store(store))
            holds[store] = False
            with suppress(InputError):
                stored = opened.erase(listing_id)
                digests, holds[store] = digests | set(stored or ()), True
                knows_content |= stored is not None
        if registry:
            from multimodal_avm.registry.changes import erase

            holds[registry] = erase(registry, listing_id, config)
        if not any(holds.values()):
            raise InputError(f"no listing {listing_id!r} in {', '.join(map(str, holds))}")

        if model and holds[model]:
            trained.save(new_model or model)
            log.info("wrote %s, a new version of the model without it", new_model or model)
        _erase_cached(digests, knows_content)
        cache.erase_values(listing_id)
        if pages and pages.erase(listing_id):
            pages.export(config)
            log.info("erased it from %s", scraped)
    for path in (path for path in (store, registry) if path and holds[path]):
        log.info("erased it from %s", path)
    for path in (path for path, held in holds.items() if not held):
        log.warning("%s does not hold it", path)


def _rows_of(listing_id: str, path: Path, config: Config) -> pd.DataFrame:
    listings = read_listings(path, config)
    return listings[listings["listing_id"] == listing_id].reset_index(drop=True)


def _digests(rows: pd.DataFrame) -> list[str]:
    digests = [text_digest(text) for text in masked_texts(rows) if text]
    for path in downloaded(path for paths in rows.get("photos", ()) for path in paths):
        with suppress(PhotoError):
            digests.append(cache.digest_of(photo_bytes(path)))
    return digests


def _erase_cached(digests: set[str], content_known: bool) -> None:
    if content_known:
        log.info("erased %d cached encodings and %d downloaded photos", cache.erase(digests), erase_downloads(digests))
        return
    # Entries are filed by content, and a model keeps none.
    with suppress(FileNotFoundError):
        shutil.rmtree(cache.cache_folder() / "listings")
    log.info("emptied the cache of all listings; with --ads or --store, only this one's entries would go")
