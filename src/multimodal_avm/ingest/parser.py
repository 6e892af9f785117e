"""Turns a table's cells into the listing table's values, and notes for each row what could not be read."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.frames import picked, table_from
from multimodal_avm.ingest import areas, coordinates, extras, floors, labels, prices
from multimodal_avm.ingest.cells import Cells, as_text, quoted
from multimodal_avm.ingest.columns import Conventions, assign_columns
from multimodal_avm.ingest.counts import count_of
from multimodal_avm.ingest.dates import read_dates
from multimodal_avm.ingest.decimals import settle_marks
from multimodal_avm.ingest.headers import key_of, names_a_rent, terms_of
from multimodal_avm.ingest.numbers import BARE, Figures
from multimodal_avm.ingest.units import area_unit_in
from multimodal_avm.reasons import Reason, because, packed, unpacked

_ZERO_IS_EMPTY = ("area_m2", "lot_m2", "year_built", "renovation_year")


class Parser:
    """One table's parsing. Apart from its conventions, nothing in a row depends on another row."""

    def __init__(
        self, table: pd.DataFrame, config: ReadConfig, known: Conventions | None, row_numbers: np.ndarray | None = None
    ) -> None:
        self.config, self.known, self.row_numbers = config, known, row_numbers
        self.found = assign_columns(table, config, known)
        self.headers = {name: header for header, name in self.found.columns.items()}
        self.cells = {name: table[header] for name, header in self.headers.items()}
        self.index = table.index
        self.values: dict[str, pd.Series | np.ndarray] = {}
        self.notes: dict[str, dict[int, list[Reason]]] = {schema.REJECTED: {}, schema.DOUBTS: {}}
        for kind in filter(table.__contains__, self.notes):
            self.notes[kind] = as_text(table[kind]).replace("", None).dropna().map(unpacked).to_dict()

    def parse(self, folder: Path) -> pd.DataFrame:
        self._derive_columns()
        figures = {name: Figures.of(self.cells[name]) for name in schema.NUMBERS if name in self.cells}
        figures |= self._numeric_extras()
        marks = settle_marks(figures, self.config.decimal, self.known.decimals if self.known else None)
        for name, column in self.cells.items():
            if name == "date":
                self._read_dates(column)
            elif name == "photos":
                self.values[name] = labels.read_photo_lists(column, folder)
            elif name in ("deal", "currency"):
                self._read_choice(name, column)
            elif name not in figures:
                self.values[name] = labels.read_labels(name, column)
        for name in sorted(figures.keys() - {"price"}, key=lambda name: (name != "area_m2", name)):
            self._read_numbers(name, figures[name], marks[name])
        self._place()
        if "price" in figures:
            if marks["price"] and (figures["price"].unsure or figures["price"].proven):
                self.found.decimals["price"] = marks["price"]
            self._read_prices(figures["price"])
        return self._listings()

    def _derive_columns(self) -> None:
        if "coordinates" in self.cells:
            for name, column in zip(
                ("lat", "lon"), coordinates.split_pairs(self.cells.pop("coordinates")), strict=True
            ):
                self.cells.setdefault(name, column)
        # `parking: 2` says that there is parking, and how much.
        for name in self.cells.keys() & schema.BOOLEAN_FACTS:
            count, cells = f"{name}_count", Cells.of(self.cells[name])
            is_count = cells.texts.str.fullmatch(r"\d+(?:[.,]0)?")
            counted = count in self.known.numeric if self.known else is_count.all() and len(is_count) > 2
            if counted and count not in self.cells:
                self.cells[count] = self.cells[name]
                self.cells[name] = cells.as_labels(cells.texts.mask(is_count & ~cells.texts.str.match("0"), "1"))

    def _numeric_extras(self) -> dict[str, Figures]:
        figures = {}
        for name in self.cells.keys() - schema.COLUMNS:
            if self.known and name in self.known.numeric:
                figures[name], self.found.numeric[name] = Figures.of(self.cells[name]), self.known.numeric[name]
            elif self.known and name in self.known.columns.values():
                continue
            elif numeric := extras.figures_if_numeric(self.cells[name]):
                figures[name], self.found.numeric[name] = numeric
        self.found.numeric = dict(sorted(self.found.numeric.items()))
        return figures

    def _read_dates(self, column: pd.Series) -> None:
        learned = self.known.day_first if self.known else None
        dates = read_dates(column, learned if self.config.day_first is None else self.config.day_first)
        self._stop_at("date", dates.open_rows, "could have its day or its month first", "day_first", "true or false")
        self._note(schema.DOUBTS, "date", dates.unreadable, "not_a_date")
        self.values["date"], self.found.day_first = dates.values, dates.day_first

    def _read_choice(self, name: str, column: pd.Series) -> None:
        cells = Cells.of(column)
        read = prices.deal_of if name == "deal" else lambda cell: prices.currency_of(cell, self.config.currency)
        self.values[name] = chosen = cells.map(read)
        self._note(schema.DOUBTS, name, cells.filled & chosen.isna().to_numpy(), f"not_a_{name}")

    def _read_numbers(self, name: str, figures: Figures, mark: str | None) -> None:
        said = figures.words.filled
        if name in ("area_m2", "lot_m2"):
            numbers, open_rows, mark = areas.read_areas(name, figures, self._unit(name, figures, mark), mark)
            self._stop_at(name, open_rows, "could have decimals or thousands", "decimal", '"." or ","')
        elif name in ("lat", "lon"):
            numbers = coordinates.read_degrees(figures)
        elif name in schema.NUMBERS:
            numbers = _by_figure(name, figures)
            if name == "floor":
                said = said & ~figures.by_words(floors.names_no_number, False)
        else:
            mark = mark or ("." if figures.unsure else None)
            numbers = extras.read_extra(figures, self.found.numeric[name], mark)
        if mark and (figures.unsure or figures.proven):
            self.found.decimals[name] = mark
        vital = name in ("area_m2", "lat", "lon")
        self._note(schema.REJECTED if vital else schema.DOUBTS, name, said & np.isnan(numbers), "unreadable")
        self.values[name] = self._possible(name, numbers)

    def _possible(self, name: str, numbers: np.ndarray) -> np.ndarray:
        low, high = schema.POSSIBLE.get(name, (-np.inf, np.inf))
        outside = (numbers < low) | (numbers > high)
        wrong = outside & ~((numbers == 0) & (name in _ZERO_IS_EMPTY))
        # An area of 1 is a form that was not left blank; a negative or vast one leaves no home to value.
        fatal = ((numbers < 0) | (numbers > high)) & (name == "area_m2")
        self._note(schema.REJECTED, name, fatal, "impossible")
        self._note(schema.DOUBTS, name, wrong & ~fatal, "impossible")
        return np.where(outside, np.nan, numbers)

    def _unit(self, name: str, figures: Figures, mark: str | None) -> str:
        header = self.headers[name]
        learned = {key_of(h): unit for h, unit in self.known.units.items()} if self.known else {}
        unit = area_unit_in(terms_of(header)) or self.config.area_unit or learned.get(key_of(header))
        unit = unit or areas.unit_of_cells(figures)
        if unit is None and name == "lot_m2":
            unit = self.found.units.get(self.headers.get("area_m2", ""), "m2")
        if unit is None and (unit := areas.unit_by_size(figures, mark)) is None:
            self._stop_at(name, figures.words.filled, "could be in m² or square feet", "area_unit", '"m2" or "sqft"')
        self.found.units[header] = unit or "m2"
        return self.found.units[header]

    def _place(self) -> None:
        if not self.values.keys() & {"lat", "lon"}:
            return
        nowhere = np.full(len(self.index), np.nan)
        lat, lon = coordinates.put_right(*(np.asarray(self.values.get(name, nowhere)) for name in ("lat", "lon")))
        good = (np.abs(lat) <= 90) & (np.abs(lon) <= 180)
        for name, own, other, limit in (("lat", lat, lon, 90), ("lon", lon, lat, 180)):
            self._note(schema.REJECTED, name, np.abs(own) > limit, "not_degrees")
            self._note(schema.DOUBTS, name, (np.abs(own) <= limit) & np.isnan(other), "lone_coordinate")
            self.values[name] = np.where(good, own, np.nan)

    def _read_prices(self, figures: Figures) -> None:
        header = self.headers["price"]
        terms = prices.read_terms(BARE + " " + re.sub(r"^[^(\[]*[(\[](?:in )?(?=[^)\]]*[)\]])", "", terms_of(header)))
        terms = terms._replace(
            multiple=1.0 if np.isnan(terms.multiple) else terms.multiple,
            months=terms.months or (1.0 if names_a_rent(header) else None),
            per_m2=terms.per_m2 or (1.0 if self.config.price_per == "m2" else None),
        )
        area = np.asarray(self.values.get("area_m2", np.nan))
        amounts, deals, currencies = prices.read_prices(figures, terms, area, self.config.currency)
        for name, stated in (("deal", deals), ("currency", currencies)):
            if name in self.values:
                given = pd.Series(self.values[name])
                amounts[(given.notna() & stated.notna() & (given != stated)).to_numpy()] = np.nan
            # When scoring, a price cell must decide nothing.
            if self.known is None and stated.notna().any():
                self.found.from_price += [] if name in self.values else [name]
                self.values[name] = pd.Series(self.values.get(name, stated)).fillna(stated)
        self.values["price"] = amounts

    def _listings(self) -> pd.DataFrame:
        order = [name for name in dict.fromkeys((*schema.COLUMNS, *self.cells)) if name in self.values]
        columns = {name: self.values[name] for name in order}
        for kind, notes in self.notes.items():
            codes = np.zeros(len(self.index), int)
            codes[list(notes)] = np.arange(len(notes)) + 1
            columns[kind] = picked(["", *(packed(*reasons) for reasons in notes.values())], codes)
        listings = table_from(columns, len(self.index))
        if "listing_id" not in listings:
            listings.insert(0, "listing_id", labels.ids_from_rows(listings))
        elif (unnamed := listings["listing_id"].array.isna()).any():
            listings.loc[unnamed, "listing_id"] = labels.ids_from_rows(listings[unnamed])
        return listings

    def _note(self, kind: str, name: str, rows: np.ndarray, code: str) -> None:
        if not np.count_nonzero(rows):
            return
        notes, cells = self.notes[kind], Cells.of(as_text(self.cells[name][rows]), frozenset())
        said = cells.map(quoted)
        for row, cell in zip(np.flatnonzero(rows).tolist(), said.tolist(), strict=True):
            notes.setdefault(row, []).append(because(code, name, cell=cell))

    def _stop_at(self, name: str, rows: np.ndarray, doubt: str, setting: str, choices: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            number = row if self.row_numbers is None else self.row_numbers[row]
            raise InputError(
                f"column {self.headers[name]!r}, row {number + 1}: {quoted(self.cells[name][row])} {doubt}, and "
                f"nothing else in the file says which; set `read.{setting}` to {choices} in a config file"
            )


def _by_figure(name: str, figures: Figures) -> np.ndarray:
    """Counts, years and floors, whose words may stand in for a number or change it."""
    numbers = figures.read(None) if "year" in name else figures.numbers.copy()
    worded = np.flatnonzero(figures.words.codes > 0)
    if not len(worded):
        return numbers
    numbered, distinct = pd.factorize(numbers[worded], use_na_sentinel=False)
    codes, pairs = pd.factorize(figures.words.codes[worded] * len(distinct) + numbered)
    wordings = figures.words.texts.tolist()
    read = floors.floor_of if name == "floor" else lambda number, words: count_of(name, number, words)
    values = [read(distinct[pair % len(distinct)], wordings[pair // len(distinct)]) for pair in pairs]
    numbers[worded] = np.array(values, float)[codes]
    return numbers
