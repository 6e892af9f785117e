"""Dates in any order, with months named in our languages, and as spreadsheets and programs count them."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimodal_avm import languages
from multimodal_avm.frames import text_column
from multimodal_avm.ingest import cldr
from multimodal_avm.ingest.cells import Cells, fold, sole
from multimodal_avm.ingest.words import pattern, word_lists

_ISO = re.compile(r"(?!25)[12][0-9]{3}(?:-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+ ?(?:Z|[+-][0-9:]+)?)?|[0-9]{4}T[0-9]{6}Z?)")
_TIME = re.compile(
    r"[ t,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?"
    rf"(?P<half>{pattern('cells.am')}|(?P<pm>{pattern('cells.pm')}))? ?(?:z|utc|gmt|[+-][\d:]+)?"
    r"(?:$|(?:[a-z]{2,4}t)?(?= ?\d{4}$))"  # The year comes last in `Wed May 21 00:00:00 EDT 2008`.
)
_AFTER_PART = re.compile(rf"(?<=\d){pattern('cells.after_date_part')}")
_THREE = re.compile(r"(\d{1,4})([-/. ]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_LABEL = re.compile(r"^(?:[^\W\d]+[.:,]? ){1,3}(?=\d+[-/.])")  # `Added on 12/09/2020`
_QUARTER = re.compile(r"(\d{4})[- ]?[qt]([1-4])|[qt]([1-4])[-/ ]?(\d{4})")
_ZERO = re.compile(r"(?:0+|0000-00-00|0001-01-01|9999-12-31|00/00/0000)(?:[t ].*)?")
_NO_DATE = np.datetime64("NaT", "us")
_NO_TEXTS = text_column([])
_EXCEL_EPOCH = dt.datetime(1899, 12, 30)
_UNIX_EPOCH = dt.datetime(1970, 1, 1)
# What programs write when they have no date. Time zones move 1970-01-01 to the day before.
_PLACEHOLDERS = np.array(["1970-01-01", "1969-12-31", "1900-01-01", "1899-12-30", "1899-12-31"], "datetime64[D]")
# The years of Taiwan's calendar and of the Buddhist era that can't be ours, and what makes them ours.
_OTHER_YEARS = dict.fromkeys(range(100, 140), 1911) | dict.fromkeys(range(2540, 2594), -543)
_BELIEVABLE = np.array(["1900-01-01", "2100-01-01"], "datetime64[us]")


class Dates(NamedTuple):
    values: np.ndarray
    unreadable: np.ndarray
    open_rows: np.ndarray
    """Those that only `day_first` could settle."""


@dataclass
class DateCells:
    """A column's distinct cells, each read both ways."""

    cells: Cells
    by_day: np.ndarray
    by_month: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "DateCells":
        if column.dtype.kind == "M":
            values = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
            return cls(Cells(_NO_TEXTS, np.where(np.isnat(values), -1, np.arange(len(values)))), values, values)
        cells = Cells.of(column)
        texts = np.array(cells.texts.tolist(), object)
        iso = np.array([bool(_ISO.fullmatch(text)) for text in texts], bool)
        by_day = np.full(len(iso), _NO_DATE)
        by_day[iso] = pd.to_datetime(texts[iso], format="ISO8601", utc=True, errors="coerce").tz_localize(None)
        by_month = by_day.copy()
        others = [parse_date(text) for text in texts[~iso]]
        by_day[~iso], by_month[~iso] = (np.array([pair[way] for pair in others], by_day.dtype) for way in (0, 1))
        return cls(cells, by_day, by_month)

    @property
    def either(self) -> np.ndarray:
        """The cells that could be two dates."""
        return ~np.isnat(self.by_day) & ~np.isnat(self.by_month) & (self.by_day != self.by_month)

    def clues(self) -> set[str]:
        """`day` or `month` if that plainly comes first in a cell; `dotted` or `undotted` if one could be two dates."""
        no_day, no_month = np.isnat(self.by_day), np.isnat(self.by_month)
        clues = {"day" if is_day else "month" for is_day in no_month[no_day != no_month].tolist()}
        texts = self.cells.texts[either].tolist() if (either := self.either).any() else []
        return clues | {"dotted" if re.match(r"\d+\.", text) else "undotted" for text in texts}

    def read(self, day_first: bool | None) -> Dates:
        either = self.either
        chosen = np.where(np.isnat(self.by_day) | (either & (day_first is False)), self.by_month, self.by_day)
        values = self.cells.spread(chosen, _NO_DATE)
        placeholder = np.isin(values.astype("datetime64[D]"), _PLACEHOLDERS)
        good = (values >= _BELIEVABLE[0]) & (values < _BELIEVABLE[1]) & ~placeholder
        open_rows = self.cells.spread(either & (day_first is None), False)
        return Dates(np.where(good, values, _NO_DATE), self.cells.filled & ~good & ~placeholder, open_rows)


