"""Price cells: the amount, and the currency and the deal that they give away."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm.ingest.cells import fold
from multimodal_avm.ingest.headers import terms_of
from multimodal_avm.ingest.numbers import BARE, Figures
from multimodal_avm.ingest.units import AREA_UNIT, CURRENCIES, CURRENCY, DOLLAR, SQUARE_METRES, currency_in

_MULTIPLES = (
    (1e3, r"k|thousand|mil|mille|χιλ\w*|тыс\w*"),
    (1e5, r"la(?:kh|c)s?|l$"),
    (1e6, r"m|mn|mm|mio|mln|mi|mill?(?:ion|on|hao|hoe)\w*|εκ|εκατ\w*|млн"),
    (1e7, r"cr|crores?"),
    (1e9, r"bn|billion|млрд"),
)
# In months. A night's rate is no rent, and has none.
_PERIODS = (
    (1.0, r"month(?:ly)?|mo|mth|p\.?c?\.?m|μηνα|μηνιαι\w+|mois|mensuel|mes|mensual|mensal|мес(?:яц)?|mese|monat"),
    (12 / 52, r"week(?:ly)?|wk|p\.?w|εβδομαδα|semaine|semana"),
    (12.0, r"year(?:ly)?|yr|annum|p\.?a|ετοσ|an|ano|anual|год"),
    (np.nan, r"night|day|βραδυ|ημερα|nuit|jour|noche|noite|dia|сутки"),
)
_RANGE = re.compile(r"#\W*[km]?\W*(?:-|\bto\b|\ba\b|εωσ|\bдо\b)\W*\d")
_EARLIER = re.compile(r"\b(?:was|antes|avant|ηταν|было)\b[^#\d]*#")
_DEALS = {
    "rent": r"rent|let(?:ting)?s?\b|lease|ενοικ|(?:εκ)?μισθωσ|lou[eé]|locat|alquil|arrend|arriend|alug|locacao"
    r"|аренд|сда[мюе]|affitt|miet|^(?:month|week)$",
    "sale": r"sale|sell|sold|buy|πωλ|αγορα|vent[ae]|vend|achat|achet|compra|прода|kauf",
}


class Terms(NamedTuple):
    """What the words round an amount say about it."""

    multiple: float
    months: float | None
    per_m2: float | None
    """The m² in the unit of area that the amount is for."""
    currency: str | None


class Prices(NamedTuple):
    amounts: np.ndarray
    deals: pd.Series
    currencies: pd.Series


def deal_of(cell: str) -> str | None:
    deals = [deal for deal, words in _DEALS.items() if re.search(rf"\b(?:for|to|re)?(?:{words})", terms_of(cell))]
    return deals[0] if len(deals) == 1 else None


def currency_of(cell: str, dollar: str | None) -> str | None:
    code = CURRENCIES.get(fold(cell).rstrip(".")) or currency_in(fold(cell))
    if code == DOLLAR:
        return dollar or "USD"
    return code or (cell.upper() if re.fullmatch("[A-Za-z]{3}", cell) else None)


def read_terms(words: str) -> Terms:
    # A second amount, such as the price before a cut, has words of its own.
    own = re.split(r"(?<![mμмt])\d", words.partition(BARE)[2], maxsplit=1)[0]
    after = CURRENCY.sub(" ", own).strip()
    multiple = next((m for m, spelling in _MULTIPLES if re.match(rf"(?:{spelling})\b", after)), 1.0)
    if _RANGE.search(words) or _EARLIER.search(words) or re.search(r"#[.,a-z]?\d|\d.*#|#[a-jn-oq-z]$", words):
        multiple = np.nan
    months = next((m for m, spelling in _PERIODS if re.search(rf"\b(?:{spelling})\b", after)), None)
    unit = AREA_UNIT.search(after)
    return Terms(
        multiple, months, SQUARE_METRES[unit.lastgroup] if unit and unit.lastgroup else None, currency_in(words)
    )


def read_prices(figures: Figures, header: Terms, areas: np.ndarray, dollar: str | None) -> Prices:
    """`header` holds the terms of cells that state none."""
    terms = [read_terms(words) for words in figures.words.texts.tolist()]
    spread = figures.words.spread
    multiples = spread([header.multiple if term.multiple == 1 else term.multiple for term in terms])
    amounts = _amounts(figures, multiples) * multiples

    per_m2 = spread([term.per_m2 or header.per_m2 or np.nan for term in terms])
    amounts = np.where(np.isnan(per_m2), amounts, amounts * areas / per_m2)
    periods = [term.months or header.months for term in terms]
    if len(set(periods) - {None}) > 1:
        amounts = amounts / spread([months or 1.0 for months in periods])

    codes = [term.currency or header.currency for term in terms]
    # A lone `$` names no currency, but beside `€` it must be told apart.
    dollar = dollar or ("USD" if len(set(codes) - {None}) > 1 else None)
    return Prices(
        np.where((amounts > 0) & np.isfinite(amounts), amounts.round(6), np.nan),
        figures.words.as_labels(pd.Series(["rent" if months else None for months in periods])),
        figures.words.as_labels(pd.Series([dollar if code == DOLLAR else code for code in codes])),
    )


def _amounts(figures: Figures, multiples: np.ndarray) -> np.ndarray:
    """Money has no third decimal, unless it is counted in thousands or millions."""
    grouped = figures.read(None)
    sure = figures.numbers[(figures.numbers == grouped) & (multiples == 1)]
    if figures.mark and (sure % 1 != 0).any() and np.median(sure) < 100:
        return figures.read(figures.mark)
    return np.where(multiples >= 1e5, figures.numbers, np.where(multiples > 1, figures.read(figures.mark), grouped))
