"""Price cells: the amount, and the currency and the deal that they give away."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm.frames import picked
from multimodal_avm.ingest import cldr
from multimodal_avm.ingest.cells import fold, quoted, sole
from multimodal_avm.ingest.headers import candidates, names_a_rent, terms_of
from multimodal_avm.ingest.numbers import BARE, MarkEvidence, NumberCells, parse_number
from multimodal_avm.ingest.words import (
    AREA_UNIT,
    CURRENCIES,
    CURRENCY,
    DOLLAR,
    OTHER_DIGIT,
    SQUARE_METRES,
    area_unit_in,
    currency_in,
    pattern,
    patterns,
)

_MULTIPLES = {float(multiple): words for multiple, words in patterns("cells.multiples").items()}
# A night's rate is no rent, and has no months.
_MONTHS = {"month": 1.0, "week": 12 / 52, "year": 12.0, "night": np.nan}
_PERIODS = {months: rf"\b{pattern(f'cells.periods.{period}')}\b" for period, months in _MONTHS.items()}
_PERIOD = re.compile("|".join(_PERIODS.values()))
_RANGE = re.compile(rf"#\W*[^\W\d]{{0,3}}\W*(?:[-~〜]|{pattern('cells.up_to')})\W*\d")
_EARLIER = re.compile(rf"\b{pattern('cells.was')}\b[^#\d]*#")
_DEALS = {deal: rf"\b{pattern('cells.before_deal')}?{words}" for deal, words in patterns("cells.deals").items()}
_UP_TO_BRACKET = re.compile(rf"^[^(\[]*[(\[](?:{pattern('columns.before_unit')} )?(?=[^)\]]*[)\]])")
_IDEOGRAPHS = re.compile("[\u4e00-\u9fff]+")
# `k.k.` is one word, and many scripts write vowels with marks that are no letters.
_WORD = re.compile(r"[^\W\d_][^\s\d/()\[\],;:|*+~-]*")
_PER_WORD = re.compile(r"\b[^\W\d]{1,3} ([^\W\d]{3,})\W*$")  # `za měsíc`, `per maand`
_WHOLE_PRICE = np.log(30_000)  # An amount this large needs no word to multiply it.
_NEAR = np.log(20)


class Terms(NamedTuple):
    """What the words round an amount say about it."""

    word: str
    """The one that follows the amount, if it may multiply it."""
    added: float
    """The 2000万 of `1億2000万`. NaN if the cell holds no one amount."""
    months: float | None
    per_m2: float | None
    """The m² in the unit of area that the amount is for."""
    currency: str | None
    unread: str
    """The other words after the amount."""


def deal_of(cell: str) -> str | None:
    return sole([deal for deal, words in _DEALS.items() if re.search(words, terms_of(cell))])


def currency_of(cell: str, dollar: str | None) -> str | None:
    code = CURRENCIES.get(fold(cell).rstrip(".")) or currency_in(fold(cell))
    if code == DOLLAR:
        return dollar or "USD"
    return code or (cell.upper() if re.fullmatch("[A-Za-z]{3}", cell) else None)


@lru_cache(4096)
def read_terms(words: str) -> Terms:
    # A second amount, such as the price before a cut, has words of its own.
    tail = words.partition(BARE)[2]
    own = re.split(OTHER_DIGIT, tail, maxsplit=1)[0]
    after = CURRENCY.sub(" ", own).strip()
    months = next((m for m, spelling in _PERIODS.items() if re.search(spelling, after)), None)
    per_m2 = SQUARE_METRES.get(area_unit_in(after) or "")
    rest = _PERIOD.sub(" ", AREA_UNIT.sub(" ", after))
    if not months and (per := re.search(f"/ ?({_WORD.pattern})", rest)):
        unit = cldr.units().get(cldr.bare(per[1]), "")
        months, per_m2 = _MONTHS.get(unit), per_m2 or SQUARE_METRES.get(unit)
        rest = rest.replace(per[0], "") if unit else rest
    elif not months and (per := _PER_WORD.search(rest)) and cldr.units().get(per[1]) == "month":
        months, rest = 1.0, rest[: per.start()]
    word = first[0].rstrip(".") if (first := _WORD.match(rest)) else ""
    # Unless we know it, a word after the currency multiplies nothing, and neither does the `per` of `per month`.
    leads_on = bool(months or per_m2) and "/" not in after and len(word) < 4
    if not _listed(word) and (leads_on or not own.lstrip().startswith(word)):
        word = ""
    added = _added(word, tail[len(own) :]) if word and own.strip() == word and own != tail else 0.0
    if _RANGE.search(words) or _EARLIER.search(words) or re.search(r"#[.,a-z]?\d|\d.*#|#[a-jn-oq-z]$", words):
        added = np.nan
    unread = "" if leads_on else " ".join(_WORD.findall(rest)[bool(word) :])
    return Terms(word, added, months, per_m2, currency_in(words), unread)


def _added(word: str, rest: str) -> float:
    """What follows a multiplier is the amount's smaller part, or else another amount."""
    second = parse_number(rest)
    terms, size = read_terms(second.words), max(_options(word), default=1)
    part = second.number * (1000 if second.unsure else 1) * min(_options(terms.word), default=1) + terms.added
    if part >= size or terms.word:
        return 0.0 if part >= size else part
    # The next smaller multiplier goes unsaid in `2억 5,000` and `3 tỷ 250`.
    step = 1e4 if size == 1e8 else 1e3
    return part * size / step if size >= 1e8 and 100 <= part < step else np.nan