def settle_order(clues: set[str], given: bool | None) -> bool | None:
    """Whether the day comes first. `given` is used only if the column doesn't show its own order."""
    if first := sole(clues & {"day", "month"}):
        return first == "day"
    return True if given is None and clues == {"dotted"} else given  # Nobody writes month.day.year.


def read_dates(column: pd.Series, day_first: bool | None) -> Dates:
    dates = DateCells.of(column)
    return dates.read(settle_order(dates.clues(), day_first))


def parse_date(cell: str) -> tuple[dt.datetime | None, dt.datetime | None]:
    """With the day first, and with the month first; the same twice if the order is plain. None is no such date."""
    text = _AFTER_PART.sub("-", " ".join(fold(cell[:100]).split())).removesuffix("-")
    if _ZERO.fullmatch(text):
        return _UNIX_EPOCH, _UNIX_EPOCH
    clock = dt.timedelta()
    if time := _TIME.search(text):
        hour = int(time[1]) % 12 + 12 * bool(time["pm"]) if time["half"] else int(time[1])
        clock = dt.timedelta(hours=hour, minutes=int(time[2]), seconds=int(time[3] or 0))
        text = f"{text[: time.start()]} {text[time.end() :]}".rstrip()
    if (three := _THREE.fullmatch(_LABEL.sub("", text))) and len(three[1]) <= 2:
        first, second, year = int(three[1]), int(three[3]), _year(three[4])
        return _date(year, second, first, clock), _date(year, first, second, clock)
    if three:
        date = _date(int(three[1]), int(three[3]), int(three[4]), clock)
    elif re.fullmatch(r"\d{1,14}(?:[.,]\d{1,12})?", text) and not re.fullmatch(r"\d\d?\.\d{4}", text):
        date = _counted(float(text.replace(",", ".")))
    else:
        date = _worded(text, clock)
    return date, date


def _date(year: int, month: int, day: int, clock: dt.timedelta | None = None) -> dt.datetime | None:
    try:
        return dt.datetime(year + _OTHER_YEARS.get(year, 0), month, day) + (clock or dt.timedelta())
    except (ValueError, OverflowError):
        return None


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) > 2 else 2000 if int(digits) < 69 else 1900)


def _counted(number: float) -> dt.datetime | None:
    """A bare number: its size tells a year, an Excel day, YYYYMM, YYYYMMDD, and Unix seconds or milliseconds apart."""
    whole = int(number)
    if 1900 <= number <= 2100:
        return _date(whole, 1, 1)
    if 20_000 <= number < 73_000:
        return _EXCEL_EPOCH + dt.timedelta(seconds=round(number * 86_400))
    if 190_001 <= number <= 210_012:
        return _date(whole // 100, whole % 100, 1)
    if 19_000_101 <= number <= 21_001_231 or whole // 10_000 in _OTHER_YEARS:
        return _date(whole // 10_000, whole // 100 % 100, whole % 100)
    per_second = next((per for per in (1, 1000) if 3e8 <= number / per < 4.1e9), None)
    return _UNIX_EPOCH + dt.timedelta(seconds=number / per_second) if per_second else None


def _worded(text: str, clock: dt.timedelta) -> dt.datetime | None:
    if quarter := _QUARTER.fullmatch(text):
        return _date(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    numbers = sorted(re.findall(r"\d+", text), key=lambda digits: len(digits) == 4)
    # The last, as `mar` is also a Tuesday.
    words = re.findall(r"[^\W\d_]{3,}", text)
    is_foreign = words and len(numbers) == 2 and len(numbers[1]) == 4 and not _months().keys() & words
    names = cldr.months() if is_foreign else _months()
    months = [names[word] for word in words if word in names][-1:]
    if not months and re.fullmatch(r"\d{4}[-/]\d\d?|\d\d?[-/.]\d{4}", text):
        return _date(int(numbers[1]), int(numbers[0]), 1)
    if months and len(numbers) == 2:
        return _date(_year(numbers[1]), months[0], int(numbers[0]), clock)
    return _date(int(numbers[0]), months[0], 1) if months and [len(n) for n in numbers] == [4] else None


@cache
def _months() -> dict[str, int]:
    """In the languages that we read well. The others' are left to CLDR, which knows the names in dispute."""
    from babel.dates import get_month_names
    from babel.localedata import exists

    return {word: int(month) for month, words in word_lists("cells.months").items() for word in words} | {
        fold(name).rstrip("."): month
        for language in filter(exists, reversed((*languages.FIRST, *languages.added("cells"))))
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for month, name in get_month_names(width, context, language).items()
    }
