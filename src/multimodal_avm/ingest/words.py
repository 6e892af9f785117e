"""The words of headers and cells, gathered from every language's folder, and the units and currencies among them.

A place is a file and its keys: `cells.floors` is the table `floors` in each `cells.toml`.
"""

import os
import re
import unicodedata
from typing import Any

from multimodal_avm import languages
from multimodal_avm.errors import InputError

# Between patterns, as between words, unless it is in `[.,]` or `{1,2}`.
_COMMA = re.compile(r", *(?![^\[{]*[\]}])")
_ACCENT = re.compile("[\u0300-\u036f]")


def unaccented(text: str) -> str:
    """Also without compatibility forms, and with Korean syllables as their letters."""
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))


def word_list(place: str) -> list[str]:
    """The words that stand between commas, language after language."""
    return [word.strip() for text in _entries(place, str).values() for word in text.split(",") if word.strip()]


def pattern(place: str) -> str:
    """A regular expression for what any language's matches."""
    patterns = {path: _COMMA.sub("|", text.replace("\n", "")) for path, text in _entries(place, str).items() if text}
    if os.environ.get("MAVM_EXTENSIONS"):  # Otherwise all are ours, and compiling them twice would slow every start.
        for path, text in patterns.items():
            try:
                re.compile(f"(?:{text})")
            except re.error as error:
                raise InputError(f"{path}: `{place.partition('.')[2]}` is no regular expression: {error}") from error
    return unaccented(f"(?:{'|'.join(patterns.values()) or '(?!)'})")


def word_lists(place: str) -> dict[str, list[str]]:
    return {key: word_list(f"{place}.{key}") for table in _entries(place, dict).values() for key in table}


def patterns(place: str) -> dict[str, str]:
    keys = dict.fromkeys(key for table in _entries(place, dict).values() for key in table)
    return {key: pattern(f"{place}.{key}") for key in keys}


def _entries(place: str, kind: type) -> dict[str, Any]:
    """By the file that has one."""
    job, *keys = place.split(".", 2)
    entries = {}
    for code, table in languages.tables(job).items():
        entry = table.get(keys[0], {}).get(keys[1]) if len(keys) > 1 else table.get(keys[0])
        if entry is not None:
            entries[path := f"languages/{code}/{job}.toml"] = entry
            if not isinstance(entry, kind):
                raise InputError(f"{path}: `{'.'.join(keys)}` must be {'a string' if kind is str else 'a table'}")
    return entries


METRE = f"(?:{'|'.join(word_list('cells.metre'))})"
# Any digit but the 2 of `m2` or `ft2`.
OTHER_DIGIT = "".join(f"(?<!{letter})" for letter in (*word_list("cells.metre"), "t")) + r"\d"
SQUARE_METRES = {"m2": 1.0, "sqft": 0.09290304, "sqyd": 0.83612736, "acre": 4046.8564224, "ha": 1e4, "stremma": 1e3}
SQUARE_METRES |= {"sotka": 100.0, "tsubo": 3.305785, "marla": 25.29285, "kanal": 505.857}
_AREA_UNITS = "|".join(f"(?P<{unit}>{pattern(f'cells.area_units.{unit}')})" for unit in SQUARE_METRES)
AREA_UNIT = re.compile(rf"(?<![^\W\d])(?:{_AREA_UNITS})(?![^\W_])")

DOLLAR = "$"
# Known by their codes, even if no language names them.
_CODES = "AED ARS CHF CLP COP DKK EGP HUF KES KWD MAD NOK PKR QAR RSD SAR SEK TND TWD UYU ZAR"
_NAMES = word_lists("cells.currencies")
CURRENCIES = {word: code for code in (*_CODES.split(), *_NAMES) for word in (code.lower(), *_NAMES.get(code, ()))}
CURRENCY = re.compile(
    "|".join(
        ("(?<![^\\W\\d])" if word[0].islower() else "")
        + re.escape(word)
        + ("(?![^\\W\\d])" if word[-1].islower() else "")
        for word in sorted(CURRENCIES, key=len, reverse=True)
    )
)


def area_unit_in(words: str) -> str | None:
    return found.lastgroup if (found := AREA_UNIT.search(words)) else None


def currency_in(words: str) -> str | None:
    """An ISO code, or `$`, which many countries use."""
    codes = [CURRENCIES[word] for word in CURRENCY.findall(words)]
    return next((code for code in codes[:2] if code != DOLLAR), codes[0] if codes else None)
