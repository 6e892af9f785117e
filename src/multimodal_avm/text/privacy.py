"""Removes contacts from text that is stored or shown."""

from multimodal_avm.text.cleaning import clean
from multimodal_avm.text.folding import fold
from multimodal_avm.text.masking.contacts import contacts
from multimodal_avm.text.traced import Span, Traced, merged

REMOVED = "[removed]"


def redact(text: str) -> str:
    """Replace phone numbers, emails, web addresses and contact names, and keep all else as it is."""
    return Traced(text).edited((start, end, REMOVED) for start, end in private_spans(text)).text


def private_spans(text: str) -> list[Span]:
    """What `redact` replaces, in order."""
    plain = clean(text)
    spans = [plain.original_span(*span) for span in contacts(plain.text, fold(plain.text))]
    if "<" in text:  # a link's target is inside its tag
        spans += contacts(text, fold(text))
    return list(merged(spans, text, across=" "))
