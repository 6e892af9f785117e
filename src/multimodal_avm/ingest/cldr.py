"""The words round an amount in every official language, from Unicode's CLDR. Loading them takes a quarter second."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from multimodal_avm.ingest.cells import fold


@cache
def multiples() -> dict[str, set[float]]:
    """What each word multiplies an amount by, in one language or another. A currency's sign multiplies by 1."""
    found = defaultdict(set)
    for locale in _locales():
        for sign in locale.get("currency_symbols", {}).values():
            found[_bare(sign)].add(1.0)
        for plurals in _tables(locale.get("compact_decimal_formats", {})):
            for size, form in (pair for forms in plurals.values() for pair in forms.items()):
                positive = form.pattern.partition(";")[0]
                found[_bare(positive)].add(int(size) / 10 ** (positive.count("0") - 1))
    return {word: sizes for word, sizes in found.items() if word}


@cache
def periods() -> dict[str, str]:
    """Each word for a `month`, a `week` or a `year`."""
    return {
        _bare(form): period
        for period in ("year", "week", "month")
        for locale in _locales()
        for forms in _tables(locale.get("unit_patterns", {}).get(f"duration-{period}", {}))
        for form in forms.values()
        if len(word := _bare(form)) > 2 or not word.isascii()
    }


def _bare(form: str) -> str:
    return re.sub(r"[0{}\s'./]", "", fold(form))


def _tables(widths: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (table for table in widths.values() if isinstance(table, dict))  # The others are aliases of these.


def _locales() -> Iterator[dict[str, Any]]:
    from babel import core, localedata

    spoken = core.get_global("territory_languages").values()
    official = {code for codes in spoken for code, use in codes.items() if use["official_status"]}  # type: ignore[index]
    return (localedata.load(code, merge_inherited=False) for code in sorted(filter(localedata.exists, official)))
