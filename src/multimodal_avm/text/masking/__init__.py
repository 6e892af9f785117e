"""Hides what no encoder, rule or feature may see: amounts of money, contacts and the stated energy class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.reasons import Reason, because
from multimodal_avm.schema import PROSE
from multimodal_avm.text.cleaning import Span, Traced, clean, fold, merged, tidy_spaces
from multimodal_avm.text.masking.contacts import contacts
from multimodal_avm.text.masking.energy import energy_statements
from multimodal_avm.text.masking.money import amounts, spelled_amounts

# One mask for everything, so that it does not matter whether nine digits were taken for a price or a phone.
MASK = "#"
MAX_CHARACTERS = 100_000


@dataclass(frozen=True, slots=True)
class StatedClass:
    grade: str
    span: Span  # in the original
    words: str


@dataclass(frozen=True, slots=True)
class MaskedAd:
    traced: Traced  # from the title, a line break and the description
    title_length: int
    classes: list[StatedClass]

    @property
    def text(self) -> str:
        return self.traced.text

    def cell_span(self, start: int, end: int) -> tuple[str, int, int]:
        """The column that a span of the original lies in, and its place there."""
        if start < self.title_length:
            return "title", start, min(end, self.title_length)
        return "description", start - self.title_length - 1, end - self.title_length - 1


def mask_ad(title: str, description: str) -> MaskedAd:
    text = clean(f"{title}\n{description}")
    folded = fold(text.text)
    statements = list(energy_statements(text.text, folded))
    classes = [
        StatedClass(grade, text.original_span(start, end), text.text[start:end])
        for start, end, grade in statements
        if grade
    ]
    # These go without a trace: a mask would tell that the ad states a class.
    if removed := merged((statement[:2] for statement in statements), folded, across=" ,;/-"):
        text = tidy_spaces(text.edited((start, end, " ") for start, end in removed))
        folded = fold(text.text)
    hidden = [*contacts(text.text, folded), *amounts(text.text, folded), *spelled_amounts(folded)]
    text = text.edited((start, end, MASK) for start, end in merged(hidden, folded, across=" .,-/"))
    return MaskedAd(text if any(map(str.isalpha, text.text)) else Traced(""), len(title), classes)


def prose_rows(listings: pd.DataFrame) -> np.ndarray:
    has_prose = np.zeros(len(listings), bool)
    for name in PROSE:
        if name in listings:
            has_prose |= ~listings[name].array.isna()
    return np.flatnonzero(has_prose)


def masked_ads(listings: pd.DataFrame) -> tuple[dict[int, MaskedAd], dict[int, Reason]]:
    """The ads that have prose, by row, and why any row's text was refused."""
    rows = prose_rows(listings)
    columns = (
        listings[name].array[rows].to_numpy(object, na_value="") if name in listings else [""] * len(rows)
        for name in PROSE
    )
    ads, refusals = {}, {}
    for row, title, description in zip(rows.tolist(), *columns, strict=True):
        if (length := len(title) + len(description)) > MAX_CHARACTERS:
            refusals[row] = because("text_too_long", length=length, limit=MAX_CHARACTERS)
        else:
            ads[row] = mask_ad(title, description)
    return ads, refusals


def masked_texts(listings: pd.DataFrame) -> list[str]:
    """Each row's title and description, cleaned and masked, or "" if it has none."""
    return texts_of(masked_ads(listings)[0], len(listings))


def texts_of(ads: dict[int, MaskedAd], rows: int) -> list[str]:
    texts = [""] * rows
    for row, ad in ads.items():
        texts[row] = ad.text
    return texts
