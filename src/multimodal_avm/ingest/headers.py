"""Recognises headers, whatever their language, case and units."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from multimodal_avm import schema
from multimodal_avm.ingest.cells import fold
from multimodal_avm.ingest.units import AREA_UNIT, CURRENCY, area_unit_in

_WORDS = tomllib.loads(files(__package__).joinpath("headers.toml").read_text(encoding="utf-8"))
_BRACKETS = re.compile(r"\([^)]*\)|\[[^]]*]")
_PADDING = re.compile(
    r"^(?:(?:number|no|num|nb|n|nombre|numero|αριθμοσ|количество)(?: of| de)? |has ?|is )"
    r"| (?:count|number|num|no|in|en|em|σε|per|por|par|au|ανα|pcm|(?:per )?month)$"
)
_MAX_LENGTH = 100
_ALIASED = 1
_NESTED = 1000


def words_of(header: str) -> str:
    """`yearBuilt`, `YEAR_BUILT` -> `year built`."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))))


@lru_cache(4096)
def key_of(header: str) -> str:
    """The same for every spelling of one header."""
    return words_of(header).replace(" ", "") or header.strip()


def terms_of(header: str) -> str:
    """The header as the words round a number, in which to look for its unit."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header))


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
        if bare in ("", "per"):
            return {"price": _NESTED} if CURRENCY.search(terms) else {"area_m2": _ALIASED}
        return {name: rank + _NESTED * (name == "price") for name, rank in found.items() if name in _MEASURED}
    parent, dot, leaf = header.rpartition(".")
    if found or not dot or unusable(parent) == "a contact":
        return found
    inner = parent if key_of(leaf) in ("value", "amount") else leaf
    return {name: rank + _NESTED for name, rank in candidates(inner).items()}


def names_a_rent(header: str) -> bool:
    return any(f" {words_of(name)} " in f" {words_of(header)} " for name in _WORDS["prices"]["rent"].split(","))


def unusable(header: str) -> str | None:
    """Why a column outside the schema must not be a feature."""
    words = words_of(header[:_MAX_LENGTH])
    if "price" in candidates(header):
        return "gives the price away"
    return next(
        (why for why, pattern in _WORDS["unusable"].items() if re.search(pattern.replace("\n", ""), words)), None
    )


_MEASURED = ("area_m2", "lot_m2", "price")


@cache
def _names() -> dict[str, dict[str, int]]:
    aliases = _WORDS["columns"] | {"price": f"{_WORDS['columns']['price']}, {_WORDS['prices']['rent']}"}
    names: dict[str, dict[str, int]] = {}
    for name in (*schema.COLUMNS, "coordinates"):
        for rank, alias in enumerate([name, *filter(None, aliases.get(name, "").split(","))]):
            names.setdefault(key_of(alias), {}).setdefault(name, rank)
    return names
