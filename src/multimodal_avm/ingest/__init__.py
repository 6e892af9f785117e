"""Ads as they really come: files, feeds and pages, read into the listing table."""

from multimodal_avm.ingest.conventions import Conventions, conventions_of
from multimodal_avm.ingest.listings import parse_listings, read_listings
from multimodal_avm.ingest.market import Market, choose_market
from multimodal_avm.ingest.places import mend_places
from multimodal_avm.ingest.write import check_output, write_table

__all__ = [
    "Conventions",
    "Market",
    "check_output",
    "choose_market",
    "conventions_of",
    "mend_places",
    "parse_listings",
    "read_listings",
    "write_table",
]