def _listed(word: str) -> set[float]:
    return {multiple for multiple, spelling in _MULTIPLES.items() if re.fullmatch(spelling, word)}


def _options(word: str) -> set[float]:
    return (_listed(word) or _anywhere(word)) if word else set()


def _anywhere(word: str) -> set[float]:
    """What it multiplies by in any language. Scripts without spaces run it into the currency: `만원`."""
    ends = range(len(word), 0, -1) if word.upper() == word else [len(word)]
    return next(filter(None, (cldr.multiples().get(word[:end].replace(".", "")) for end in ends)), set())


def qualifies_a_price(cell: str) -> bool:
    """Whether a cell such as `weekly` or `lakh` says what a price is counted in."""
    text = fold(cell) if re.fullmatch(r"\D{2,15}", cell) else ""
    return bool(text and (_PERIOD.search(text) or _listed(text)))


@lru_cache(64)
def header_terms(header: str, price_per: str | None) -> Terms:
    said = _UP_TO_BRACKET.sub("", terms_of(header))
    terms = read_terms(f"{BARE} {said}")
    multiplies = _listed(terms.word) or (said != terms_of(header) and not header.isascii() and _options(terms.word))
    return terms._replace(
        word=terms.word if multiplies and terms.added == 0 else _multiplier_within(header),
        months=terms.months or (1.0 if names_a_rent(header) else None),
        per_m2=terms.per_m2 or (1.0 if price_per == "m2" else None),
    )


def _multiplier_within(header: str) -> str:
    """Anywhere in a header, a short word could mean anything: the `m` of `per m`, or the Turkish `bin`."""
    is_plain = bool(candidates(header)) and not _UP_TO_BRACKET.match(header)  # It is not worth loading CLDR for.
    for word in _WORD.findall(CURRENCY.sub(" ", AREA_UNIT.sub(" ", terms_of(header)))):
        if _IDEOGRAPHS.fullmatch(word := word.rstrip(".")):  # No space parts the words of `总价万元`.
            word = next((word[start:] for start in range(len(word)) if _listed(word[start:])), "")
        if _listed(word) and (len(word) > 1 or not word.isascii() or _listed(word) == {1e3}):
            return word
        if len(word) > 3 and not is_plain and cldr.multiples().get(word, set()) - {1.0}:
            return word
    return ""


