"""Ads as they really come: files, feeds and pages, read into the listing table."""

from multimodal_avm.ingest.columns import Conventions, conventions_of, path_of, source_of
from multimodal_avm.ingest.listings import parse_listings, read_listings
from multimodal_avm.ingest.market import Market, choose_market, mend_places
from multimodal_avm.ingest.write import check_output, write_table

__all__ = [
    "Conventions",
    "Market",
    "check_output",
    "choose_market",
    "conventions_of",
    "mend_places",
    "parse_listings",
    "path_of",
    "read_listings",
    "source_of",
    "write_table",
]
