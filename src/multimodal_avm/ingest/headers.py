"""Recognises headers, whatever their language, case and units."""

import re
from functools import cache, lru_cache

from multimodal_avm import schema
from multimodal_avm.ingest.cells import fold
from multimodal_avm.ingest.words import AREA_UNIT, CURRENCY, area_unit_in, pattern, patterns, word_list, word_lists

UNNAMED = re.compile(r"(?:Unnamed: \d+)?")

_BRACKETS = re.compile(r"\([^)]*\)|\[[^]]*]")
_PADDING = re.compile(
    f"^(?:{pattern('columns.count')}(?: {pattern('columns.of')})? |{pattern('columns.before_header')})"
    f"| {pattern('columns.after_header')}$"
)
_PER = pattern("columns.per")
_OTHER_PRICE = f"^(?=.*{pattern('columns.price')})(?=.*{pattern('columns.other_price')})"
_UNUSABLE = patterns("columns.unusable")
_RENTS = word_list("columns.rent")
_PARTS = word_lists("columns.parts")
_BASES, _VAGUE_BASES = patterns("columns.bases"), patterns("columns.vague_bases")
# By the Latin letter, and the block of Unicode that its twin is in.
_LOOKALIKES = {(latin, ord(twin) >> 8): twin for latin, twin in word_list("columns.lookalikes")}  # type: ignore[str-unpack]
_MEASURED = (*schema.AREAS, "price")
_MAX_LENGTH = 100
_ALIASED = 1
_NESTED = 1000


def spaced(header: str) -> str:
    """`yearBuilt`, `year_Built` -> `year Built`. Latin letters typed into a word of another script become its own."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).split()
    return " ".join("".join(_LOOKALIKES.get((c, ord(max(word)) >> 8), c) for c in word) for word in words)


@lru_cache(4096)
def words_of(header: str) -> str:
    """`yearBuilt`, `YEAR_BUILT` -> `year built`."""
    return " ".join(re.findall(r"[^\W_]+", fold(spaced(header))))


@lru_cache(4096)
def key_of(header: str) -> str:
    """The same for every spelling of one header."""
    return words_of(header).replace(" ", "") or header.strip()


def terms_of(header: str) -> str:
    """The header as the words round a number, in which to look for its unit."""
    return fold(spaced(header))


@lru_cache(4096)
def candidates(header: str) -> dict[str, int]:
    """The columns that a header may name, each with its rank among that column's names; 0 is its own."""
    if len(header) > _MAX_LENGTH:
        return {}
    if exact := _names().get(key_of(header)):
        return exact
    terms = terms_of(header)
    bare = _PADDING.sub("", words_of(CURRENCY.sub(" ", AREA_UNIT.sub(" ", _BRACKETS.sub(" ", terms)))))
    found = {name: rank + _ALIASED for name, rank in _names().get(bare.replace(" ", ""), {}).items()}
    if area_unit_in(terms):
        # A price per m², such as `€/m²`, is the price only if there is no other.
        if re.fullmatch(f"{_PER}?", bare):
            return (
                {"price": _NESTED} if CURRENCY.search(terms) or re.match(f"{_PER} ", terms) else {"area_m2": _ALIASED}
            )
        return {name: rank + _NESTED * (name == "price") for name, rank in found.items() if name in _MEASURED}
    parent, dot, leaf = header.rpartition(".")
    if found or not dot or unusable(parent) == "a contact":
        return found
    inner = parent if key_of(leaf) in map(key_of, word_list("columns.amount")) else leaf
    return {name: rank + _NESTED for name, rank in candidates(inner).items()}


@lru_cache(4096)
def named_in_part(header: str) -> frozenset[str]:
    """The roles that its known words agree on. `parking price` and `previous date` name `other`."""
    terms = terms_of(header[:_MAX_LENGTH])
    words, start = words_of(AREA_UNIT.sub(" ", terms)).split(), 0
    named = [{"area_m2", "lot_m2"}] if area_unit_in(terms) else []
    while start < len(words):
        runs = ((end, _part_names().get("".join(words[start:end]))) for end in range(len(words), start, -1))
        start, roles = next(((end, roles) for end, roles in runs if roles), (start + 1, None))
        named += [roles] if roles else []
    return frozenset((set.intersection(*named) or {"other"}) if named else ())


def basis_named(header: str, vaguely: bool = False) -> str | None:
    """`sales` for `price paid` or `deed date`, and `asking` for `list price`. An ad has a `sale price` too."""
    bases = _VAGUE_BASES if vaguely else _BASES
    return next((basis for basis, words in bases.items() if re.search(words, words_of(header))), None)


def names_a_rent(header: str) -> bool:
    return any(f" {words_of(name)} " in f" {words_of(header)} " for name in _RENTS)


def unusable(header: str) -> str | None:
    """Why a column outside the schema must not be a feature."""
    words = words_of(header[:_MAX_LENGTH])
    if "price" in candidates(header):
        return "gives the price away"
    why = next((why for why, headers in _UNUSABLE.items() if re.search(headers, words)), None)
    return why or ("gives the price away" if re.search(_OTHER_PRICE, words) else None)


@cache
def _names() -> dict[str, dict[str, int]]:
    names: dict[str, dict[str, int]] = {}
    for name in (*schema.COLUMNS, "coordinates"):
        last = _RENTS if name == "price" else word_list(f"columns.vague.{name}")
        added = schema.ADDED_HEADERS.get(name, ())
        for rank, alias in enumerate([name, *word_list(f"columns.columns.{name}"), *added, *last]):
            names.setdefault(key_of(alias), {}).setdefault(name, rank)
    return names


@cache
def _part_names() -> dict[str, set[str]]:
    names = {key: set(found) for key, found in _names().items()}
    for role, parts in _PARTS.items():
        for part in parts:
            names.setdefault(key_of(part), set()).add(role)
    return names