@dataclass(kw_only=True)
class PriceEvidence(MarkEvidence):
    header: Terms
    """The terms of cells that state none."""
    dollar: str | None
    """The currency that `$` is."""
    given: dict[str, float]
    """The multiples that the config gives words."""
    sizes: dict[str, np.ndarray] = field(default_factory=lambda: defaultdict(lambda: np.zeros(2)))
    """For each word that may multiply, the sum of its amounts' logs, and their count."""
    periods: dict[float | None, np.ndarray] = field(default_factory=lambda: defaultdict(lambda: np.zeros(2)))
    """The same for each period, in months, and for the amounts that state none."""
    unread: set[str] = field(default_factory=set)
    currencies: set[str] = field(default_factory=set)
    stated: set[str] = field(default_factory=set)
    """Which of `deal` and `currency` some price gives away."""
    has_fractions: bool = False
    small_lead: float = 0
    """By how many rows the pieces whose middle amount is under 100 outnumber the others."""

    def add(self, figures: NumberCells) -> None:
        super().add(figures)
        terms = self._terms(figures)
        self.currencies |= {term.currency for term in terms if term.currency}
        # The first wording is that of bare numbers, whether or not a row has it.
        used = terms if (figures.words.codes == 0).any() else terms[1:]
        self.stated |= {"deal" for term in used if term.months}
        self.stated |= {"currency" for term in used if term.currency}
        self.unread |= {term.unread for term in terms if term.unread}
        amounts = figures.read(None)
        codes = figures.words.codes[amounts > 0]
        sums = [np.bincount(codes, weights, len(terms)) for weights in (np.log(amounts[amounts > 0]), None)]
        for term, size in zip(terms, np.transpose(sums), strict=True):
            if size[1] and not np.isnan(term.added):
                self.sizes[term.word] += size
                self.periods[term.months] += size + size[1] * np.log([min(_listed(term.word), default=1), 1])
        is_plain = figures.words.spread([not term.word and term.added == 0 for term in terms], False)
        if len(sure := figures.numbers[(figures.numbers == amounts) & is_plain]):
            self.has_fractions |= bool((sure != np.floor(sure)).any())
            self.small_lead += len(sure) if sure.min() < 100 and np.median(sure) < 100 else -len(sure)

    @cached_property
    def multiples(self) -> dict[str, float]:
        """What each word multiplies by, or NaN. `mil` may be a thousand or a million, so the other prices decide."""
        levels = {word: total / count for word, (total, count) in self.sizes.items()}
        found = {"": 1.0} | {fold(word).rstrip("."): multiple for word, multiple in self.given.items()}
        foreign = [word for word in levels if word not in found and len(_listed(word)) != 1]
        for word in levels.keys() - found.keys():
            if word in foreign and word.isascii() and levels[word] >= _WHOLE_PRICE:
                found[word] = 1.0
            # Beside another language's words, our `M` may be its billion.
            elif (multiple := sole(_options(word))) and (len(word) > 1 or not foreign or not word.isascii()):
                found[word] = multiple
        settled = [levels[word] + np.log(multiple) for word, multiple in found.items() if word in levels]
        for word in levels.keys() - found.keys():
            options = sorted(_listed(word) | _anywhere(word) | {1.0})
            if settled:
                gaps = np.abs(levels[word] + np.log(options) - np.median(settled))
                found[word] = options[gaps.argmin()] if gaps.min() < _NEAR else sole(_listed(word)) or np.nan
            else:
                least = min(_options(word) - {1.0}, default=1.0)
                is_whole = levels[word] + np.log(least) >= _WHOLE_PRICE and len(word) > 1
                found[word] = sole(_listed(word)) or (least if is_whole else np.nan)
        return found

    @cached_property
    def mixes_periods(self) -> bool:
        """Bare amounts beside yearly or weekly ones are monthly, if their size suits that better."""
        levels = {months: total / count for months, (total, count) in self.periods.items()}
        bare, months = levels.pop(None, None), sole(levels)
        if bare is None or months is None:
            return len(levels) > 1
        return bool(abs(levels[months] - np.log(months) - bare) < abs(levels[months] - bare))

    def remarks(self) -> Iterator[str]:
        """On the words that were not understood."""
        for word in [word for word, multiple in self.multiples.items() if np.isnan(multiple)][:5]:
            yield (
                f"left {self.sizes[word][1]:.0f} prices empty, as nothing shows what {quoted(word)} multiplies them "
                f"by; say so under [read.multiples], as {quoted(word)} = 1000000 or {quoted(word)} = 1"
            )
        passed = {word for word in self.sizes if self.multiples[word] == 1 and word and not _options(word)}
        if words := sorted(passed | self.unread):
            yield f"took these words beside prices to change nothing: {', '.join(map(quoted, words[:8]))}"

    def read(self, figures: NumberCells, areas: np.ndarray) -> tuple[np.ndarray, dict[str, pd.Series]]:
        """The amounts, and the `deal` and the `currency` that each row's words state."""
        terms, spread = self._terms(figures), figures.words.spread
        multiples = spread([self.multiples.get(term.word) or sole(_options(term.word)) or np.nan for term in terms])
        amounts = self._amounts(figures, multiples) * multiples + spread([term.added for term in terms])

        per_m2 = spread([term.per_m2 or np.nan for term in terms])
        amounts = np.where(np.isnan(per_m2), amounts, amounts * areas / per_m2)
        if self.mixes_periods:
            amounts = amounts / spread([term.months or 1.0 for term in terms])

        # A lone `$` names no currency, but beside `€` it must be told apart.
        dollar = self.dollar or ("USD" if len(self.currencies) > 1 else None)
        stated = {
            "deal": ["rent" if term.months else None for term in terms],
            "currency": [dollar if term.currency == DOLLAR else term.currency for term in terms],
        }
        amounts = np.where((amounts > 0) & np.isfinite(amounts), amounts.round(6), np.nan)
        return amounts, {name: pd.Series(picked(labels, figures.words.codes)) for name, labels in stated.items()}

    @property
    def given_away(self) -> list[str]:
        """The columns that the prices can fill."""
        is_nameless = self.currencies == {DOLLAR} and not self.dollar
        return [name for name in ("deal", "currency") if name in self.stated and (name == "deal" or not is_nameless)]

    def _terms(self, figures: NumberCells) -> list[Terms]:
        """For each wording, with the header's where it is silent."""
        header = self.header
        return [
            own._replace(
                word=own.word or header.word,
                months=own.months or header.months,
                per_m2=own.per_m2 or header.per_m2,
                currency=own.currency or header.currency,
            )
            for own in map(read_terms, figures.words.texts.tolist())
        ]

    def _amounts(self, figures: NumberCells, multiples: np.ndarray) -> np.ndarray:
        """Money has no third decimal, unless it is counted in thousands or millions."""
        marked = figures.read(mark := sole(self.proven))
        if mark and self.has_fractions and self.small_lead > 0:
            return marked
        return np.where(multiples >= 1e5, figures.numbers, np.where(multiples > 1, marked, figures.read(None)))
