"""Takes back what was changed in an exported sheet. A cell that is as it was written records nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from multimodal_avm.errors import InputError
from multimodal_avm.explain.plain import plain
from multimodal_avm.facts.corrections import Value
from multimodal_avm.ingest.headers import key_of
from multimodal_avm.ingest.tables import read_table
from multimodal_avm.review.forms import (
    MAX_REASON,
    YEARS,
    Refusal,
    check_years,
    money_in,
    numbers_in,
    text_in,
    yes_or_no_in,
)
from multimodal_avm.review.journal import ON_FACTS, Entry, Read, check_seen, fact_entry, finishing, readings, undoing
from multimodal_avm.review.session import ReviewSession, in_batches
from multimodal_avm.review.sheet import REVIEWED, SEAL, SIGNED, WHO, WHY, Seal, cell_text
from multimodal_avm.store.database import Store

LONGEST_CODE = 20


@dataclass
class Imported:
    recorded: int = 0  # cells
    refused: list[str] = field(default_factory=list)


def import_sheet(session: ReviewSession, path: Path, who: str) -> Imported:
    """One transaction. A cell that is refused is named, and holds back only the finishing and signing of its home."""
    done = Imported()
    lines = _edited_lines(session, path, done)
    found: list[tuple[dict[str, Read], float | None]] = []
    for appraisal in map(session.appraise, in_batches([line.row for line in lines])):
        found += zip(readings(appraisal.reading, session.fields.names), map(plain, appraisal.value), strict=True)
    with session.writing() as store:
        for line, (read, worth) in zip(lines, found, strict=True):
            line.record(store, read, worth, who, f"from {path.name}")
    return done


@dataclass
class _Line:
    session: ReviewSession
    done: Imported
    name: str  # for messages
    row: int
    seal: Seal
    edits: dict[str, str]
    cells: dict[str, str]
    is_whole: bool = True
    said: dict[str, Value] = field(default_factory=dict)  # the edited facts that are possible

    def record(self, store: Store, read: dict[str, Read], worth: float | None, who: str, usual_why: str) -> None:
        journal, unedited = self.session.journal, {name: of.now for name, of in read.items() if name not in self.edits}
        for column in (column for column in self.edits if column in read):
            with self.naming(column):
                typed = _read_cell(self.session, column, self.edits[column])
                if column in YEARS:
                    check_years(unedited | self.said | {column: typed}, column)
                self.said[column] = typed
        trail = journal.entries.get(self.row, [])
        # A version that this store never gave is another store's.
        seen = self.seal.seen if any(entry.number == self.seal.seen for entry in trail) else 0
        known = {entry.number for entry in journal.live(self.row) if self._agrees_with(entry)}
        for column in (column for column in self.edits if column in self.said or column not in read):
            with self.naming(column):
                if entries := self._entries(column, read, worth):
                    check_seen([entry for entry in trail if entry.number not in known], entries, seen)
                    if not (name := text_in(self.cells.get(WHO) or who, WHO)):
                        raise Refusal("who")
                    why = text_in(self.cells.get(WHY) or usual_why, WHY, MAX_REASON)
                    journal.append(store, self.row, entries, name, why)
                    self.done.recorded += 1

    def _entries(self, column: str, read: dict[str, Read], worth: float | None) -> list[Entry]:
        """None, if the store already says what the cell does."""
        journal, row = self.session.journal, self.row
        if column in self.said:
            standing, typed = journal.facts(row).get(column), self.said[column]
            is_known = standing and standing.value == typed
            return [] if is_known else [fact_entry(journal, row, column, typed, read[column])]
        last = journal.latest(row, "sign" if column == SIGNED else "finish")
        if not (typed := _read_cell(self.session, column, self.edits[column], worth)):
            return undoing([entry for entry in journal.live(row) if last and entry.step == last.step])
        if journal.is_done(row) if column == REVIEWED else last and last.value == typed:
            return []
        if not self.is_whole:
            raise Refusal("held_back")
        if column == REVIEWED:
            return finishing(journal, row, read, frozenset(self.said))
        if not self.cells.get(WHY):
            raise Refusal("why")
        return [Entry("sign", "value", typed, None if self.said else worth)]

    def _agrees_with(self, entry: Entry) -> bool:
        """What an earlier import of this very sheet recorded is no news to whoever filled it in."""
        if entry.action in ON_FACTS:
            return entry.value == self.said[entry.field] if entry.field in self.said else entry.action == "accept"
        is_signed_here = entry.action == "sign" and entry.value in numbers_in(self.edits.get(SIGNED, ""))
        return entry.action == "finish" or is_signed_here

    @contextmanager
    def naming(self, column: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.is_whole = False
            self.done.refused.append(f"{self.name}, `{column}` {self.edits.get(column, '')[:40]!r}: {refusal}")


def _edited_lines(session: ReviewSession, path: Path, done: Imported) -> list[_Line]:
    table = read_table(path, session.model.settings.read.model_copy(update={"sheet": None}))
    editable = [*session.fields.names, SIGNED, REVIEWED]
    ours = (*editable, "listing_id", SEAL, WHY, WHO)
    spelled = {key_of(header): header for header in table if header not in ours}
    headers = {name: name if name in table else spelled.get(key_of(name)) for name in ours}
    headers = {name: header for name, header in headers.items() if header}
    if SEAL not in headers:
        raise InputError(
            f"{path}: it lacks the hidden column `{SEAL}`; import a sheet that `mavm audit --export` wrote"
        )
    rows = {key: row for row, key in enumerate(session.journal.identities.keys.tolist()) if not session.is_erased[row]}
    lines: dict[int, _Line] = {}
    for number, values in enumerate(table[list(headers.values())].to_numpy(object), 1):
        cells = dict(zip(headers, values, strict=True))
        texts = {name: cell_text(cell) for name, cell in cells.items()}
        name = f"{path}: row {number} ({texts.get('listing_id', '')[:40]})"
        if (seal := Seal.read(texts[SEAL])) is None:
            done.refused.append(f"{name}: its `{SEAL}` is missing or damaged, so it is not a row of the export")
            continue
        changed = (column for column in editable if column in texts and not seal.held(column, texts[column]))
        edits = {column: _as_typed(session, column, cells[column]) for column in changed}
        edits = {column: cell for column, cell in edits.items() if not _is_respelled(session, seal, column, cell)}
        if not edits:
            continue
        if seal.key not in rows:
            done.refused.append(f"{name}: {Refusal('moved')}")
        elif "listing_id" in texts and not _is_respelled(session, seal, "listing_id", texts["listing_id"]):
            done.refused.append(f"{name}: its `{SEAL}` is another ad's; was the sheet sorted without that column?")
        elif lines.setdefault(seal.key, _Line(session, done, name, rows[seal.key], seal, edits, texts)).edits != edits:
            done.refused.append(f"{name}: an earlier row is the same ad, with other changes")
    return list(lines.values())


def _as_typed(session: ReviewSession, column: str, cell: Any) -> str:
    """A workbook's own number is never ambiguous, as `1.250` is."""
    is_number = isinstance(cell, float) and (column == SIGNED or session.fields.is_number(column))
    return f"{cell:.4f}" if is_number and len(cell_text(cell).partition(".")[2]) == 3 else cell_text(cell)


def _is_respelled(session: ReviewSession, seal: Seal, column: str, cell: str) -> bool:
    """A spreadsheet may write the same thing anew: `85,5`, `150,000`, `TRUE`, or a code without its zeros."""
    numbers = [cell_text(number) for number in numbers_in(cell)]
    codes = (number.zfill(length) for number in numbers for length in range(LONGEST_CODE))
    spellings = [cell, cell.lstrip("'"), *codes]
    with suppress(Refusal):
        spellings.append(cell_text(_read_cell(session, column, cell)))
    return any(seal.held(column, spelling) for spelling in spellings)


def _read_cell(session: ReviewSession, column: str, cell: str, worth: float | None = None) -> Value:
    if not cell:
        return None
    if column == SIGNED:
        return money_in(cell, worth or session.usual_price, column)
    return (yes_or_no_in(cell, column) or None) if column == REVIEWED else session.fields.read(column, cell)
