"""Merges the evidence from fields, prose and photos into one set of facts a listing."""

from multimodal_avm.facts.resolve import Facts, field_evidence, resolve

__all__ = ["Facts", "field_evidence", "resolve"]
