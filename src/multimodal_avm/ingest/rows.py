"""Reads rows' cells by conventions that are already fitted, and notes for each row what could not be read."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.frames import picked, table_from
from multimodal_avm.ingest import coordinates, extras, labels, measures, prices
from multimodal_avm.ingest.cells import Cells, as_text, quoted
from multimodal_avm.ingest.conventions import Conventions
from multimodal_avm.ingest.dates import DateCells
from multimodal_avm.ingest.numbers import Figures
from multimodal_avm.reasons import Reason, because, packed, unpacked

COUNT = r"\d+(?:[.,]0)?"


class Rows:
    """Some rows of a source, on their way from `cells` to `values`. Both are by the column's name in the result."""

    def __init__(self, table: pd.DataFrame, found: Conventions, source: str) -> None:
        self.found, self.source, self.index = found, source, table.index
        self.table = table = table if table.index.equals(pd.RangeIndex(len(table))) else table.reset_index(drop=True)
        self.headers = {name: header for header, name in found.columns.items() if header in table}
        self.cells = {name: table[header] for name, header in self.headers.items()}
        if "coordinates" in self.cells:
            lat, lon = coordinates.split_pairs(self.cells.pop("coordinates"))
            self.cells = {"lat": lat, "lon": lon} | self.cells
        self.ready: dict[str, Figures] = {}  # figures that fitting has made already
        self.values: dict[str, pd.Series | np.ndarray] = {}
        self.notes: dict[str, dict[int, list[Reason]]] = {schema.REJECTED: {}, schema.DOUBTS: {}}
        for kind in filter(table.__contains__, self.notes):
            self.notes[kind] = as_text(table[kind]).replace("", None).dropna().map(unpacked).to_dict()

    def add_counts(self, names: list[str]) -> None:
        """Each of these yes-or-no facts becomes an answer and a count."""
        for name in filter(self.cells.__contains__, names):
            cells, self.cells[f"{name}_count"] = Cells.of(self.cells[name]), self.cells[name]
            is_some = cells.texts.str.fullmatch(COUNT) & ~cells.texts.str.match("0")
            self.cells[name] = cells.as_labels(cells.texts.mask(is_some, "1"))

    @cached_property
    def figures(self) -> dict[str, Figures]:
        names = filter(self.cells.__contains__, (*schema.NUMBERS, *self.found.numeric))
        return {name: self.ready.get(name) or Figures.of(self.cells[name]) for name in names}

    @cached_property
    def dates(self) -> DateCells:
        return DateCells.of(self.cells["date"])

    def read_texts(self, folder: Path, dollar: str | None) -> None:
        """Every column that is not one of numbers."""
        for name, column in self.cells.items():
            if name == "date":
                self.values[name], unreadable, open_rows = self.dates.read(self.found.day_first)
                self._stop_at(name, open_rows, "could have its day or its month first", "day_first", "true or false")
                self._note(schema.DOUBTS, name, unreadable, "not_a_date")
            elif name == "photos":
                self.values[name] = labels.read_photo_lists(column, folder)
            elif name in ("deal", "currency"):
                cells = Cells.of(column)
                read = prices.deal_of if name == "deal" else partial(prices.currency_of, dollar=dollar)
                self.values[name] = chosen = cells.map(read)
                self._note(schema.DOUBTS, name, cells.filled & chosen.isna().to_numpy(), f"not_a_{name}")
            elif name in self.found.vectors:
                self.values[name], unreadable = extras.read_vectors(column, self.found.vectors[name])
                self._note(schema.DOUBTS, name, unreadable, "unreadable")
            elif name not in self.figures:
                self.values[name] = labels.read_labels(name, column)

    def read_numbers(self, marks: dict[str, str | None]) -> None:
        """All but the price."""
        for name in sorted(self.figures.keys() - {"price"}, key=lambda name: (name != "area_m2", name)):
            figures, said = self.figures[name], self.figures[name].words.filled
            if name in measures.AREAS:
                if (unit := self.found.units.get(self.headers[name])) is None:
                    self._stop_at(name, said, "could be in m² or square feet", "area_unit", '"m2" or "sqft"')
                numbers, open_rows = measures.read_areas(name, figures, unit or "m2", marks[name])
                self._stop_at(name, open_rows, "could have decimals or thousands", "decimal", '"." or ","')
            elif name in ("lat", "lon"):
                numbers = coordinates.read_degrees(figures)
            elif name in schema.YEARS or (name in schema.NUMBERS and name not in schema.ADDED_FACTS):
                numbers = measures.read_counts(name, figures)
                if name == "floor":
                    said = said & ~figures.by_words(measures.names_no_number, False)
            else:
                numbers = extras.read_extra(figures, self.found.numeric.get(name, ""), marks[name] or ".")
            vital = name in ("area_m2", "lat", "lon")
            self._note(schema.REJECTED if vital else schema.DOUBTS, name, said & np.isnan(numbers), "unreadable")
            self.values[name] = self._possible(name, numbers)
        self._place()

    def read_prices(self, evidence: prices.PriceEvidence, fills: list[str]) -> None:
        """`fills` are the columns whose gaps the prices' words fill."""
        amounts, deals, currencies = evidence.read(
            self.figures["price"], np.asarray(self.values.get("area_m2", np.nan))
        )
        for name, stated in (("deal", deals), ("currency", currencies)):
            if name in self.values:
                given = pd.Series(self.values[name])
                amounts[(given.notna() & stated.notna() & (given != stated)).to_numpy()] = np.nan
            if name in fills:
                self.values[name] = pd.Series(self.values.get(name, stated)).fillna(stated)
        self.values["price"] = amounts

    def listings(self) -> pd.DataFrame:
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

    def _possible(self, name: str, numbers: np.ndarray) -> np.ndarray:
        low, high = schema.POSSIBLE.get(name, (-np.inf, np.inf))
        outside = (numbers < low) | (numbers > high)
        wrong = outside & (numbers != 0)  # Where 0 is impossible, it stands for an empty cell.
        # An area of 1 is a form that was not left blank; a negative or vast one leaves no home to value.
        fatal = ((numbers < 0) | (numbers > high)) & (name == "area_m2")
        self._note(schema.REJECTED, name, fatal, "impossible")
        self._note(schema.DOUBTS, name, wrong & ~fatal, "impossible")
        return np.where(outside, np.nan, numbers)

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
            number = self.index[row] if self.index.dtype.kind == "i" else row
            raise InputError(
                f"{self.source}: column {self.headers[name]!r}, row {number + 1}: {quoted(self.cells[name][row])} "
                f"{doubt}, and nothing else in the file says which; set `read.{setting}` to {choices} "
                "in a config file"
            )
