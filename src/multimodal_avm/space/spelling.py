"""Street addresses as people type them, brought to one spelling."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

LONGEST = 200

_KINDS = {
    "street": "calle c cl cll carrer rua r rue street st str strasse odos od ulitsa ul via",
    "avenue": "avenida av avd avda avinguda avenue ave leoforos leof prospekt viale",
    "square": "plaza pl plz pza plza placa praca pca place square sq plateia plat piazza ploshchad platz",
    "walk": "paseo po pso passeig passeio promenade",
    "road": "carretera ctra crta estrada estr route rte road rd shosse",
    "lane": "camino cno cmno cami caminho chemin ch lane ln",
    "passage": "pasaje pje psje passatge passage travesia trav travessa tv pereulok",
    "alley": "callejon cjon beco impasse imp",
    "boulevard": "bulevar boulevard bd blvd bulvar",
    "alameda": "alameda allee",
    "drive": "drive",
    "court": "court ct",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_SHORT = {
    "dr": "doctor doutor docteur",
    "dra": "doctora doutora",
    "st": "saint",
    "ste": "sainte",
    "sta": "santa",
    "sto": "santo",
    "gral": "general gen",
    "prof": "profesor professor professeur",
    "ing": "ingeniero engenheiro eng",
    "pres": "presidente president pdte",
    "cel": "coronel",
    "ntra": "nuestra nossa",
    "sra": "senora senhora",
    "fco": "francisco",
    "ag": "agiou agias agios agia",
    "n": "north",
    "s": "south",
    "w": "west",
}
_SHORT_OF = {word: short for short, words in _SHORT.items() for word in words.split()}
_FILLERS = {"de", "del", "la", "las", "el", "los", "do", "da", "dos", "das", "du", "des", "le", "les", "d", "l", "y"}
_FILLERS |= {"i", "the", "of"}
_NUMBER_SIGN = re.compile(r"\b(?:no|n|ndeg|num|numero|nr|ar)[. ]*(?=\d)|\bs/n\b")
_FLAT = re.compile(r"\b(?:apt|apartment|flat|unit|suite|piso|planta|puerta|esc|bloque|portal|kv)\b[. ]*\d\w*")
_DOOR = re.compile(r"\d{1,5}(?:[a-z]|bis)?")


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
        end = -1 if parts[-1] in _KIND_OF and (parts[0] not in _KIND_OF or parts[0] == "st") else 0
        kind = _KIND_OF[parts.pop(end)] if parts[end] in _KIND_OF else ""
    key = [_SHORT_OF.get(word, word) for word in parts if word not in _FILLERS] or parts
    return Name(kind, " ".join(key), " ".join(parts))


def is_a_kind(word: str) -> bool:
    return word in _KIND_OF


def is_like_a_kind(word: str) -> bool:
    from rapidfuzz.distance import OSA

    return any(len(kind) > 3 and OSA.distance(word, kind) <= 1 for kind in _KIND_OF)


def door_of(number: str) -> str:
    """`12 B` and `12-b` are `12b`."""
    found = re.match(r"0*(\d{1,5})[ -]?([a-z]\b|bis\b)?", anyascii(number).lower().strip())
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
