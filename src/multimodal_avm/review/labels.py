"""Turns reviews into labels: spans for `finetune text`, and cues for `finetune photos`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.explain.passages import pieces
from multimodal_avm.facts.corrections import wording_of
from multimodal_avm.files import atomic
from multimodal_avm.ingest import write_table
from multimodal_avm.photos.learning import SUGGESTED, weak_labels
from multimodal_avm.review.journal import Entry
from multimodal_avm.review.session import ReviewSession, in_batches
from multimodal_avm.text.ner.examples import FIELDS

_QUOTED = re.compile(r'["“«]([^"“”«»]{1,200})["”»]')
Mark = tuple[str, int, int, str]  # column, start, end, label


def export_labels(session: ReviewSession, path: Path) -> int:
    """A .jsonl file gets spans, and any other table the photos' cues. Gives the number of ads."""
    rows = [row for row in sorted(session.journal.entries) if session.journal.facts(row) and not session.is_erased[row]]
    is_text = path.suffix.lower() == ".jsonl"
    labels = list(_text_records(session, rows)) if is_text else _photo_labels(session, rows)
    if not len(labels):
        raise InputError(
            f"{session.store_path}: no review of these ads says anything of their {'text' if is_text else 'photos'}"
        )
    if isinstance(labels, pd.DataFrame):
        write_table(labels, path)
    else:
        with atomic(path) as scratch:
            scratch.write_text("".join(json.dumps(record) + "\n" for record in labels), encoding="utf-8")
    return len(labels)


def _photo_labels(session: ReviewSession, rows: list[int]) -> pd.DataFrame:
    """Only of facts that an appraiser vouched for. A label is found by its ad's id, so a repeated id gets none."""
    shown = {field for fields in SUGGESTED.values() for field in fields}
    ads = session.listings.reindex(columns=["listing_id", "photos"])
    is_repeated = ads["listing_id"].duplicated(keep=False)
    has_photos = ads["photos"].map(lambda photos: isinstance(photos, list) and bool(photos))
    if not (rows := [row for row in rows if has_photos[row] and not is_repeated[row]]):
        return pd.DataFrame()
    said = [{field: e.value for field, e in session.journal.facts(row).items() if field in shown} for row in rows]
    labels = weak_labels(pd.DataFrame(said, rows, dtype=object)).dropna(how="all").dropna(how="all", axis=1)
    return ads[["listing_id"]].join(labels, how="inner")


def _text_records(session: ReviewSession, rows: list[int]) -> Iterator[dict]:
    for batch in in_batches(rows):
        reading = session.appraise_as_read(batch).reading
        spans = reading.facts.evidence[reading.facts.evidence["end"].notna()]
        claims_of = {at: claims.to_dict("records") for at, claims in spans.groupby("row")}
        for at, row in enumerate(batch):
            if reading.prose.texts[at]:
                ad = session.listings.iloc[row]
                cells = {column: ad[column] for column in schema.PROSE if pd.notna(ad.get(column))}
                marks = _marks(claims_of.get(at, []), session.journal.facts(row), cells)
                yield {"listing_id": ad["listing_id"], **_record(cells, marks)}


def _marks(claims: list[dict], said: dict[str, Entry], cells: dict[str, str]) -> list[Mark]:
    """What nobody spoke of stays as it was read, since a span without a label would teach that it states nothing."""
    marks, quoted = [], {field: mark for field, entry in said.items() if (mark := _pointed_at(entry, cells))}
    for claim in claims:
        field, value, entry = claim["field"], claim["value"], said.get(claim["field"])
        # Where the ad's own field agreed with its prose, the ad is wrong and was read rightly.
        is_misread = entry is not None and entry.value != value and not (entry.origin == "field" and entry.was == value)
        if entry and is_misread and field not in schema.NUMERIC_FACTS:
            value, is_misread = entry.value, entry.value is None
        if field in FIELDS and field not in quoted and not is_misread:
            marks.append((claim["column"], int(claim["start"]), int(claim["end"]), f"{field}={wording_of(value)}"))
    return [*quoted.values(), *marks]


def _pointed_at(entry: Entry, cells: dict[str, str]) -> Mark | None:
    """The words that a correction's reason quotes, or else the corrected number if the ad has it once."""
    if entry.action != "correct" or entry.field not in FIELDS:
        return None
    patterns = [r"\s+".join(map(re.escape, words.split())) for words in _QUOTED.findall(entry.why) if words.strip()]
    if entry.field in schema.NUMERIC_FACTS and abs(entry.value) >= 10:
        patterns.append(r"(?<![\d.,])" + str(wording_of(entry.value)).replace(".", "[.,]") + r"(?![.,]?\d)")
    for pattern in patterns:
        found = [(column, *match.span()) for column, cell in cells.items() for match in re.finditer(pattern, cell)]
        if len(found) == 1 or (found and not pattern.startswith("(?<!")):
            return *found[-1], f"{entry.field}={wording_of(entry.value)}"
    return None


def _record(cells: dict[str, str], marks: list[Mark]) -> dict:
    """Of the text without its contacts, which moves the spans."""
    text, covered = "", []
    for column, cell in cells.items():
        own = {(start, end, label) for where, start, end, label in marks if where == column}
        for piece in pieces(cell, list(own)):
            covered += [(label, len(text), len(text) + len(piece.text)) for label in piece.fields]
            text += piece.text
        text += "\n"
    spans: list[dict] = []
    for label, start, end in sorted(covered):
        if spans and (spans[-1]["label"], spans[-1]["end"]) == (label, start):
            spans[-1]["end"] = end
        else:
            spans.append({"start": start, "end": end, "label": label})
    return {"text": text[:-1], "spans": sorted(spans, key=lambda span: span["start"])}
