"""A home's measures: areas in any unit, and floors, counts and years with the words that portals put round them."""

import math
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.ingest import cldr
from multimodal_avm.ingest.cells import Cells, fold, sole
from multimodal_avm.ingest.numbers import BARE, OTHER_MARK, MarkEvidence, NumberCells, parse_number
from multimodal_avm.ingest.words import AREA_UNIT, METRE, SQUARE_METRES, area_unit_in, pattern, patterns, word_lists

# In m². Only these make sense, so they tell 1.200 from 1200 where the other reading falls outside.
AREAS = {name: schema.POSSIBLE[name] for name in schema.AREAS} | {"area_m2": (10, 10_000), "lot_m2": (10, 1e6)}
# No market's middle home is as large as the second in m², or as small as the first in square feet.
EITHER_UNIT = (400, 600)
_FEW = 5
# `approx. 85`, `85 m`, and `85 + 20 terrace`.
_ALONE = re.compile(rf"(?:[^\W\d_]{{2,}}[.: ]{{0,3}}|[~≈] ?)?# ?(?:{METRE}\.?|\+|\+ ?\d+ ?\D{{5,}})?")
_OTHER_NUMBER = re.compile(r"\d")
# The whole, then the living rooms and the kitchen: `54 / 30 / 9 m²`.
_PARTS_OF_IT = re.compile(r"(?<=#)(?: ?/ ?(?:\d+(?:[.,]\d+)?|[-?])){2}")
_AMONG_OTHERS = re.compile(rf"(?:[^\W\d]{{2}}\W{{0,2}}|[•·|;]|\D,) ?(?<![\d.,])(\d[\d.,]* ?{AREA_UNIT.pattern})")
_LONGEST_LINE, _MOST_ROOMS = 60, 12

# `st` and `en` are floors only as a whole cell: they are also in `1st` and `en étage`.
_FLOOR_START = rf"\b(?!{pattern('cells.floor_if_alone')}\b.)(?<![#\d])(?<!# )"
_FLOORS = {float(floor): re.compile(rf"{_FLOOR_START}{words}\b") for floor, words in patterns("cells.floors").items()}
_LETTERS = {letter: float(floor) for floor, letters in word_lists("cells.floor_letters").items() for letter in letters}
_LETTERED = re.compile(rf"(.){pattern('cells.after_floor_letter')}?")
_BELOW = re.compile(pattern("cells.below_ground"))
_UNNUMBERED = re.compile(rf"\b{pattern('cells.top_floor')}\b")

_STUDIO = re.compile(rf"\b{pattern('cells.studio')}\b")
_SPELLED = {word: float(number) for number, words in word_lists("cells.counts").items() for word in words}
# `2+1` adds a room that is not a full one; a year may come as a whole date.
_ONE_COUNT = re.compile(r"[^\d#]*#(?:\+\d)?(?![o]\b)\D*")
_ONE_YEAR = re.compile(r"[^\d#]*#(?:-\d\d-\d\d(?:t[\d:]+)?|\D*)")


@dataclass
class AreaEvidence(MarkEvidence):
    name: str = "area_m2"
    units: set[str | None] = field(default_factory=set)
    believable: dict[str, set[str]] = field(default_factory=dict)
    """For each unit that bare numbers may be in, the marks under which alone some area makes sense."""

    def add(self, figures: NumberCells) -> None:
        super().add(figures)
        self.units |= set(map(area_unit_in, figures.words.texts.tolist())) - {None}
        for unit in SQUARE_METRES if figures.unsure else ():
            _, only_small, only_large = _sizes(self.name, figures, unit)
            marks = self.believable.setdefault(unit, set())
            marks |= {OTHER_MARK[mark] for mark, rows in figures.unsure.items() if (rows & only_large).any()}
            marks |= {mark for mark, rows in figures.unsure.items() if (rows & only_small).any()}

    def mark_by_size(self, unit: str) -> str | None:
        return None if sole(self.proven) else sole(self.believable.get(unit, ()))


def area_within(cell: str) -> str | None:
    """The one area in a short line of particulars: `3 rooms • floor 2 • 85 m²`."""
    found = list(_AMONG_OTHERS.finditer(fold(cell))) if len(cell) < _LONGEST_LINE else []
    # After a number of its own size, it ends a range or is a part of the home.
    return found[0][1] if len(found) == 1 and parse_number(cell).number <= _MOST_ROOMS else None


