"""Columns outside the schema, which are numeric if nearly all their cells are numbers in one unit."""

import re

import numpy as np
import pandas as pd

from multimodal_avm.ingest.cells import fold, is_numeric, sample_of
from multimodal_avm.ingest.numbers import BARE, Figures, read_figure

_SHARE = 0.8
_UNIT = re.compile(r"(?:r?[$€£] ?)?# ?(?:[^\d\s]{0,12}|[mμм]2|sq\.? ?(?:m|ft)\.?)")
_YES = {"true", "yes", "y", "ναι", "oui", "vrai", "si", "sim", "verdadero", "verdadeiro", "да", "ja"}
_NO = {"false", "no", "n", "οχι", "non", "faux", "nao", "falso", "нет", "nein"}


def figures_if_numeric(column: pd.Series) -> tuple[Figures, str] | None:
    """The column's figures and the unit they carry, or None if it is text."""
    if not is_numeric(column):
        sample = sample_of(column)
        is_a_code = any(cell[0] == "0" and cell[1:].isdigit() for cell in sample)
        readable = [_is_number(cell) for cell in sample]
        if is_a_code or (len(readable) > 10 and np.mean(readable) < 0.5):
            return None
    figures = Figures.of(column)
    counts = np.bincount(figures.words.codes[figures.words.filled], minlength=len(figures.words.texts))
    wordings = figures.words.texts.tolist()
    units = [(count, words) for count, words in zip(counts[1:], wordings[1:], strict=True) if _UNIT.fullmatch(words)]
    unit = max(units)[1] if units else ""
    readable_count = counts[[words in (BARE, unit) or words in _YES or words in _NO for words in wordings]].sum()
    # One stray word in a short column is a dirty cell too.
    enough = readable_count >= _SHARE * counts.sum() or readable_count == counts.sum() - 1 > 1
    return (figures, unit) if enough else None


def read_extra(figures: Figures, unit: str, mark: str | None) -> np.ndarray:
    def scale(words: str) -> float:
        same = words == BARE or fold(words).replace(" ", "") == unit.replace(" ", "")
        return 1.0 if same or (not unit and _UNIT.fullmatch(words)) else np.nan

    answers = figures.by_words(lambda words: 1.0 if words in _YES else 0.0 if words in _NO else np.nan)
    return np.where(np.isnan(answers), figures.read(mark) * figures.by_words(scale), answers)


def _is_number(cell: str) -> bool:
    words = BARE if cell.replace(".", "").isdigit() else read_figure(cell).words
    return bool(_UNIT.fullmatch(words)) or words in _YES or words in _NO
