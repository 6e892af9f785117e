"""Writes the queue as a workbook that appraisers can correct. Each row carries a seal of what it held when written."""

import re
import unicodedata
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
from xlsxwriter import Workbook

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.ingest.write import MAX_SHEET_ROWS
from multimodal_avm.review.queue import Queue, View
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.text.masking.contacts import redact

SEAL, SIGNED, REVIEWED, WHY, WHO = "_seal", "_signed_value", "_reviewed", "_why", "_who"
MAX_TEXT = 2000
HELP = (
    "Type over a fact in a yellow column to correct it, and empty the cell to reject it.",
    f"{REVIEWED}: yes accepts all the other facts of that home, and finishes its review.",
    f"{SIGNED}: your own value for the home. It needs a reason under {WHY}.",
    f"{WHY} and {WHO} go into the trail with the changes of their row.",
    f"Sort, filter, and delete rows or columns as you like, but keep the hidden column {SEAL} with its rows.",
    "Take the changes back with: mavm audit MODEL ADS --import THIS_FILE",
)


@dataclass
class Seal:
    key: int  # of the ad
    seen: int  # the home's version
    cells: dict[str, str]  # a hash of each column that was not empty, to a hash of its cell

    @classmethod
    def of(cls, key: int, seen: int, cells: dict[str, str]) -> Self:
        return cls(key, seen, {_hashed(name): _hashed(cell) for name, cell in cells.items() if cell})

    @classmethod
    def read(cls, text: str) -> Self | None:
        if not (found := re.fullmatch(r"s([0-9a-f]{16})n(\d{1,18})x((?:[0-9a-f]{16})*)", text.strip().lower())):
            return None
        return cls(int(found[1], 16), int(found[2]), dict(re.findall("(.{8})(.{8})", found[3])))

    def __str__(self) -> str:
        return f"s{self.key:016x}n{self.seen}x" + "".join(name + cell for name, cell in self.cells.items())

    def held(self, name: str, cell: str) -> bool:
        return self.cells.get(_hashed(name), "") == (cell and _hashed(cell))


def cell_text(cell: Any) -> str:
    """As the sheet shows it. Six decimals survive a spreadsheet, even one that is saved as CSV."""
    if pd.api.types.is_bool(cell):
        return "yes" if cell else "no"
    if pd.isna(cell):
        return ""
    if isinstance(cell, int | float):
        return f"{round(float(cell), 6) + 0.0:.15g}"
    return unicodedata.normalize("NFC", " ".join(str(cell).split()))


def check_sheet_target(path: Path) -> None:
    if path.suffix.lower() != ".xlsx" or path.is_dir():
        raise InputError(f"{path}: --export writes a file whose name ends in .xlsx")
    if path.exists():
        raise InputError(f"{path}: it exists, and may hold corrections that were not imported; name another file")


def export_sheet(session: ReviewSession, path: Path) -> int:
    """The survey must be whole. Gives the number of homes."""
    queue = Queue.of(session, View(state="all"))
    if len(queue.rows) > MAX_SHEET_ROWS:
        raise InputError(f"{path}: a sheet holds at most {MAX_SHEET_ROWS:,} homes")
    shown, editable = _tables(session, queue)
    with atomic(path) as scratch, Workbook(scratch, {"constant_memory": True}) as book:
        sheet, headers = book.add_worksheet("homes"), [*shown, *editable, WHY, WHO, SEAL]
        _lay_out(book, sheet, headers, session, len(queue.rows), len(shown.columns))
        lines = zip(queue.rows.tolist(), shown.to_numpy(object), editable.to_numpy(object), strict=True)
        for line, (row, fixed, cells) in enumerate(lines, 1):
            texts = dict(zip(["listing_id", *editable], map(cell_text, [fixed[0], *cells]), strict=True))
            seal = Seal.of(int(session.journal.identities.keys[row]), session.journal.version(row), texts)
            for column, cell in enumerate([*fixed, *cells, None, None, str(seal)]):
                if isinstance(cell, float) and cell == cell:
                    sheet.write_number(line, column, round(cell, 6))
                elif text := cell_text(cell):  # never a formula; and the library would take `<r>` for markup
                    sheet.write_string(line, column, re.sub("^<r>", " <r>", text))
        book.add_worksheet("help").write_column(0, 0, HELP)
    return len(queue.rows)


def _tables(session: ReviewSession, queue: Queue) -> tuple[pd.DataFrame, pd.DataFrame]:
    if session.survey is None:
        raise InputError(f"{session.store_path}: every one of these ads was erased from it")
    rows = queue.rows
    ads = session.survey.ads.loc[rows]
    listings = session.listings.take(rows).reindex(columns=["listing_id", "price", *schema.PROSE])
    doubts = queue.doubts.sort_values("money", ascending=False)
    said = [
        f"{field}: or {cell_text(rival)}?" if kind == "conflict" else f"{field}: {kind}".removeprefix(": ")
        for kind, field, rival in doubts[["kind", "field", "rival"]].itertuples(index=False)
    ]
    prose = listings[list(schema.PROSE)].astype("str").fillna("").itertuples(index=False)
    shown = {
        "listing_id": listings["listing_id"],
        "_could_move": queue.stakes[rows].round(),
        "_model_value": ads["_value"].round(),
        "_asking": listings["price"],
        "_doubts": pd.Series(said, doubts["row"].to_numpy(), "str").groupby(level=0).agg("; ".join).reindex(rows),
        "_status": (ads["_status"] + ": " + ads["_reason"].map(redact)).str.removesuffix(": "),
        "_text": [redact(" ".join(cells)[: 2 * MAX_TEXT])[:MAX_TEXT] for cells in prose],
    }
    editable = ads[session.fields.names].copy()
    for name, cells in editable.select_dtypes("str").items():
        editable[name] = cells.map({cell: redact(cell) for cell in cells.dropna().unique()})
    signed = {row: entry.value for row in session.journal.entries if (entry := session.journal.latest(row, "sign"))}
    editable[SIGNED] = pd.Series(signed, dtype=float).reindex(rows)
    editable[REVIEWED] = pd.Series(True, rows, object).where(session.is_done[rows])
    return pd.DataFrame(shown, rows), editable


def _lay_out(book: Workbook, sheet: Any, headers: list[str], session: ReviewSession, homes: int, fixed: int) -> None:
    heading, money = {"bold": True, "bottom": 1}, book.add_format({"num_format": "#,##0"})
    styles = [book.add_format(heading | {"bg_color": colour}) for colour in ("#E4EAF1", "#FFF0BF")]
    for column, name in enumerate(headers):
        is_money = name in ("_could_move", "_model_value", "_asking")
        width = 40 if name in ("_doubts", "_text", WHY) else max(len(name) + 4, 12)
        sheet.set_column(column, column, width, money if is_money else None, {"hidden": name == SEAL})
        sheet.write_string(0, column, name, styles[column >= fixed])
        if choices := (True,) if name == REVIEWED else session.fields.choices(name):
            sheet.data_validation(
                1, column, homes, column, {"validate": "list", "source": list(map(cell_text, choices))}
            )
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, homes, len(headers) - 1)


def _hashed(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
