"""Ads as they really come: files, feeds and pages, read into the listing table."""

from multimodal_avm.ingest.conventions import Conventions, conventions_of
from multimodal_avm.ingest.listings import parse_listings, read_listings
from multimodal_avm.ingest.write import check_output, write_table

__all__ = ["Conventions", "check_output", "conventions_of", "parse_listings", "read_listings", "write_table"]
