"""Turns a cell of prose, with its HTML and broken characters, into plain text."""

import html
import re
import unicodedata
from collections.abc import Callable

from multimodal_avm.text.traced import Traced

_ENTITY = re.compile(r"&(?:amp;)?#?\w{1,32};")
_TAG = re.compile(r"<(?:script|style)\b[^<>]*+>[^<]*+|<[/!]?+([a-z][a-z0-9:]*+|--)(?:[\s/][^<>]*+)?>", re.IGNORECASE)
_INLINE_TAGS = {"a", "b", "big", "em", "font", "i", "mark", "small", "span", "strong", "sub", "sup", "u"}
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\u20e3\ufe00-\ufe0f\ufeff]+")
_BLANK = r"\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffc-\uffff"
_ODD_SPACE = re.compile(rf"[{_BLANK}](?:[{_BLANK}]++|(?<![ \n])|\Z|(?<!..))", re.DOTALL)
_WORD = re.compile(r"\S+")
_LONGEST_WORD = 200  # normalising a run of combining marks takes quadratic time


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
