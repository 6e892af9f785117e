"""Areas in square metres, from whatever unit the header, the cells or their size show."""

import re

import numpy as np

from multimodal_avm.ingest.numbers import BARE, OTHER_MARK, Figures
from multimodal_avm.ingest.units import AREA_UNIT, SQUARE_METRES, area_unit_in

# In m². Only these make sense, so they tell 1.200 from 1200 where the other reading falls outside.
_BELIEVABLE = {"area_m2": (10, 10_000), "lot_m2": (10, 1e6)}
# No market's middle home is as large as the second in m², or as small as the first in square feet.
_EITHER_UNIT = (400, 600)
_FEW = 5
# `approx. 85`, `85 m`, and `85 + 20 terrace`.
_ALONE = re.compile(r"(?:[^\W\d_]{2,}[.: ]{0,3}|[~≈] ?)?# ?(?:[mμм]\.?|\+|\+ ?\d+ ?\D{5,})?")
_OTHER_NUMBER = re.compile(r"\d")


def unit_of_cells(figures: Figures) -> str | None:
    """The unit that cells name, if they name just one."""
    units = {area_unit_in(words) for words in figures.words.texts.tolist()} - {None}
    return units.pop() if len(units) == 1 else None


def unit_by_size(figures: Figures, mark: str | None) -> str | None:
    """The unit that the size of a column of homes' areas shows, or None if either would do."""
    numbers = figures.read(mark)[figures.words.codes == 0]
    numbers = numbers[numbers > 0]
    if not len(numbers) or np.median(numbers) < _EITHER_UNIT[0]:
        return "m2"
    return "sqft" if np.median(numbers) >= _EITHER_UNIT[1] and len(numbers) >= _FEW else None


def read_areas(name: str, figures: Figures, unit: str, mark: str | None) -> tuple[np.ndarray, np.ndarray, str | None]:
    """The areas, the rows that only a decimal mark could settle, and the mark."""
    scale = figures.by_words(lambda words: _scale(words, unit))
    low, high = _BELIEVABLE[name]
    small, large = figures.numbers * scale, figures.read(None) * scale
    only_large, only_small = (small < low) & (large <= high), (large > high) & (small <= high)
    shown = {OTHER_MARK[m] for m, rows in figures.unsure.items() if (rows & only_large).any()}
    shown |= {m for m, rows in figures.unsure.items() if (rows & only_small).any()}
    if len(shown) == 1 and not figures.mark:
        mark = shown.pop()
    areas = np.where(only_large, large, np.where(only_small, small, figures.read(mark) * scale))
    open_rows = (small != large) & (small > 0) & ~only_large & ~only_small & (mark is None)
    return np.where(scale == 1, areas, areas.round(2)), open_rows, mark


def _scale(words: str, unit: str) -> float:
    # What follows the unit may repeat the area in another: `85 m2 (915 sq ft)`.
    found = AREA_UNIT.search(words.partition(BARE)[2])
    if found and found.lastgroup and not _OTHER_NUMBER.search(found.string[: found.start()]):
        is_range = re.match(r"\W*- ?\d", found.string[found.end() :])
        return np.nan if is_range else SQUARE_METRES[found.lastgroup]
    return SQUARE_METRES[unit] if _ALONE.fullmatch(words) else np.nan
