"""The listing table: its columns, and the facts among them, which `facts.toml` defines."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, StrictBool, model_validator

from multimodal_avm.errors import InputError
from multimodal_avm.languages import EXTENSION_FILES, EXTENSIONS, parsed, validated

IDENTITY = ("listing_id", "source", "url")
PROSE = ("title", "description")
PLACE = ("lat", "lon", "address", "postcode", "district", "building_id")

# What an appraiser says of a row, as a JSON object: a value for each field, and lists under the keys below.
CORRECTED = "_appraisers_word"
STRUCK, ADDED, SAME, APART = "_struck", "_added", "_same", "_apart"

# What reading found wrong with a row, as packed reasons. A rejected row gets no value; a doubted one is `review`.
REJECTED = "_rejected"
DOUBTS = "_doubts"

# Best first.
GREEK_ENERGY_SCALE = ("Α+", "Α", "Β+", "Β", "Γ", "Δ", "Ε", "Ζ", "Η")
LATIN_ENERGY_SCALE = ("A+", "A", "B", "B-", "C", "D", "E", "F", "G")

_BEFORE_FACTS = (*IDENTITY, "date", "price", "currency", "deal")
_AFTER_FACTS = (*PLACE, *PROSE, "photos", CORRECTED)
# The names of the model's own inputs, and of the columns that commands write beside the facts.
_RESERVED = re.compile(
    r"(photo|space|geocode|energy_proxy|energy_efficient)(_.*)?"
    r"|coordinates|location|place|text|words|letters|doubt|correction|status|reason|value"
)
# The keys that an entry needs for its type. No other type may have them.
_NEEDED = {"range": "number", "values": "choice", "meaning": "flag"}


class FactWords(BaseModel, extra="forbid"):
    """What one language calls a fact."""

    label: str = ""
    meaning: str = ""  # of a flag
    values: dict[str, str] = {}
    phrases: dict[str, str] = {}  # by value, as under `[stated]` in a language's rules
    headers: tuple[str, ...] = ()


class FactDefinition(BaseModel, extra="forbid"):
    type: Literal["number", "choice", "yes_or_no", "flag", "open"]
    group: Literal["size", "location", "age", "condition", "type", "amenities", "energy", "other"] = "other"
    range: tuple[int | FiniteFloat, int | FiniteFloat] | None = None  # values outside it can't describe a home
    values: tuple[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")], ...] = ()
    # Where an ad states several values, the earlier here says more: `renovated flat with a new kitchen` is `full`.
    precedence: tuple[StrictBool | str, ...] = ()
    # A better home is never worth less. A choice lists its values from the worst to the best.
    order: Literal["rising", "falling"] | tuple[str, ...] = ()
    meaning: str = ""
    words: dict[str, FactWords] = {}  # by language

    @property
    def written_values(self) -> tuple[str, ...]:
        """As rules and labels write them. Numbers and open facts have no such list."""
        return ("true", "false") if self.type in ("yes_or_no", "flag") else self.values

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for key, kind in _NEEDED.items():
            if bool(getattr(self, key)) != (self.type == kind):
                raise ValueError(f"a {kind} needs `{key}`" if self.type == kind else f"only a {kind} has `{key}`")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` must be the lowest value, then the highest")
        if len({value.lower() for value in self.values} - {"ignore"}) < len(self.values):
            raise ValueError("`values` must all differ, and none may be `ignore`")
        if self.precedence and set(self.precedence) != set(self.values or (True, False)):
            raise ValueError("`precedence` must list each of the fact's values")
        if self.order and (
            self.type == "flag" or sorted(self.order * (type(self.order) is tuple)) != sorted(self.values)
        ):
            raise ValueError("`order` must list each value of a choice, or be `rising` or `falling`; a flag has none")
        for code, words in self.words.items():
            if self.type != "number" and (unknown := words.values.keys() - self.written_values):
                raise ValueError(f"`words.{code}.values`: `{min(unknown)}` is none of {', '.join(self.written_values)}")
        return self


def _definitions(content: bytes, path: Path) -> dict[str, FactDefinition]:
    return validated(parsed(content, path), dict[str, FactDefinition], path)


def _added_definitions(taken: set[str]) -> dict[str, FactDefinition]:
    added = _definitions(EXTENSION_FILES.get("facts.toml", b""), ADDED_FACTS_FILE)
    for name, fact in added.items():
        if not re.fullmatch("[a-z][a-z0-9_]*", name):
            raise InputError(f"{ADDED_FACTS_FILE}: `{name}`: a fact's name is in small letters, digits and `_`")
        if name in taken or _RESERVED.fullmatch(name):
            raise InputError(f"{ADDED_FACTS_FILE}: `{name}`: the package uses this name; choose another")
        if fact.type == "open":
            raise InputError(f"{ADDED_FACTS_FILE}: `{name}.type`: an added fact can't be open; make it a choice")
    return added


def _of_type(kind: str) -> tuple[str, ...]:
    return tuple(name for name, fact in DEFINITIONS.items() if fact.type == kind)


ADDED_FACTS_FILE = EXTENSIONS / "facts.toml"
_OUR_FILE = Path(__file__).with_name("facts.toml")
_OUR_FACTS = _definitions(_OUR_FILE.read_bytes(), _OUR_FILE)
DEFINITIONS = _OUR_FACTS | _added_definitions({*_BEFORE_FACTS, *_OUR_FACTS, *_AFTER_FACTS})

NUMERIC_FACTS = _of_type("number")
CHOICE_FACTS = {name: DEFINITIONS[name].values for name in _of_type("choice")}
BOOLEAN_FACTS = _of_type("yes_or_no")
OPEN_FACTS = _of_type("open")
FLAGS = {name: DEFINITIONS[name].meaning for name in _of_type("flag")}
YES_OR_NO = (*BOOLEAN_FACTS, *FLAGS)
# Under these headers a number is the portal's own scale, which only the model can learn.
GRADED = (*CHOICE_FACTS, "energy_class")
WORDED_FACTS = (*CHOICE_FACTS, *BOOLEAN_FACTS, *OPEN_FACTS, *FLAGS)
FACTS = (*NUMERIC_FACTS, *WORDED_FACTS)
POSSIBLE = {name: fact.range for name, fact in DEFINITIONS.items() if fact.range}
ORDERS = {name: fact.order for name, fact in DEFINITIONS.items() if fact.order}
AREAS = tuple(name for name in NUMERIC_FACTS if name.endswith("_m2"))
YEARS = tuple(name for name in NUMERIC_FACTS if "year" in name.split("_"))

NUMBERS = ("price", "lat", "lon", *NUMERIC_FACTS)
COLUMNS = (*_BEFORE_FACTS, *FACTS, *_AFTER_FACTS)

# The facts from MAVM_EXTENSIONS, and other headers for the columns of each, best first.
ADDED_FACTS = tuple(name for name in DEFINITIONS if name not in _OUR_FACTS)
ADDED_HEADERS = {
    name: tuple(header for words in DEFINITIONS[name].words.values() for header in words.headers)
    for name in ADDED_FACTS
}
# Of every file in that folder, wherever the folder lies; "" if there are none.
EXTENSIONS_DIGEST = hashlib.sha256(repr(EXTENSION_FILES).encode()).hexdigest() if EXTENSION_FILES else ""
# What a model that is trained now will need, in order to read ads as it learned to. Pages' words don't matter to it.
EXTENSIONS_NEEDED = [
    *(f"the {DEFINITIONS[name].type} fact `{name}`" for name in ADDED_FACTS),
    *(name for name in EXTENSION_FILES if Path(name).stem in ("rules", "masking", "columns", "cells", "addresses")),
]
