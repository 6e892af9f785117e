"""What pages say, in each language: phrases, the names of things, and numbers as that language writes them."""

import datetime
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

import pandas as pd
from babel import dates, localedata, numbers

from multimodal_avm import languages, schema
from multimodal_avm.errors import InputError
from multimodal_avm.features.inputs import AS_WORDED
from multimodal_avm.languages import Table
from multimodal_avm.reasons import Reason

LANGUAGES = tuple(languages.tables("report"))
NOTHING = "–"

_MINUS = "−"
# Parts of a reason that are themselves names or phrases. Any other part, such as a quoted cell, stays as it is.
_NAMED_PARTS = {"kind": "values", "deal": "deals", "model_deal": "deals"}
_CODE_END = re.compile(r"(?<=[A-Z]{3})(?=\d)")  # RUB65,000 needs a space, and €65,000 none


class Phrasebook:
    """A language's `JOB.toml`, over English. `book("home.title")` is a phrase, with keywords for its `{parts}`."""

    def __init__(self, job: str, language: str) -> None:
        self.language, self.table, english = language, Table(), languages.shipped(job)["en"]
        for code in dict.fromkeys(("en", language)):
            _check_phrases(languages.added(job).get(code, {}), english, languages.added_path(code, job))
            self.table = languages.merged(self.table, self._implied(code))
            self.table = languages.merged(self.table, languages.tables(job).get(code, {}))

    def __call__(self, key: str, **parts: Any) -> str:
        section, name = key.split(".", 1)
        return self.table[section][name].format(**parts)

    def _implied(self, language: str) -> Table:
        """What a language says where its file is silent, before English is used."""
        return {}


class Words(Phrasebook):
    """The reports' phrases, with the names of things and the language's way of writing numbers."""

    def __init__(self, language: str) -> None:
        super().__init__("report", language)
        self.locale: str = self.table["locale"]

    def _implied(self, language: str) -> Table:
        table: Table = {"facts": {}, "values": {}, "reasons": {}}
        for name, fact in schema.DEFINITIONS.items():
            words = fact.words.get(language, schema.FactWords())
            table["values"] |= {f"{name}:{value}": said for value, said in words.values.items()}
            if words.label:
                table["facts"][name] = words.label
            if meaning := words.meaning or fact.meaning * (language == "en"):
                table["reasons"][f"flag:{name}"] = re.sub("[{}]", r"\g<0>\g<0>", meaning).rstrip(".") + "."
        return table | {"locale": language} if localedata.exists(language) else table

    def fact(self, column: str) -> str:
        """The name of a fact or other input. A user's own column keeps its header."""
        column = column.removesuffix(AS_WORDED)
        own = column.removeprefix("space_").removesuffix("_m2").replace("_", " ")
        return self.table["facts"].get(column, own[:1].upper() + own[1:])

    def value(self, column: str, value: Any) -> str:
        if pd.isna(value):
            return NOTHING
        if pd.api.types.is_bool(value):
            value = "true" if value else "false"
        if isinstance(value, str):
            return self.table["values"].get(f"{column}:{value}") or self.table["values"].get(value, value)
        if column in schema.YEARS:
            return f"{value:.0f}"
        if named := self.table["values"].get(f"{column}:{value:g}"):
            return named
        if column.endswith("_p"):
            return self.percent(value)
        return self.number(value, 2 if abs(value) < 10 else 1) + "\xa0m²" * column.endswith("_m2")

    def group(self, name: str) -> str:
        return self.table["groups"][name]

    def status(self, name: str) -> str:
        return self.table["statuses"][name]

    def number(self, number: float | None, decimals: int = 0, fixed: bool = False) -> str:
        """With so many decimals at most or, if `fixed`, exactly."""
        if number is None or pd.isna(number):
            return NOTHING
        pattern = "#,##0" + f".{('0' if fixed else '#') * decimals}" * (decimals > 0)
        return numbers.format_decimal(round(float(number), decimals) + 0.0, pattern, self.locale).replace("-", _MINUS)

    def money(self, amount: float | None, currency: str | None = None, signed: bool = False) -> str:
        """In whole units, but for amounts under 100. Without a currency it is a bare number."""
        if amount is None or pd.isna(amount):
            return NOTHING
        size = round(abs(float(amount)), 2 if abs(amount) < 100 else 0)
        pattern = "#,##0" if size.is_integer() else "#,##0.00"
        pattern = self.table["money"].format(amount=pattern) if currency else pattern
        written = numbers.format_currency(size, currency or "", pattern, self.locale, currency_digits=False)
        return _sign(amount if size else 0, signed) + _CODE_END.sub("\xa0", written)

    def percent(self, share: float | None, decimals: int = 0, signed: bool = False) -> str:
        if share is None or pd.isna(share):
            return NOTHING
        size = round(abs(100 * float(share)), decimals)
        return f"{_sign(share if size else 0, signed)}{self.number(size, decimals, fixed=True)}%"

    def distance(self, km: float | None) -> str:
        if km is None:
            return NOTHING
        if km < 1:
            return self("units.m", number=self.number(round(1000 * km, -1)))
        return self("units.km", number=self.number(km, 1))

    def date(self, day: str | datetime.date | None) -> str:
        if day is None or pd.isna(day):
            return NOTHING
        return dates.format_date(pd.Timestamp(day).date(), "d MMM y", self.locale)

    def reasons(self, reasons: Iterable[Reason]) -> list[str]:
        """A sentence for each."""
        return [sentence[:1].upper() + sentence[1:] for sentence in map(self._reason, reasons)]

    def _reason(self, reason: Reason) -> str:
        phrases = self.table["reasons"]
        parts = {name: self._part(name, part) for name, part in reason.parameters.items()}
        phrase = phrases.get(f"{reason.code}:{reason.field}") or phrases[reason.code]
        return phrase.format(field=self.table["facts"].get(reason.field, reason.field), **parts)

    def _part(self, name: str, part: Any) -> str:
        if not isinstance(part, str):
            return self._reason(part) if isinstance(part, Reason) else self.number(part, 2)
        return self.table[_NAMED_PARTS[name]].get(part, part) if name in _NAMED_PARTS else part


