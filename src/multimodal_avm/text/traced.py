"""Text that remembers its edits, so that a span of it can be traced to the original."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

Span = tuple[int, int]
Edit = tuple[int, int, str]


@dataclass(frozen=True, slots=True)
class Traced:
    text: str
    source: "Traced | None" = None
    new_spans: tuple[Span, ...] = ()
    old_spans: tuple[Span, ...] = ()

    def edited(self, edits: Iterable[Edit]) -> "Traced":
        """Apply replacements, which are in order and don't overlap."""
        parts: list[str] = []
        new_spans, old_spans = [], []
        done = shift = 0
        for start, end, replacement in edits:
            parts += (self.text[done:start], replacement)
            new_spans.append((start + shift, start + shift + len(replacement)))
            old_spans.append((start, end))
            shift += len(replacement) - (end - start)
            done = end
        if not parts:
            return self
        return Traced("".join(parts) + self.text[done:], self, tuple(new_spans), tuple(old_spans))

    def original_span(self, start: int, end: int) -> Span:
        if self.source is None:
            return start, end
        if edit := bisect_right(self.new_spans, start, key=_start):
            new, old = self.new_spans[edit - 1], self.old_spans[edit - 1]
            start = old[0] if start < new[1] else old[1] + start - new[1]
        if edit := bisect_left(self.new_spans, end, key=_start):
            end = self.old_spans[edit - 1][1] + max(end - self.new_spans[edit - 1][1], 0)
        return self.source.original_span(start, end)


def _start(span: Span) -> int:
    return span[0]


def merged(spans: Iterable[Span], text: str, across: str = "") -> list[Span]:
    """Join the spans that overlap, or that only characters of `across` keep apart."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip(across):
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined
