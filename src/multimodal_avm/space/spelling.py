"""Street addresses as people type them, brought to one spelling."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

from multimodal_avm import languages

LONGEST = 200

_TABLES = [table.get("geocoding", {}) for table in languages.tables("addresses").values()]


def _listed(key: str) -> list[str]:
    return [word for table in _TABLES for word in table.get(key, ())]


def _any_of(key: str) -> str:
    return f"(?:{'|'.join(map(re.escape, _listed(key)))})"


def _standard_forms(key: str) -> dict[str, str]:
    return {word: form for table in reversed(_TABLES) for form, words in table.get(key, {}).items() for word in words}


_STREET_TYPES, _ABBREVIATIONS = _standard_forms("street_types"), _standard_forms("abbreviations")
_FILLERS = set(_listed("fillers"))
_NUMBER_SIGN = re.compile(rf"\b{_any_of('number_signs')}[. ]*(?=\d)|\b{_any_of('no_number')}\b")
_FLAT = re.compile(rf"\b{_any_of('units')}\b[. ]*\d\w*")
_DOOR = re.compile(rf"\d{{1,5}}(?:[a-z]|{_any_of('door_suffixes')})?")
_TYPED_DOOR = re.compile(rf"0*(\d{{1,5}})[ -]?([a-z]\b|{_any_of('door_suffixes')}\b)?")


class Name(NamedTuple):
    kind: str  # such as street or square, or ""
    key: str  # without the words that people drop or shorten
    in_full: str  # with them, as a slip can fall in those too


class ParsedAddress(NamedTuple):
    """One way to read an address."""

    words: tuple[str, ...]
    number: str


@lru_cache(65_536)
def slug(text: str) -> str:
    return "_".join(_words(text))


def name_of(words: tuple[str, ...] | str) -> Name:
    parts = [*(_words(words) if isinstance(words, str) else words)]
    kind = ""
    if len(parts) > 1:
        # In `St John Street`, the first word is a saint.
        end = (
            -1
            if parts[-1] in _STREET_TYPES and (parts[0] not in _STREET_TYPES or parts[0] in _ABBREVIATIONS.values())
            else 0
        )
        kind = _STREET_TYPES[parts.pop(end)] if parts[end] in _STREET_TYPES else ""
    key = [_ABBREVIATIONS.get(word, word) for word in parts if word not in _FILLERS] or parts
    return Name(kind, " ".join(key), " ".join(parts))


def is_street_type(word: str) -> bool:
    return word in _STREET_TYPES


def is_like_street_type(word: str) -> bool:
    from rapidfuzz.distance import OSA

    return any(len(kind) > 3 and OSA.distance(word, kind) <= 1 for kind in _STREET_TYPES)


def door_of(number: str) -> str:
    """`12 B` and `12-b` are `12b`."""
    found = _TYPED_DOOR.match(anyascii(number).lower().strip())
    return found[1] + (found[2] or "") if found else ""


def parts_of(address: str) -> list[tuple[str, ...]]:
    text = _FLAT.sub(" ", _NUMBER_SIGN.sub(" ", anyascii(address[:LONGEST]).lower()))
    text = re.sub(r"(?<=[a-z]{3})(?=\d)", " ", text)
    return [words for part in re.split(r"[,;()\n]| - ", text) if (words := _words(part))]


def readings_of(parts: list[tuple[str, ...]]) -> Iterator[ParsedAddress]:
    """The likelier first. A number may be the door or part of the name, as in `Calle 29 de Abril 5`."""
    for at, words in enumerate(parts[:3]):
        beside = [other for other in (*parts[at + 1 : at + 2], *parts[:at][-1:]) if _DOOR.fullmatch(other[0])]
        yield ParsedAddress(words, door_of(" ".join(beside[0])) if beside else "")
        for cut in range(len(words) - 1, 0, -1):
            if _DOOR.fullmatch(words[cut]):
                yield ParsedAddress(words[:cut], door_of(" ".join(words[cut:])))
        if _DOOR.fullmatch(words[0]) and len(words) > 1:
            yield ParsedAddress(words[1:], words[0])
            if len(words) > 2 and _DOOR.fullmatch(words[0] + words[1]):
                yield ParsedAddress(words[2:], words[0] + words[1])


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[a-z0-9]+", anyascii(text).lower()))
