"""Reads rows' cells by conventions that are already fitted, and notes for each row what could not be read."""

import ast
import os
import re
import unicodedata
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.frames import picked, table_from, text_column
from multimodal_avm.ingest import coordinates, extras, measures, prices, registers
from multimodal_avm.ingest.cells import NOTHING, URL, Cells, as_text, is_among, quoted
from multimodal_avm.ingest.conventions import Conventions
from multimodal_avm.ingest.dates import DateCells
from multimodal_avm.ingest.numbers import NumberCells
from multimodal_avm.ingest.words import word_list
from multimodal_avm.reasons import Reason, because, briefly, packed, unpacked

COUNT = r"\d+(?:[.,]0)?"
MAX_PHOTOS_CELL = 200_000
UNREAD = ("unreadable", "not_a_date", "not_a_deal", "not_degrees")

_SOME = re.compile(f"(?!0){COUNT}")
_UNTIDY = re.compile(r"[^ -~]|  ")
_SPLIT_POSTCODE = re.compile(r"^(\d{1,3})[ .,](\d{3})$|^(\d{3}) (\d\d)$", re.ASCII)
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0+$", re.ASCII)
_NONE_IS_A_VALUE = frozenset(word for word in NOTHING if word.lower() not in word_list("cells.none"))
_BETWEEN_PHOTOS = re.compile(r"\s*[|\n]\s*|[,; ]+(?=https?://)|(?<=\.jpg|\.png|jpeg|webp)\s*[,;]\s*", re.IGNORECASE)


