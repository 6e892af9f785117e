"""Ads with labelled mentions, as read from JSON Lines or a spaCy `DocBin`, and the targets that they give each word."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from multimodal_avm.errors import InputError
from multimodal_avm.schema import DEFINITIONS, FACTS, NUMERIC_FACTS
from multimodal_avm.text.masking import MAX_CHARACTERS, mask_ad
from multimodal_avm.text.mentions import Mention, Value, typed_value, written_value
from multimodal_avm.text.reading import PROPERTY_TYPES, ReadAd

# The class is masked before the encoder sees the text.
FIELDS = frozenset(FACTS) - {"energy_class"}
# These have few values, and words can state them: `ground floor`, `two bedrooms`.
SMALL_NUMBERS = ("bedrooms", "bathrooms", "rooms", "floor")

_FEWEST_MENTIONS = 4
_VALUES = {field: fact.written_values for field, fact in DEFINITIONS.items()} | {"property_type": PROPERTY_TYPES}


@dataclass(frozen=True)
class Example:
    ad: ReadAd
    mentions: list[Mention]  # whose confidence is the chance that the label is right
    fields: frozenset[str] = FIELDS  # those for which a word with no mention is known to state nothing


def label_of(ad: ReadAd, mention: Mention) -> tuple[str, list[int]] | None:
    """A mention's label, and the words that could carry it."""
    if mention.value is None or mention.field not in FIELDS:
        return None
    positions = range(mention.start, mention.end)
    if mention.field in NUMERIC_FACTS:
        if numbers := [position for position in positions if ad.tokens.values.get(position) == mention.value]:
            return mention.field, numbers[:1]
        if mention.field not in SMALL_NUMBERS:
            return None
    words = [position for position in positions if ad.tokens.words[position].isalpha()]
    return (f"{mention.field}={written_value(mention.value)}", words) if words else None


class Targets:
    """The labels that a set of examples teaches, and each example's targets."""

    def __init__(self, examples: Sequence[Example], known: Sequence[str] = ()) -> None:
        self._everywhere = Counter(word for example in examples for word in example.ad.tokens.words)
        self._within: Counter[tuple[str, str]] = Counter()
        self.counts: Counter[tuple[str, str]] = Counter()  # by language and label
        for example in examples:
            for mention in example.mentions:
                if mention.confidence > 0.5 and (labelled := label_of(example.ad, mention)):
                    self.counts[example.ad.language.name, labelled[0]] += 1
                    self._within.update((labelled[0], example.ad.tokens.words[position]) for position in labelled[1])
        self.labels = sorted({*known, *(label for language in self.languages for label in self.taught(language))})
        self._columns = {label: column for column, label in enumerate(self.labels)}
        self._fields = np.array([label.partition("=")[0] for label in self.labels], str)

    @property
    def languages(self) -> list[str]:
        return sorted({language for language, _ in self.counts})

    def taught(self, language: str) -> list[str]:
        return sorted(
            label for (of, label), count in self.counts.items() if of == language and count >= _FEWEST_MENTIONS
        )

    def of(self, example: Example) -> np.ndarray:
        """(words, labels): the chance that each holds, or NaN where that is not known."""
        words = example.ad.tokens.words
        targets = np.tile(np.where(np.isin(self._fields, list(example.fields)), 0, np.nan), (len(words), 1))
        for mention in example.mentions:
            labelled = label_of(example.ad, mention)
            if labelled and labelled[0] in self._columns:
                # The word that is most particular to the label carries it: `central`, not `heating`.
                label, positions = labelled
                carrier = max(positions, key=lambda p: self._within[label, words[p]] / (self._everywhere[words[p]] + 2))
                column = targets[:, self._columns[label]]
                column[positions] = np.where(column[positions] > 0, column[positions], np.nan)
                column[carrier] = mention.confidence
        return targets.astype(np.float32)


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
