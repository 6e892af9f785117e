"""Reads labelled spans, from JSON Lines or a spaCy `DocBin`, as examples."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from multimodal_avm.errors import InputError
from multimodal_avm.schema import BOOLEAN_FACTS, CHOICE_FACTS, FLAGS, NUMERIC_FACTS
from multimodal_avm.text.masking import MAX_CHARACTERS, mask_ad
from multimodal_avm.text.mentions import HOMES, NOT_HOMES, Mention, Value, typed_value
from multimodal_avm.text.ner.examples import FIELDS, Example
from multimodal_avm.text.reading import ReadAd

_VALUES = {
    **CHOICE_FACTS,
    **dict.fromkeys((*BOOLEAN_FACTS, *FLAGS), ("true", "false")),
    "property_type": (*HOMES, *NOT_HOMES),
}


class LabelledSpan(NamedTuple):
    start: int  # in characters of the text as written
    end: int
    label: str


def read_annotations(path: Path) -> list[Example]:
    """One example a record. Only the fields that the file labels somewhere are taught."""
    try:
        records = list(_spacy_records(path) if path.suffix.lower() == ".spacy" else _json_records(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    labelled = []
    for place, text, spans in records:
        try:
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"its text is over {MAX_CHARACTERS:,} characters")
            if outside := [span for span in spans if not 0 <= span.start < span.end <= len(text)]:
                raise ValueError(f"the span {outside[0].start}-{outside[0].end} is not within its text")
            ad = ReadAd.of(mask_ad("", text))
            labelled.append((ad, span_mentions(ad, spans)))
        except ValueError as error:
            raise InputError(f"{path}, {place}: {error}") from error
    fields = frozenset(mention.field for _, mentions in labelled for mention in mentions)
    if not fields:
        raise InputError(f"{path}: no record has a labelled span")
    return [Example(ad, mentions, fields) for ad, mentions in labelled if ad.masked.text]


def _json_records(path: Path) -> Iterator[tuple[str, str, list[LabelledSpan]]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: labels must be UTF-8 JSON Lines, or a .spacy file") from error
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield f"line {number}", *_record(json.loads(line))
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                shape = '{"text": "...", "spans": [{"start": 0, "end": 4, "label": "lift"}]}'
                raise InputError(f"{path}, line {number}: not a record like {shape}") from error


def _record(record: Any) -> tuple[str, list[LabelledSpan]]:
    # Prodigy calls them spans, spaCy entities, and doccano label.
    listed = next((record[key] for key in ("spans", "entities", "label") if key in record), None)
    if listed is None or not isinstance(record["text"], str):
        raise KeyError("spans")
    triples = ([span[key] for key in LabelledSpan._fields] if isinstance(span, dict) else span for span in listed)
    return record["text"], [LabelledSpan(int(start), int(end), str(label)) for start, end, label in triples]


def _spacy_records(path: Path) -> Iterator[tuple[str, str, list[LabelledSpan]]]:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    try:
        documents = list(DocBin().from_bytes(path.read_bytes()).get_docs(Vocab()))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a spaCy DocBin") from error
    for number, document in enumerate(documents, 1):
        spans = [*document.ents, *(span for group in document.spans.values() for span in group)]
        yield f"document {number}", document.text, [LabelledSpan(s.start_char, s.end_char, s.label_) for s in spans]


def span_mentions(ad: ReadAd, spans: Iterable[LabelledSpan]) -> list[Mention]:
    """Spans of the description as written, as mentions. One whose words were masked is left out."""
    traced = map(ad.masked.traced.original_span, ad.tokens.starts, ad.tokens.ends)
    places = [ad.masked.cell_span(*span)[1:] for span in traced]
    mentions = []
    for span in spans:
        covered = [at for at, (start, end) in enumerate(places) if at and start < span.end and span.start < end]
        field, value = _read_label(span.label)
        if field in FIELDS and covered:
            numbers = (ad.chart.number(at) if ad.chart else ad.tokens.values.get(at) for at in covered)
            value = next((number for number in numbers if number is not None), None) if value is None else value
            if value is None:
                raise ValueError(f"the span {span.start}-{span.end} holds no number; label it like `{field}=0`")
            mentions.append(Mention(field, value, covered[0], covered[-1] + 1, 1.0))
    return mentions


def _read_label(label: str) -> tuple[str, Value | None]:
    field, _, written = (part.strip() for part in label.lower().partition("="))
    if field == "energy_class":
        return field, None
    if field in NUMERIC_FACTS:
        if written.lstrip("-").replace(".", "", 1).isdecimal() or not written:
            return field, float(written) if written else None
        raise ValueError(f"the label `{label}` needs a number after `=`, or nothing")
    if field not in _VALUES:
        raise ValueError(f"the label `{label}` is not a fact; the facts are {', '.join(sorted(FIELDS))}")
    if named := [value for value in _VALUES[field] if value.lower() == (written or "true")]:
        return field, typed_value(field, named[0])
    raise ValueError(f"the label `{label}` needs one of {', '.join(_VALUES[field])} after `=`")
