"""Finds the ads that are one home."""

from multimodal_avm.link.links import Links, find_homes, link_listings
from multimodal_avm.link.matcher import RepostMatcher
from multimodal_avm.link.merge import merge_homes

__all__ = ["Links", "RepostMatcher", "find_homes", "link_listings", "merge_homes"]
