"""Ads as they really come: files, feeds and pages, read into the listing table."""

from multimodal_avm.ingest.conventions import Conventions, conventions_of, path_of, source_of
from multimodal_avm.ingest.listings import parse_listings, read_listings, with_photos
from multimodal_avm.ingest.market import Market, choose_market, mend_places
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.registers import basis_of
from multimodal_avm.ingest.write import check_output, write_table

__all__ = [
    "Conventions",
    "ListingParser",
    "Market",
    "basis_of",
    "check_output",
    "choose_market",
    "conventions_of",
    "mend_places",
    "parse_listings",
    "path_of",
    "read_listings",
    "source_of",
    "with_photos",
    "write_table",
]
