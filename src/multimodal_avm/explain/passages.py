"""An ad's prose in pieces: its sentences, and the spans that state facts. Offsets are into the cell as written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from multimodal_avm.text.cleaning import Span, clean
from multimodal_avm.text.masking.contacts import REMOVED, private_spans
from multimodal_avm.text.rules.language import languages

_STOP = re.compile(r"\n|[.!?;…]++[\"»”)]?+ ?|[。！？]")
# A short word that is no unit after a number: `St. John`, `ул. Ленина` and `Ε.Ο. Αθηνών`, but not `500 m. It`.
_SHORT_WORD = re.compile(r"(?<![\w²])(?<!\d\s)[^\W\d_]{1,3}\Z")


@dataclass
class Piece:
    text: str
    fields: list[str]  # the facts that these words state


def sentences(cell: str) -> list[Span]:
    """A line break ends one too, as ads are often lists."""
    cleaned = clean(cell)
    text = cleaned.text
    edges = [0, *(stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, stop)), len(text)]
    spans = ((start, start + len(text[start:end].rstrip())) for start, end in pairwise(edges))
    return [cleaned.original_span(start, end) for start, end in spans if any(map(str.isalpha, text[start:end]))]


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    following = text[stop.end() : stop.end() + 2]
    if stop[0][0] in "\n。！？":
        return True
    if following[:1].islower() or not following.strip():
        return False
    if not stop[0].endswith(" "):  # a space left out, unlike the point in `2.5` or `Ε.Ο.`
        return following.istitle() and following.isalpha() and text[max(stop.start() - 3, 0) : stop.start()].islower()
    short = _SHORT_WORD.search(text, max(stop.start() - 3, 0), stop.start()) if stop[0] == ". " else None
    if not short or any(short[0].lower() in known.whole_words for known in languages().values()):
        return True
    if text.endswith(".", 0, short.start()):  # `τ.μ.` ends sentences, and initials don't
        return short[0].islower()
    return len(short[0]) == 3 and not short[0].istitle()


def pieces(cell: str, marks: list[tuple[int, int, str]]) -> list[Piece]:
    """The whole cell without its contacts, cut wherever a mark (start, end, field) begins or ends."""
    private = private_spans(cell)
    edges = sorted({0, len(cell), *(edge for mark in marks for edge in mark[:2])})
    found = [
        Piece(shown(cell, span, private), sorted({field for start, end, field in marks if start <= span[0] < end}))
        for span in pairwise(edges)
    ]
    return [piece for piece in found if piece.text]


def shown(cell: str, span: Span, private: list[Span]) -> str:
    """A span of the cell. Contacts are found in the whole cell, since a cut could hide one from the finder."""
    return "".join(_outside(cell, *span, private))


def _outside(cell: str, start: int, end: int, private: list[Span]) -> Iterator[str]:
    for first, last in private:
        if first < end and last > start:
            yield cell[start:first] + REMOVED * (first >= start)
            start = last
    yield cell[start:end]
