"""What an appraiser may correct, the reading of what they type into a box, and why it may be refused."""

import datetime
import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.facts.corrections import CHOICES, RANGES, Value, wording_of
from multimodal_avm.facts.energy_features import STEPS
from multimodal_avm.features.inputs import AS_WORDED, ENERGY
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.report.words import LANGUAGES, audit_phrases, words_in
from multimodal_avm.text import read_wording
from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.masking.contacts import redact
from multimodal_avm.text.masking.energy import energy_class
from multimodal_avm.text.reading import PROPERTY_TYPES

MAX_CELL, MAX_REASON = 200, 2000
YEARS_AHEAD = 10  # homes are sold off plan
TIMES_OFF = 20  # a price further than this from the model's value is a slip

YEARS = ("year_built", "renovation_year")
_WHOLE = (*YEARS, "bedrooms")
_SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
_AREA_UNIT = re.compile(r"\s*(?:m2|m²|sq\.? ?m\.?|τ\.?μ\.?)$", re.IGNORECASE)
_CURRENCY = re.compile(r"[€$£₽]")
_SPELLINGS = {  # each pattern, and its mark for thousands
    re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?"): ",",
    re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?"): ".",
}


class Refusal(InputError):
    """`key` names a phrase under `[refusals]` in a language's audit.toml, and `box` the input at fault, if one is."""

    def __init__(self, key: str, box: str = "", **parts: object) -> None:
        self.key, self.box, self.parts = key, box, parts
        super().__init__(self.worded("en"))

    def worded(self, language: str) -> str:
        return audit_phrases(language)(f"refusals.{self.key}", **self.parts)


@dataclass
class Fields:
    pipeline: ValuationPipeline

    @cached_property
    def used(self) -> set[str]:
        """The columns that the value model reads, itself or through the energy estimate."""
        featurizer = self.pipeline.featurizer
        names = {name.removesuffix(AS_WORDED) for name in (*featurizer.numeric, *featurizer.categorical)}
        places = ("lat", "lon", *["address"] * bool(self.pipeline.city)) if featurizer.locator else ()
        if ENERGY in names:
            inputs = self.pipeline.extractor.energy.inputs
            names.update((*inputs.knots, *inputs.levels) if inputs else ("year_built", *STEPS))
        return {*names, *places, *self.pipeline.discounts.gaps}

    @cached_property
    def names(self) -> list[str]:
        """Every fact, and those other columns of an ad that the model reads."""
        conventions = self.pipeline.conventions
        others = dict.fromkeys(
            name for name in (*conventions.columns.values(), *conventions.numeric) if name not in schema.COLUMNS
        )
        return [*schema.FACTS, *(name for name in (*schema.PLACE, *others) if name in self.used)]

    def is_number(self, field: str) -> bool:
        return field in RANGES or field in self.pipeline.conventions.numeric

    def choices(self, field: str) -> tuple[Value, ...]:
        if field == "energy_class" and (greek := self.pipeline.extractor.energy.greek) is not None:
            return schema.GREEK_ENERGY_SCALE if greek else schema.LATIN_ENERGY_SCALE
        if field == "property_type":
            return PROPERTY_TYPES
        return (True, False) if field in schema.YES_OR_NO else CHOICES.get(field, ())

    def read(self, field: str, typed: str, box: str = "value") -> Value:
        if field not in self.names:
            raise Refusal("field", box)
        if not (typed := text_in(typed, box)):
            raise Refusal("empty", box)
        if self.is_number(field):
            return self._number(field, typed, box)
        if not (choices := self.choices(field)):
            return redact(typed)
        if field == "energy_class":
            found: Value = energy_class(typed, bool(self.pipeline.extractor.energy.greek))
        else:
            named = (choice for choice in choices if fold(typed) in _names_of(field, choice))
            found = next(named, read_wording(field, typed).get(field))
        if found not in CHOICES.get(field, choices):
            raise Refusal("choice", box, choices=", ".join(words_in("en").value(field, one) for one in choices))
        return found

    def _number(self, field: str, typed: str, box: str) -> float:
        for floor in (0, 0.5, -0.5, -1) if field == "floor" else ():
            if fold(typed) in _names_of(field, float(floor)):
                return float(floor)
        low, high = RANGES.get(field, (-1e15, 1e15))
        high = datetime.date.today().year + YEARS_AHEAD if field in YEARS else high
        number = number_in(_AREA_UNIT.sub("", typed) if field.endswith("_m2") else typed, low, high, box)
        if field in _WHOLE and not number.is_integer():
            raise Refusal("whole", box)
        return number


def text_in(typed: str, box: str, most: int = MAX_CELL) -> str:
    if len(typed := " ".join(typed.replace("\0", " ").split())) > most:
        raise Refusal("long", box, most=most)
    return typed


def yes_or_no_in(typed: str, box: str) -> bool:
    for answer, marks in ((True, {"1", "x", "y", "ok", "✓"}), (False, {"0", "n"})):
        if fold(typed) in _names_of("", answer) | marks:
            return answer
    raise Refusal("choice", box, choices="yes, no")


def numbers_in(typed: str) -> set[float]:
    """What it may mean, with a point or with a comma for the decimals."""
    typed = _SPACING.sub("", typed.strip()).replace("−", "-")
    return {
        float(typed.replace(thousands, "").replace(",", ".")) + 0.0
        for pattern, thousands in _SPELLINGS.items()
        if pattern.fullmatch(typed) and any(map(str.isdecimal, typed))
    }


def number_in(typed: str, low: float, high: float, box: str) -> float:
    """`1.200` is whichever of its two readings is possible."""
    if not (readings := numbers_in(typed)):
        raise Refusal("number", box)
    if not (possible := [number for number in readings if low <= number <= high]):
        raise Refusal("range", box, low=f"{low:.10g}", high=f"{high:.10g}")
    if len(possible) > 1:
        raise Refusal("ambiguous", box)
    return possible[0]


def money_in(typed: str, near: float, box: str) -> float:
    if not (typed := _CURRENCY.sub("", text_in(typed, box))):
        raise Refusal("empty", box)
    return number_in(typed, math.ceil(near / TIMES_OFF), math.ceil(near * TIMES_OFF), box)


def date_in(typed: str, box: str) -> str:
    with suppress(ValueError):
        if datetime.date(1900, 1, 1) <= (day := datetime.date.fromisoformat(typed.strip())) <= datetime.date.today():
            return day.isoformat()
    raise Refusal("date", box)


def check_years(facts: dict[str, Value], box: str) -> None:
    built, renovated = (facts.get(name) for name in YEARS)
    if isinstance(built, float) and isinstance(renovated, float) and renovated < built:
        raise Refusal("years", box)


def check_place(given: Collection[str], prefix: str = "") -> None:
    if (prefix + "lat" in given) != (prefix + "lon" in given):
        raise Refusal("place", prefix + ("lon" if prefix + "lat" in given else "lat"))


def reason_in(typed: str, is_needed: bool = True) -> str:
    if not (why := text_in(typed, "why", MAX_REASON)) and is_needed:
        raise Refusal("why", "why")
    return why


def _names_of(field: str, value: Value) -> set[str]:
    return {fold(str(wording_of(value))), *(fold(words_in(language).value(field, value)) for language in LANGUAGES)}
