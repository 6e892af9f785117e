"""Price cells: the amount, and the currency and the deal that they give away."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm.frames import picked
from multimodal_avm.ingest.cells import fold, sole
from multimodal_avm.ingest.headers import names_a_rent, terms_of
from multimodal_avm.ingest.numbers import BARE, MarkEvidence, NumberCells
from multimodal_avm.ingest.words import (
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
_PERIODS = {months: pattern(f"cells.periods.{period}") for period, months in _MONTHS.items()}
_RANGE = re.compile(rf"#\W*[km]?\W*(?:-|{pattern('cells.up_to')})\W*\d")
_EARLIER = re.compile(rf"\b{pattern('cells.was')}\b[^#\d]*#")
_DEALS = {deal: rf"\b{pattern('cells.before_deal')}?{words}" for deal, words in patterns("cells.deals").items()}
_UP_TO_BRACKET = re.compile(rf"^[^(\[]*[(\[](?:{pattern('columns.before_unit')} )?(?=[^)\]]*[)\]])")


class Terms(NamedTuple):
    """What the words round an amount say about it."""

    multiple: float
    months: float | None
    per_m2: float | None
    """The m² in the unit of area that the amount is for."""
    currency: str | None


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
    own = re.split(OTHER_DIGIT, words.partition(BARE)[2], maxsplit=1)[0]
    after = CURRENCY.sub(" ", own).strip()
    multiple = next((m for m, spelling in _MULTIPLES.items() if re.match(rf"{spelling}\b", after)), 1.0)
    if _RANGE.search(words) or _EARLIER.search(words) or re.search(r"#[.,a-z]?\d|\d.*#|#[a-jn-oq-z]$", words):
        multiple = np.nan
    months = next((m for m, spelling in _PERIODS.items() if re.search(rf"\b{spelling}\b", after)), None)
    return Terms(multiple, months, SQUARE_METRES.get(area_unit_in(after) or ""), currency_in(words))


@lru_cache(64)
def header_terms(header: str, price_per: str | None) -> Terms:
    terms = read_terms(BARE + " " + _UP_TO_BRACKET.sub("", terms_of(header)))
    return terms._replace(
        multiple=1.0 if np.isnan(terms.multiple) else terms.multiple,
        months=terms.months or (1.0 if names_a_rent(header) else None),
        per_m2=terms.per_m2 or (1.0 if price_per == "m2" else None),
    )


@dataclass(kw_only=True)
class PriceEvidence(MarkEvidence):
    header: Terms
    """The terms of cells that state none."""
    dollar: str | None
    """The currency that `$` is."""
    periods: set[float] = field(default_factory=set)
    currencies: set[str] = field(default_factory=set)
    stated: set[str] = field(default_factory=set)
    """Which of `deal` and `currency` some price gives away."""
    has_fractions: bool = False
    small_lead: float = 0
    """By how many rows the pieces whose middle amount is under 100 outnumber the others."""

    def add(self, figures: NumberCells) -> None:
        super().add(figures)
        terms = self._terms(figures)
        self.periods |= {term.months for term in terms if term.months}
        self.currencies |= {term.currency for term in terms if term.currency}
        # The first wording is that of bare numbers, whether or not a row has it.
        used = terms if (figures.words.codes == 0).any() else terms[1:]
        self.stated |= {"deal" for term in used if term.months}
        self.stated |= {"currency" for term in used if term.currency}
        multiples = figures.words.spread([term.multiple for term in terms])
        if len(sure := figures.numbers[(figures.numbers == figures.read(None)) & (multiples == 1)]):
            self.has_fractions |= bool((sure != np.floor(sure)).any())
            self.small_lead += len(sure) if sure.min() < 100 and np.median(sure) < 100 else -len(sure)

    def read(self, figures: NumberCells, areas: np.ndarray) -> tuple[np.ndarray, dict[str, pd.Series]]:
        """The amounts, and the `deal` and the `currency` that each row's words state."""
        terms, spread = self._terms(figures), figures.words.spread
        multiples = spread([term.multiple for term in terms])
        amounts = self._amounts(figures, multiples) * multiples

        per_m2 = spread([term.per_m2 or np.nan for term in terms])
        amounts = np.where(np.isnan(per_m2), amounts, amounts * areas / per_m2)
        if len(self.periods) > 1:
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
            Terms(
                header.multiple if own.multiple == 1 else own.multiple,
                own.months or header.months,
                own.per_m2 or header.per_m2,
                own.currency or header.currency,
            )
            for own in map(read_terms, figures.words.texts.tolist())
        ]

    def _amounts(self, figures: NumberCells, multiples: np.ndarray) -> np.ndarray:
        """Money has no third decimal, unless it is counted in thousands or millions."""
        marked = figures.read(mark := sole(self.proven))
        if mark and self.has_fractions and self.small_lead > 0:
            return marked
        return np.where(multiples >= 1e5, figures.numbers, np.where(multiples > 1, marked, figures.read(None)))
