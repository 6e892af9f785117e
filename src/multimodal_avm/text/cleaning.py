"""Turns a cell of prose into plain or folded text, in which a span can still be traced to the original."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass

Span = tuple[int, int]
Edit = tuple[int, int, str]

_ENTITY = re.compile(r"&(?:amp;)?#?\w{1,32};")
_TAG = re.compile(r"<(?:script|style)\b[^<>]*+>[^<]*+|<[/!]?+([a-z][a-z0-9:]*+|--)(?:[\s/][^<>]*+)?>", re.IGNORECASE)
_INLINE_TAGS = {"a", "b", "big", "em", "font", "i", "mark", "small", "span", "strong", "sub", "sup", "u"}
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\u20e3\ufe00-\ufe0f\ufeff]+")
_BLANK = r"\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffc-\uffff"
_ODD_SPACE = re.compile(rf"[{_BLANK}](?:[{_BLANK}]++|(?<![ \n])|\Z|(?<!..))", re.DOTALL)
_WORD = re.compile(r"\S+")
_LONGEST_WORD = 200  # normalising a run of combining marks takes quadratic time

_GREEK, _CYRILLIC = "Ά-ώ", "Ѐ-ӿ"
_TO_GREEK = str.maketrans("ABEZHIKMNOPTYXaikopuvx", "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧαικορυνχ")
_TO_CYRILLIC = str.maketrans("ABCEHKMOPTXYacekopxy", "АВСЕНКМОРТХУасекорху")
_OTHER_SCRIPT = re.compile(f"[{_GREEK}{_CYRILLIC}]")
_MIXED = re.compile(f"[A-Za-z](?:(?=[{_GREEK}{_CYRILLIC}])|(?<=[{_GREEK}{_CYRILLIC}].))")
_WORD_WITH_LATIN = re.compile(r"(?<![^\W\d])(?=[^\W\dA-Za-z]*+[A-Za-z])[^\W\d]++")
_PLAIN = dict(zip("ςµ’‘`´ʼ΄–—−‐‑ºªᵉ²³ı٫٬，：", "σμ''''''-----°°e²³i.,,:", strict=True))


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


def clean(raw: str) -> Traced:
    text = Traced(raw)
    if "&" in raw:
        text = _substitute(text, _ENTITY, lambda entity: html.unescape(html.unescape(entity[0])))
    if "<" in text.text:
        text = _substitute(text, _TAG, lambda tag: "" if (tag[1] or "").lower() in _INLINE_TAGS else "\n")
    text = _substitute(text, _INVISIBLE, lambda _: "")
    if not unicodedata.is_normalized("NFC", text.text):
        text = _substitute(text, _WORD, lambda word: unicodedata.normalize("NFC", word[0][:_LONGEST_WORD]))
    return tidy_spaces(text)


def tidy_spaces(text: Traced) -> Traced:
    return _substitute(text, _ODD_SPACE, _plain_space)


def _plain_space(blank: re.Match[str]) -> str:
    if blank.start() == 0 or blank.end() == len(blank.string):
        return ""
    return "\n" if "\n" in blank[0] or "\r" in blank[0] else " "


def _substitute(text: Traced, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]) -> Traced:
    return text.edited((found.start(), found.end(), replace(found)) for found in pattern.finditer(text.text))


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_character(chr(code))
        return folded


def _fold_character(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isdecimal():
        return str(int(character))
    parts = unicodedata.normalize("NFKD", character)
    return (parts[0] if all(map(unicodedata.combining, parts[1:])) else character).lower()[0]


_FOLDS = _Folds()


def fold(text: str) -> str:
    if _OTHER_SCRIPT.search(text) and _MIXED.search(text):
        text = _WORD_WITH_LATIN.sub(_in_one_script, text)
    return text.translate(_FOLDS)


def _in_one_script(word: re.Match[str]) -> str:
    other = _OTHER_SCRIPT.search(word[0])
    if other is None:
        return word[0]
    return word[0].translate(_TO_GREEK if other[0] < "Ѐ" else _TO_CYRILLIC)
