"""The one parser of files, streams and requests: it fits a source's conventions once, and then reads row by row."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.ingest import extras, measures, prices
from multimodal_avm.ingest.cells import Cells, as_text, quoted, sample_of, sole
from multimodal_avm.ingest.columns import ColumnChooser
from multimodal_avm.ingest.conventions import Conventions, ListingTable, Origin
from multimodal_avm.ingest.dates import settle_order
from multimodal_avm.ingest.headers import key_of, terms_of
from multimodal_avm.ingest.numbers import BARE, OTHER_MARK, MarkEvidence, settle_marks
from multimodal_avm.ingest.rows import COUNT, UNREAD, AmbiguousCellError, Rows
from multimodal_avm.ingest.words import area_unit_in, currency_in

_MANY, _PATCHY_FROM = 3, 0.05

log = logging.getLogger(__name__)


class ListingParser:
    """Turns a table of cells, with one text header a column, into the listing table.

    `known` is what training learned, for where this source is silent. `path` is the file that messages name, and
    that photos' paths start from. Fitting sets `conventions`, which a model stores.

    >>> ads = pd.DataFrame({"Size": ["85,5 m²", "1.200"]})
    >>> ListingParser().fit(ads).transform(ads.iloc[1:])["area_m2"].tolist()
    [1200.0]
    """

    conventions: Conventions

    def __init__(self, config: Config | None = None, known: Conventions | None = None, path: str | None = None) -> None:
        self.config, self.known, self.path = (config or Config()).read, known, path
        self._source = path or "the listings"

    def fit(self, table: pd.DataFrame, pieces: Callable[[], Iterable[pd.DataFrame]] | None = None) -> Self:
        """If the source is too large to hold, `table` is a sample of it, and `pieces` goes through all of it.

        The sample decides what goes by the majority. The rest can turn on one cell, in any piece.
        """
        sample = self._fit_columns(table)
        self._fit_conventions(sample, map(self._rows, pieces()) if pieces else [sample])
        if pieces and self._is_undecided:
            for piece in pieces():
                self.transform(piece)  # to stop now at a row that needs the answer, and not half way
        with suppress(AmbiguousCellError):  # It is for `transform` to raise.
            self._fit_patchy(self._read(sample))
        return self

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        """One row for each of the table's, which depends on no other. Messages count rows by a numeric index."""
        if not hasattr(self, "conventions"):
            raise MavmError("the parser is not fitted; call `fit` first")
        return self._listings(self._read(self._rows(table)))

    def fit_transform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Quicker than the two, as each cell is looked at once."""
        rows = self._fit_columns(table)
        self._fit_conventions(rows, [rows])
        self._fit_patchy(self._read(rows))
        return self._listings(rows)

    def ambiguous_rows(self, table: pd.DataFrame) -> np.ndarray:
        """The rows with a cell that other rows could make us read another way. It needs no fitting."""
        parser = copy(self)
        rows, found = parser._fit_columns(table), parser.conventions
        ambiguous = np.zeros(len(table), bool)
        if "date" in rows.cells:
            ambiguous |= rows.dates.cells.spread(rows.dates.either, False)
        for name, figures in rows.figures.items():
            # Words can name a unit, a period or a currency for the whole column.
            ambiguous |= figures.by_words(lambda words: words != BARE and words not in extras.ANSWERS, False)
            for unsure in () if name in ("lat", "lon") else figures.unsure.values():
                ambiguous |= unsure
            if name in measures.AREAS and not self._stated_unit(rows.headers[name]):
                ambiguous |= figures.words.filled
        for name in set(found.columns.values()) - set((self.known or Conventions()).columns.values()):
            if name.removesuffix("_score") in schema.GRADED:
                ambiguous |= as_text(rows.cells[name]).str.match(r"\s*\d").to_numpy()
        return ambiguous

    def _rows(self, table: pd.DataFrame) -> Rows:
        rows = Rows(table, self.conventions, self._source)
        rows.add_counts(self._counted)
        return rows

    def _fit_columns(self, table: pd.DataFrame) -> Rows:
        chooser = ColumnChooser(table, self.config, self.known)
        try:
            self.conventions = found = chooser.choose()
        except InputError as error:
            raise InputError(f"{self._source}: {error}") from error
        self._guessed, self._unit_prices, self._is_rent = chooser.guessed, chooser.unit_prices, chooser.is_rent
        rows, known = Rows(table, found, self._source), self.known or Conventions()
        self._counted = [name for name in schema.BOOLEAN_FACTS if name in rows.cells and self._is_counted(name, rows)]
        rows.add_counts(self._counted)
        for name in sorted(rows.cells.keys() - schema.COLUMNS - found.vectors.keys()):
            if name in known.numeric:
                found.numeric[name] = known.numeric[name]
            elif name not in known.columns.values() and (numeric := extras.figures_if_numeric(rows.cells[name])):
                rows.ready[name], found.numeric[name] = numeric
        return rows

    def _is_counted(self, name: str, rows: Rows) -> bool:
        """`parking: 2` says that there is parking, and how much."""
        if f"{name}_count" in rows.cells:
            return False
        if self.known:
            return f"{name}_count" in self.known.numeric
        texts = Cells.of(rows.cells[name]).texts
        return len(texts) > 2 and texts.str.fullmatch(COUNT).all()

    def _fit_conventions(self, sample: Rows, pieces: Iterable[Rows]) -> None:
        found, known = self.conventions, self.known
        date_clues: set[str] = set()
        numbers = {name: MarkEvidence() for name in sample.figures}
        areas = {name: measures.AreaEvidence(name=name) for name in measures.AREAS if name in numbers}
        numbers |= areas
        if "price" in numbers:
            terms = prices.header_terms(sample.headers["price"], self.config.price_per)
            terms = terms._replace(months=terms.months or (1.0 if self._is_rent else None))
            self._prices = numbers["price"] = prices.PriceEvidence(
                header=terms, dollar=self.config.currency, given=self.config.multiples
            )
        for rows in pieces:
            for name, evidence in numbers.items():
                evidence.add(rows.figures[name])
            if "date" in rows.cells:
                date_clues |= rows.dates.clues()

        if "date" in sample.cells and sample.cells["date"].dtype.kind != "M":
            given = known.day_first if known and self.config.day_first is None else self.config.day_first
            found.day_first = settle_order(date_clues, given)
        self._marks = marks = settle_marks(numbers, self.config.decimal, known.decimals if known else None)
        self._is_undecided = bool(date_clues & {"dotted", "undotted"}) and found.day_first is None
        for name, area in areas.items():
            if unit := self._unit(area, sample):
                found.units[sample.headers[name]] = unit
                marks[name] = area.mark_by_size(unit) or marks[name]
            self._is_undecided |= not unit or bool(area.unsure and not marks[name])
        for name, unit in found.numeric.items():
            if currency_in(unit) and not known and not numbers[name].proven and (mark := sole(numbers[name].unsure)):
                marks[name] = OTHER_MARK[mark]  # Money has no third decimal.
        usual = "," if [*marks.values()].count(",") > [*marks.values()].count(".") else "."
        marks |= {name: "." if known else usual for name in found.numeric if numbers[name].unsure and not marks[name]}
        found.decimals = {n: mark for n, mark in marks.items() if mark and (numbers[n].unsure or numbers[n].proven)}
        # When scoring, a price cell must decide nothing.
        stated = self._prices.stated if "price" in numbers and known is None else set()
        self._from_price = self._prices.given_away if stated else []
        found.from_price = sorted(stated - sample.cells.keys())
        self._fit_labels(sample)
        if known is None:
            self._report(sample)

    def _fit_labels(self, sample: Rows) -> None:
        found, known = self.conventions, self.known
        others = sample.cells.keys() - {*schema.COLUMNS, *found.numeric, *found.vectors}
        for name in sorted(sample.cells.keys() & {"postcode", "building_id", *others}) if known is None else ():
            codes = [cell for cell in sample_of(sample.cells[name]) if cell.isdigit()]
            widths = {len(code) for code in codes if code[0] == "0"}
            # In another column, `7` and `07` may be two codes, unless all have one width.
            if codes and (name not in others or widths == set(map(len, codes)) == {len(codes[0])}):
                found.widths[name] = min(widths or map(len, codes))
        # `pending` names no deal, so it is of the one that the others name.
        deals = sample_of(sample.cells["deal"]) if "deal" in sample.cells and known is None else []
        self._usual_deal = sole(set(map(prices.deal_of, deals)) - {None})

    def _fit_patchy(self, rows: Rows) -> None:
        """A fault that a column is full of says nothing about one ad, so it is reported once, and not for each."""
        for kind, name, faulty, code in rows.faults:
            is_minor = kind == schema.DOUBTS and code in UNREAD and name not in rows.found.vectors
            if is_minor and faulty.sum() >= max(_MANY, _PATCHY_FROM * rows.cells[name].count()):
                rows.found.patchy = sorted({*rows.found.patchy, name})
                said = faulty.sum(), rows.headers.get(name, name), quoted(rows.cells[name][faulty.argmax()])
                log.warning("%s: can't read %d cells of the column %r, such as %s; left empty", self._source, *said)

    def _report(self, sample: Rows) -> None:
        for header, role in self._guessed.items():
            log.info("%s: took the column %r for %s; `read.columns` can say otherwise", self._source, header, role)
        for header, why in self.conventions.dropped.items():
            if sample.table[header].notna().any():
                log.info("%s: left out the column %r: %s", self._source, header, why)
        for remark in self._prices.remarks() if "price" in sample.cells else ():
            log.warning("%s: %s", self._source, remark)

    def _stated_unit(self, header: str) -> str | None:
        learned = {key_of(each): unit for each, unit in self.known.units.items()} if self.known else {}
        return area_unit_in(terms_of(header)) or self.config.area_unit or learned.get(key_of(header))

    def _unit(self, area: measures.AreaEvidence, sample: Rows) -> str | None:
        if unit := self._stated_unit(sample.headers[area.name]) or sole(area.units):
            return unit
        if area.name != "area_m2":
            return self.conventions.units.get(sample.headers.get("area_m2", ""), "m2")
        per = {area_unit_in(terms_of(header)) for header in self._unit_prices} - {None}
        return sole(per) or measures.unit_by_size(sample.figures[area.name], self._marks[area.name])

    def _read(self, rows: Rows) -> Rows:
        rows.read_texts(Path(self.path).parent if self.path else Path(), self.config.currency, self._usual_deal)
        rows.read_numbers(self._marks)
        if "price" in rows.cells:
            rows.read_prices(self._prices, self._from_price)
        return rows

    def _listings(self, rows: Rows) -> pd.DataFrame:
        return ListingTable.of(rows.listings(), Origin(self.conventions, self.path))
