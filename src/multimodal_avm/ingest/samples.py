"""What a column could hold, going by a sample of its cells, and the arithmetic between columns."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.ingest.cells import Cells, fold, quoted, sample_of
from multimodal_avm.ingest.coordinates import PAIR
from multimodal_avm.ingest.dates import read_dates
from multimodal_avm.ingest.headers import terms_of
from multimodal_avm.ingest.measures import floor_of
from multimodal_avm.ingest.numbers import NumberCells, parse_number
from multimodal_avm.ingest.prices import deal_of
from multimodal_avm.ingest.registers import is_whole_share, right_of, state_of
from multimodal_avm.ingest.words import area_unit_in, currency_in

_DATED = r".*(?:[1-9]\d{3}|1\d\d\D\d\d?\D\d|\d[-/. ]\w+[-/. ]\d\d)"
_NUMERIC_DATE = r"\d+([-/.])\d+\1\d\d(?:\d\d)?\b"
_WORDED_DATE = r".*(?<![\d.,])(?:19|20)\d\d(?!\d)"
_ROWS, _MANY = 60, 7
_MAX_FACTORS = 40
_TOLERANCE = 0.006  # in powers of ten: a unit price is rounded
# Where the middle number lies, in any market and unit.
_MIDDLES = {"price": (0.1, 1e13), "area_m2": (15, 6000), "lot_m2": (20, 1e6)}
_MIDDLES |= {"year_built": (1700, 2100), "year": (1990, 2100), "month": (1, 12), "day": (1, 31)}
_MIDDLES |= {"bedrooms": (1, 6), "rooms": (1, 10), "bathrooms": (1, 5), "lat": (-90, 90), "lon": (-180, 180)}


class ColumnSample:
    def __init__(self, table: pd.DataFrame, header: str) -> None:
        self._table, self._header = table, header
        self._could: dict[str, bool] = {}

    @cached_property
    def column(self) -> pd.Series:
        return self._table[self._header]

    @cached_property
    def cells(self) -> list[str]:
        return sample_of(self.column)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.cells)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Of the same rows in every column of a table."""
        rows = np.arange(0, len(self.column), len(self.column) // _ROWS + 1)
        return NumberCells.of(self.column.take(rows)).read(None)

    @cached_property
    def middle(self) -> float:
        """The median, if most cells begin with a number."""
        is_numeric = (self.most(_is_an_amount) or self._is_worded_alike()) and not self.most(_NUMERIC_DATE)
        numbers = [number for number in map(_amount, self.cells if is_numeric else ()) if abs(number) > 0]
        return float(np.median(numbers)) if numbers else np.nan

    def _is_worded_alike(self) -> bool:
        """Many numbers before the same few words are amounts, even if we know none of the words."""
        cells = [cell for cell in self.counts if re.match(r"\d.{0,30}$", cell)]
        wordings = Counter(re.sub(r"[\d\W]", "", cell) for cell in cells)
        shared = sum(count for words, count in wordings.most_common(2) if words)
        return shared > max(0.7 * len(self.counts), _MANY) and not self.most(_WORDED_DATE)

    @cached_property
    def filled(self) -> float:
        return float(Cells.of(self.column.iloc[:: len(self.column) // 1000 + 1]).filled.mean()) if self.cells else 0.0

    @property
    def variety(self) -> float:
        return len(self.counts) / max(len(self.cells), 1)

    def most(self, test: str | Callable[[str], object], share: float = 0.5) -> bool:
        """Whether more than this share of the cells pass. It stops once too many have failed."""
        passes, to_spare = re.compile(test).match if isinstance(test, str) else test, (1 - share) * len(self.cells)
        for cell, count in self.counts.items():
            if (to_spare := to_spare - count * (not passes(cell))) <= 0:
                break
        return to_spare > 0

    def examples(self) -> str:
        return ", ".join(map(quoted, list(self.counts)[:3]))

    def agreement(self, other: "ColumnSample") -> float:
        """The rank correlation, or 0 if there is none."""
        pairs = pd.DataFrame({0: self.numbers, 1: other.numbers}).dropna()
        return float(np.nan_to_num(pairs.corr("spearman", min_periods=3).iloc[0, 1]))

    def is_part_of(self, other: "ColumnSample") -> bool:
        """Whether it is emptier than the other, and otherwise the same."""
        own, others = self.numbers > 0, other.numbers > 0
        return bool(0 < own.sum() < others.sum() and np.mean(self.numbers[own] == other.numbers[own]) > 0.9)

    def days_from(self, other: "ColumnSample") -> float:
        """The median, in the rows that have both dates."""
        first, second = (read_dates(one.column.iloc[:1000], True).values for one in (self, other))
        return float(pd.Series(np.abs(first - second) / np.timedelta64(1, "D")).median())

    def _is_a_numbering(self) -> bool:
        """Of the rows, which climbs by one, or of neighbouring blocks, which differ less than homes do."""
        if len(numbers := self.numbers[self.numbers > 0]) <= _MANY:
            return False
        low, high = np.quantile(numbers, [0.05, 0.95])
        return bool(high < 1.1 * low or np.mean(np.diff(numbers) == len(self.column) // _ROWS + 1) > 0.7)

    def bears_out(self, name: str) -> bool:
        """Whether the cells suit a header that is one of the column's names, though not its own."""
        if name == "coordinates":
            return self.most(PAIR)
        if name == "deal":
            return self.most(lambda cell: deal_of(cell) or state_of(cell)) and any(map(deal_of, self.cells))
        if not self.cells:
            return True
        if name == "date":
            return bool(read_dates(pd.Series(self.cells, dtype="str"), True).unreadable.mean() < 0.5)
        if name == "floor":
            return self.most(lambda cell: not np.isnan(floor_of(*parse_number(cell)[:2])))
        if name == "year_built":
            return self.most(lambda cell: _amount(cell) >= schema.POSSIBLE[name][0])
        if name in schema.NUMBERS:
            return self.most(r"\D*\d", 0) if name == "price" else self.most(r"\D{0,4}\d")
        if name == "district":  # A second `area` is no place if it could be a size.
            return not (self.could_be("area_m2") and self.variety > 0.5)
        if name == "photos":
            return self.most(r".*(?:/|\.[A-Za-z])")
        return name not in schema.PROSE or not self.most(r"[\d.,]+$")

    def could_be(self, name: str) -> bool:
        """The same for a header that is none of its names, of which more is asked."""
        if name not in self._could:
            self._could[name] = self._could_be(name)
        return self._could[name]

    def _could_be(self, name: str) -> bool:
        is_years, length = (
            self.most(r"(?:19|20)\d\d(?:\.0)?$", 0.9),
            sum(map(len, self.cells)) / max(len(self.cells), 1),
        )
        in_range = name in _MIDDLES and _MIDDLES[name][0] <= self.middle <= _MIDDLES[name][1]
        if name == "area_m2" and area_unit_in(terms_of(self._header)):  # A register sells whole buildings too.
            in_range = _MIDDLES[name][0] <= self.middle <= _MIDDLES["lot_m2"][1]
        is_words = self.most(r".*[^\W\d]{2}") and math.isnan(self.middle)
        match name:
            case "price" | "area_m2" | "lot_m2":
                is_a_count = self.most(r"\d\d?$", 0.9) and self.middle < 15
                is_an_amount = in_range and not is_years and not is_a_count and self.variety > 0.1
                return is_an_amount and not (name == "area_m2" and self._is_a_numbering())
            case "lat" | "lon":
                return in_range and self.most(r"-?\d+[.,]\d{3}")
            case "month" | "day" | "year":
                return in_range and self.most(lambda cell: 0 < _amount(cell) <= _MIDDLES[name][1], 0.95)
            case "share":
                is_a_code = self.most(r"[02-9](?:\.0)?$", 0) and not self.most("100", 0)
                return self.most(is_whole_share, 0.3) and not is_a_code
            case "right":
                return self.most(r"\D", 0.8) and self.most(right_of, 0.8)
            case "deal":
                return 0 < length < 15 and self.most(deal_of, 0.95)
            case "floor":
                return 0 < length < 25 and not self.middle > 30 and self.bears_out(name)
            case "date":
                return self.most(_DATED) and not is_years and length < 40 and self.bears_out(name)
            case "rooms" | "bedrooms" | "bathrooms":
                return in_range and self.most(r"\D*\d+(?:[.,+]\d)?\D*$")
            case "listing_id":
                return self.variety > 0.95 and self.most(r"[\w-]*\d[\w-]*$", 0.95)
            case "postcode":
                return self.most(r"(?=.*\d)[A-Z\d -]{4,9}$")
            case "description":
                return is_words and length > 80 and not self.most(r"[\[{]|[!-~]{40}")
            case "title" | "address":
                return self.most(r".*[^\W\d]{3}") and length < 150 and self.variety > 0.3
            case "district" | "property_type" | "condition":
                return is_words and length < 50
        return in_range


def _is_an_amount(cell: str) -> bool:
    """`12 Example Road` is none, and `€ 450.000 kosten koper` is."""
    if re.fullmatch(r"\D{0,4}\d[\d.,'’\s]*\S{0,12}", cell):
        return True
    return len(cell) < 40 and bool(
        re.match(r"\D{0,12}\d", cell) and (currency_in(fold(cell)) or area_unit_in(fold(cell)))
    )


def _amount(cell: str) -> float:
    figure = parse_number(cell)
    return figure.number * (1000 if figure.unsure else 1)


def products(samples: dict[str, ColumnSample], among: Iterable[str] = ()) -> Iterator[tuple[str, str, str]]:
    """Each column that is the product of two others, give or take powers of ten, and those two.

    Each three holds the headers `among`.
    """
    logs: dict[str, np.ndarray] = {}
    for header in dict.fromkeys([*among, *samples]):
        numbers = samples[header].numbers if len(logs) < _MAX_FACTORS else np.zeros(0)
        if len(positive := numbers[numbers > 0]) > 1 and np.log10(positive).std() > 2 * _TOLERANCE:
            logs[header] = np.log10(np.where(numbers > 0, numbers, np.nan))
    threes = np.array([three for three in combinations(logs, 3) if set(among) <= set(three)], object).reshape(-1, 3)
    for total in range(3 if len(threes) else 0):
        ordered = np.roll(threes, -total, axis=1)
        product, first, second = (np.array([logs[header] for header in headers]) for headers in ordered.T)
        gaps = np.abs((first + second - product + 0.5) % 1 - 0.5)
        # A factor of 1 or 10 multiplies anything.
        is_telling = ~np.isnan(gaps) & (first % 1 != 0) & (second % 1 != 0)
        hits, rows = (is_telling & (gaps < _TOLERANCE)).sum(axis=1), is_telling.sum(axis=1)
        yield from map(tuple, ordered[(hits > rows / 2) & (hits >= np.clip(gaps.shape[1] - 1, 2, 4))])