class AmbiguousCellError(InputError):
    """A cell can be read in two ways, and only a setting can say which. `reason` says so without the file and row."""

    reason: Reason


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
        self._join({role: table[header] for header, role in found.parts.items() if header in table})
        self.ready: dict[str, NumberCells] = {}  # figures that fitting has made already
        self.values: dict[str, pd.Series | np.ndarray] = {}
        self.faults: list[tuple[str, str, np.ndarray, str]] = []  # the kind of note, the column, its rows, the code
        self.notes: dict[str, dict[int, list[Reason]]] = {schema.REJECTED: {}, schema.DOUBTS: {}}
        for kind in filter(table.__contains__, self.notes):
            self.notes[kind] = as_text(table[kind]).replace("", None).dropna().map(unpacked).to_dict()

    def _join(self, parts: dict[str, pd.Series]) -> None:
        """Puts each part into the cells that it completes, as if one column had held both."""
        for name in (name for name in self.cells if f"{name} unit" in parts):
            unit = Cells.of(parts[f"{name} unit"]).map(lambda cell: None if prices.deal_of(cell) == "sale" else cell)
            self.cells[name] = _continued(self.cells[name], r".*\d\s*", " " + unit)
        for part, so_far in (("month", r"\d{4}"), ("day", r"\d{4}-\d\d?")):
            if part in parts and "date" in self.cells:
                number = Cells.of(parts[part]).map(partial(_WHOLE_NUMBER.sub, r"\1"))
                self.cells["date"] = _continued(
                    as_text(self.cells["date"]).str.removesuffix(".0"), so_far, "-" + number
                )
        if parts.keys() & {"share", "right"}:
            self.cells.setdefault(
                "partial_ownership", registers.partial_ownership(parts.get("share"), parts.get("right"))
            )

    def add_counts(self, names: list[str]) -> None:
        """Each of these yes-or-no facts becomes an answer and a count."""
        for name in filter(self.cells.__contains__, names):
            self.cells[f"{name}_count"] = column = self.cells[name]
            self.cells[name] = Cells.of(column).map(lambda text: "1" if _SOME.fullmatch(text) else text)

    @cached_property
    def figures(self) -> dict[str, NumberCells]:
        names = filter(self.cells.__contains__, (*schema.NUMBERS, *self.found.numeric))
        readers = {"area_m2": measures.area_figures}
        return {name: self.ready.get(name) or readers.get(name, NumberCells.of)(self.cells[name]) for name in names}

    @cached_property
    def dates(self) -> DateCells:
        return DateCells.of(self.cells["date"])

    def read_texts(self, folder: Path, dollar: str | None, usual_deal: str | None) -> None:
        """Every column that is not one of numbers."""
        for name, column in self.cells.items():
            if name == "date":
                self.values[name], unreadable, open_rows = self.dates.read(self.found.day_first)
                self._stop_at(name, open_rows, "ambiguous_date")
                self._note(schema.DOUBTS, name, unreadable, "not_a_date")
            elif name == "photos":
                self.values[name] = _read_photo_lists(column, folder)
            elif name in ("deal", "currency"):
                cells = Cells.of(column)
                read = prices.deal_of if name == "deal" else partial(prices.currency_of, dollar=dollar)
                self.values[name] = chosen = cells.map(read)
                unread = cells.filled & chosen.isna().to_numpy()
                if name == "deal" and unread.any():
                    is_state = unread & cells.map(registers.state_of).notna().to_numpy()
                    self.values[name], unread = chosen.mask(is_state, usual_deal), unread & ~is_state
                self._note(schema.DOUBTS, name, unread, f"not_a_{name}")
            elif name in self.found.vectors:
                self.values[name], unreadable = extras.read_vectors(column, self.found.vectors[name])
                self._note(schema.DOUBTS, name, unreadable, "unreadable")
            elif name not in self.figures:
                self.values[name] = _read_labels(name, column, self.found)

    def read_numbers(self, marks: dict[str, str | None]) -> None:
        """All but the price."""
        for name in sorted(self.figures.keys() - {"price"}, key=lambda name: (name != "area_m2", name)):
            figures, said = self.figures[name], self.figures[name].words.filled
            if name in measures.AREAS:
                if (unit := self.found.units.get(self.headers[name])) is None:
                    self._stop_at(name, said, "ambiguous_unit")
                numbers, open_rows = measures.read_areas(name, figures, unit or "m2", marks[name])
                self._stop_at(name, open_rows, "ambiguous_decimal")
            elif name in ("lat", "lon"):
                numbers = coordinates.read_degrees(figures)
            elif name in schema.YEARS or (name in schema.NUMBERS and name not in schema.ADDED_FACTS):
                numbers = measures.read_counts(name, figures)
                if name == "floor":
                    said = said & ~figures.by_words(measures.names_no_number, False)
            else:
                numbers = extras.read_extra(figures, self.found.numeric.get(name, ""), marks[name] or ".")
            self._note(
                schema.REJECTED if name == "area_m2" else schema.DOUBTS, name, said & np.isnan(numbers), "unreadable"
            )
            self.values[name] = self._possible(name, numbers)
        self._place()

    def read_prices(self, evidence: prices.PriceEvidence, fills: list[str]) -> None:
        """`fills` are the columns whose gaps the prices' words fill."""
        amounts, said = evidence.read(self.figures["price"], np.asarray(self.values.get("area_m2", np.nan)))
        for name, stated in said.items():
            if name in self.values:
                given = pd.Series(self.values[name])
                amounts[(given.notna() & stated.notna() & (given != stated)).to_numpy()] = np.nan
            if name in fills:
                self.values[name] = pd.Series(self.values.get(name, stated)).fillna(stated)
        self.values["price"] = amounts

    def listings(self) -> pd.DataFrame:
        order = [name for name in dict.fromkeys((*schema.COLUMNS, *self.cells)) if name in self.values]
        arrays = {name: self.values[name] for name in order}
        for kind, name, rows, code in self.faults:
            if code not in UNREAD or name not in self.found.patchy:
                said = Cells.of(self.cells[name][rows], frozenset()).map(quoted)
                for row, cell in zip(np.flatnonzero(rows).tolist(), said.tolist(), strict=True):
                    self.notes[kind].setdefault(row, []).append(because(code, name, cell=cell))
        for kind, notes in self.notes.items():
            codes = np.zeros(len(self.index), int)
            codes[list(notes)] = np.arange(len(notes)) + 1
            arrays[kind] = picked(["", *(packed(*reasons) for reasons in notes.values())], codes)
        listings = table_from(arrays, len(self.index))
        if "listing_id" not in listings:
            listings.insert(0, "listing_id", _ids_from_rows(listings))
        elif (unnamed := listings["listing_id"].array.isna()).any():
            listings.loc[unnamed, "listing_id"] = _ids_from_rows(listings[unnamed])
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
            self._note(schema.DOUBTS, name, np.abs(own) > limit, "not_degrees")
            self._note(schema.DOUBTS, name, (np.abs(own) <= limit) & np.isnan(other), "lone_coordinate")
            self.values[name] = np.where(good, own, np.nan)

    def _note(self, kind: str, name: str, rows: np.ndarray, code: str) -> None:
        if np.count_nonzero(rows):
            self.faults.append((kind, name, rows, code))

    def _stop_at(self, name: str, rows: np.ndarray, code: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            number = self.index[row] if self.index.dtype.kind == "i" else row
            at, column = partial(because, code, name, cell=quoted(self.cells[name][row])), self.headers[name]
            error = AmbiguousCellError(str(at(place=f"{self.source}: column {column!r}, row {number + 1}")))
            error.reason = at(place=f"column {column!r}")
            raise error


def _continued(column: pd.Series, unfinished: str, rest: pd.Series) -> pd.Series:
    cells = as_text(column)
    return cells.mask(cells.str.fullmatch(unfinished) & rest.notna(), cells + rest)


def _read_labels(name: str, column: pd.Series, found: Conventions) -> pd.Series:
    """A column that stays text: ids, prose, places or worded facts."""
    if name in schema.PROSE or name in ("listing_id", "url"):
        texts = pc.utf8_trim_whitespace(pa.array(as_text(column).array))
        if name == "listing_id":
            # Our own CSV files put an apostrophe before what a spreadsheet would run, and a column with gaps gets `.0`.
            if pc.any(pc.or_(pc.starts_with(texts, "'"), pc.ends_with(texts, ".0"))).as_py():
                texts = pc.replace_substring_regex(texts, r"^'([-=+@])|^(\d+)\.0$", r"\1\2")
            nothing = frozenset({""})
        else:
            texts, nothing = pc.replace_substring(pc.replace_substring(texts, "\xa0", " "), "\0", ""), NOTHING
        return text_column(pc.if_else(is_among(texts, nothing), None, texts))
    cells = Cells.of(column, _NONE_IS_A_VALUE if name in schema.WORDED_FACTS else NOTHING)
    return cells.map(lambda text: _label(name, text, found))


def _label(name: str, text: str, found: Conventions) -> str:
    if _UNTIDY.search(text):
        text = unicodedata.normalize("NFC", " ".join(text.replace("\0", " ").split()))
    if name == "postcode":
        text = _SPLIT_POSTCODE.sub(r"\1\2\3\4", text.upper())
    if name in ("postcode", "building_id") or name in schema.YES_OR_NO:
        text = _WHOLE_NUMBER.sub(r"\1", text)
    if name in found.widths and text.isdigit() and text.isascii():
        return text.lstrip("0").zfill(found.widths[name])
    if name == "property_type" and found.basis == "sales":
        return registers.kind_of_lot(text) or text
    return text.lower() if name in schema.YES_OR_NO and text.lower() in ("true", "false") else text


def _read_photo_lists(column: pd.Series, folder: Path) -> pd.Series:
    """A list a row of absolute paths, and of URLs as they are."""
    base = str(folder.absolute())
    cells = Cells.of(column)
    lists = [[p if URL.match(p) else _absolute(p, base) for p in _photos_in(text)] for text in cells.texts.tolist()] + [
        []
    ]
    return pd.Series([list(lists[code]) for code in cells.codes.tolist()], dtype=object)


def _ids_from_rows(listings: pd.DataFrame) -> pd.Series:
    """An id made of what the row says: the same in any file, at any position and at any price."""
    total = np.zeros(len(listings), np.uint64)
    for name in listings.columns.difference([schema.DOUBTS, "listing_id", "price", "deal", "currency"]):
        column = listings[name]
        if name in schema.PROSE:
            column = column.str.replace(r"[0-9 .,]+", "", regex=True)
        elif name == "photos":
            column = as_text(column).str.replace(r"[^|]*/", "", regex=True).replace("", None)
        elif name == schema.REJECTED and (column != "").any():
            column = column.map(lambda cell: briefly(unpacked(cell)))  # Ids must not depend on how reasons are packed.
        elif column.dtype == object:
            column = column.map(lambda vector: vector.tobytes().hex(), "ignore")
        salt = pd.util.hash_array(np.array([name.lower()], object)) | np.uint64(1)
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy() * salt
        total += np.where(column.notna(), hashes, np.uint64(0))
    digits = np.frombuffer(total.astype(">u8").tobytes().hex().encode(), "S16")
    return "ad-" + pd.Series(digits.astype("U16"), index=listings.index, dtype="str")


def _photos_in(cell: str) -> list[str]:
    if cell.startswith("[") and len(cell) < MAX_PHOTOS_CELL:
        try:
            return [str(path).replace("\\/", "/") for path in ast.literal_eval(cell.replace("\\/", "/")) if path]
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            pass  # A file's name may start with a bracket.
    return [path for path in _BETWEEN_PHOTOS.split(cell) if path]


def _absolute(path: str, base: str) -> str:
    # Path objects cost ten times as much, and there may be millions.
    return os.path.normpath(os.path.join(base, path.replace("\\", "/").replace("\0", "")))  # noqa: PTH118
