"""The words round a number in every official language, from Unicode's CLDR. Loading them takes a quarter second."""

import pickle
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from multimodal_avm.ingest.cells import fold, sole

_UNITS = {"duration-year": "year", "duration-week": "week", "duration-month": "month"}
_UNITS |= {"area-square-meter": "m2", "area-square-foot": "sqft", "area-hectare": "ha"}


@cache
def multiples() -> dict[str, set[float]]:
    """What each word multiplies an amount by, in one language or another. A currency's sign multiplies by 1."""
    found = defaultdict(set)
    for locale in _locales():
        for sign in locale.get("currency_symbols", {}).values():
            found[bare(sign)].add(1.0)
        for plurals in _tables(locale.get("compact_decimal_formats", {})):
            for size, form in (pair for forms in plurals.values() for pair in forms.items()):
                positive = form.pattern.partition(";")[0]
                found[bare(positive)].add(int(size) / 10 ** (positive.count("0") - 1))
    return {word: sizes for word, sizes in found.items() if word}


@cache
def units() -> dict[str, str]:
    """Each word for a period or a unit of area, with our name for it."""
    return {
        word: unit
        for key, unit in _UNITS.items()
        for locale in _locales()
        for forms in _tables(locale.get("unit_patterns", {}).get(key, {}))
        for word in map(bare, forms.values())
        if len(word) > 2 or not word.isascii()
    }


@cache
def months() -> dict[str, int]:
    """But for those in dispute: `listopad` is October in one language, and November in another."""
    found = defaultdict(set)
    for names in (names for one in _locales() for use in _tables(one.get("months", {})) for names in _tables(use)):
        for number, name in names.items():
            found[bare(name)].add(int(number))
    return {name: month for name, numbers in found.items() if (month := sole(numbers))}


def bare(form: str) -> str:
    return re.sub(r"[0{}#\s'./]", "", fold(form))


def _tables(widths: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (table for table in widths.values() if isinstance(table, dict))  # The others are aliases of these.


def _locales() -> Iterator[dict[str, Any]]:
    from babel import core, localedata

    spoken = core.get_global("territory_languages").values()
    official = {code for codes in spoken for code, use in codes.items() if use["official_status"]}
    for code in sorted(filter(localedata.exists, official)):
        # Babel's own `load` would merge each with its parents, which takes three times as long, and keep them all.
        yield pickle.loads(Path(localedata.resolve_locale_filename(code)).read_bytes())