def area_figures(column: pd.Series) -> NumberCells:
    figures = NumberCells.of(column)
    if any(map(_AMONG_OTHERS.search, figures.words.texts.tolist())):
        return NumberCells.of(Cells.of(column).map(lambda cell: area_within(cell) or cell))
    return figures


def unit_by_size(figures: NumberCells, mark: str | None) -> str | None:
    """The unit that the size of a column of homes' areas shows, or None if either would do."""
    numbers = figures.read(mark)[figures.words.codes == 0]
    numbers = numbers[numbers > 0]
    if not len(numbers) or np.median(numbers) < EITHER_UNIT[0]:
        return "m2"
    return "sqft" if np.median(numbers) >= EITHER_UNIT[1] and len(numbers) >= _FEW else None


def read_areas(name: str, figures: NumberCells, unit: str, mark: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The areas in m², and the rows that only a decimal mark could settle."""
    scale, only_small, only_large = _sizes(name, figures, unit)
    small, large = figures.numbers * scale, figures.read(None) * scale
    areas = np.where(only_large, large, np.where(only_small, small, figures.read(mark) * scale))
    open_rows = (small != large) & (small > 0) & ~only_large & ~only_small & (mark is None)
    return np.where(scale == 1, areas, areas.round(2)), open_rows


def _sizes(name: str, figures: NumberCells, unit: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The m² in each row's unit, the rows that make sense only with decimals, and those only with thousands."""
    scale = figures.by_words(lambda words: _scale(words, unit))
    low, high = AREAS[name]
    small, large = figures.numbers * scale, figures.read(None) * scale
    return scale, (large > high) & (small <= high), (small < low) & (large <= high)


def _scale(words: str, unit: str) -> float:
    words = _PARTS_OF_IT.sub("", words)
    # What follows the unit may repeat the area in another: `85 m2 (915 sq ft)`.
    found = AREA_UNIT.search(words, words.index(BARE)) if BARE in words else None
    if found and found.lastgroup and not _OTHER_NUMBER.search(words, 0, found.start()):
        is_range = re.match(r"\W*- ?\d", found.string[found.end() :])
        return np.nan if is_range else SQUARE_METRES[found.lastgroup]
    if _ALONE.fullmatch(words):
        return SQUARE_METRES[unit]
    return SQUARE_METRES.get(cldr.units().get(cldr.bare(words), ""), np.nan) if words.startswith(BARE) else np.nan


def read_counts(name: str, figures: NumberCells) -> np.ndarray:
    """Counts, years and floors, whose words may stand in for a number or change it."""
    numbers = figures.read(None) if "year" in name else figures.numbers.copy()
    worded = np.flatnonzero(figures.words.codes > 0)
    if not len(worded):
        return numbers
    numbered, distinct = pd.factorize(numbers[worded], use_na_sentinel=False)
    codes, pairs = pd.factorize(figures.words.codes[worded] * len(distinct) + numbered)
    wordings = figures.words.texts.tolist()
    read = floor_of if name == "floor" else lambda number, words: _count_of(name, number, words)
    values = [read(distinct[pair % len(distinct)], wordings[pair // len(distinct)]) for pair in pairs]
    numbers[worded] = np.array(values, float)[codes]
    return numbers


def floor_of(number: float, words: str) -> float:
    """The floor that a figure names, or NaN. Of several levels, the first."""
    if words == BARE:
        return number
    if _BELOW.search(words):
        return -abs(number)
    before = words.partition(BARE)[0].strip()
    for floor, named in _FLOORS.items():
        if named.search(before):
            return floor
    if (lettered := _LETTERED.fullmatch(fold(words).strip())) and lettered[1] in _LETTERS:
        return _LETTERS[lettered[1]]
    # In brackets after words that we lack, it counts the building's floors: `中层(共33层)`.
    return math.nan if re.search(r"#[.,]?\d|^[^#]+\([^)]*#", words) else number


def names_no_number(words: str) -> bool:
    """`Top floor` is no mistake, though it gives no number."""
    return bool(_UNNUMBERED.search(words))


def _count_of(name: str, number: float, words: str) -> float:
    if "year" in name:
        return number if _ONE_YEAR.fullmatch(words) else math.nan
    if not math.isnan(number):
        return number if _ONE_COUNT.fullmatch(words) else math.nan
    if _STUDIO.search(words):
        return {"bedrooms": 0.0, "rooms": 1.0}.get(name, math.nan)
    return _SPELLED.get(words.partition(" ")[0], math.nan)