def _sign(number: float, signed: bool) -> str:
    return _MINUS if number < 0 else "+" if signed and number > 0 else ""


def _check_phrases(table: Table, english: Table, path: Path, section: str = "") -> None:
    """Each phrase of an extension must stand for an English one, and use none but its `{parts}`."""
    for key, phrase in table.items():
        name = f"{section}.{key}".lstrip(".")
        model = english.get(key, "" if section in ("facts", "values") else english.get(key.partition(":")[0]))
        if model is None:
            raise InputError(f"{path}: unknown key `{name}`")
        if type(phrase) is not type(model):
            raise InputError(f"{path}: `{name}` must be {'text' if isinstance(model, str) else 'a table'}")
        if isinstance(model, dict):
            _check_phrases(phrase, model, path, name)
            continue
        if name == "locale" and not localedata.exists(phrase):
            raise InputError(f"{path}: `locale`: {phrase!r} is no locale, such as `it` or `pt_BR`")
        parts = {part: "" for _, part, _, _ in Formatter().parse(model) if part}
        try:
            phrase.format(**parts | ({"field": ""} if section == "reasons" else {}))
        except (LookupError, ValueError, AttributeError) as error:
            raise InputError(f"{path}: `{name}` may have no braces but those of {model!r}") from error


@cache
def words_in(language: str) -> Words:
    # The review app shows reports too, so a language with only the app's file gets them in English.
    if language not in LANGUAGES and language not in languages.tables("audit"):
        raise InputError(f"reports come in {', '.join(LANGUAGES[:-1])} and {LANGUAGES[-1]}, not in {language!r}")
    return Words(language)


@cache
def audit_phrases(language: str) -> Phrasebook:
    return Phrasebook("audit", language)
