"""The one task of a run: all that can be said of some ads one by one, in a form that can be cached or sent."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import from_json, to_json
from safetensors.numpy import load, save

from multimodal_avm.batch.summary import signs_of
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.cache import Valued
from multimodal_avm.explain.comparables import comparables
from multimodal_avm.explain.effects import effects
from multimodal_avm.link import phrases
from multimodal_avm.link.pictures import Photos
from multimodal_avm.link.records import Records
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.valuation import Subjects, unlinked_table
from multimodal_avm.store.linking import content_digests
from multimodal_avm.store.predictions import Logged, logged_inputs

COMPARABLES = 5
# The fields of `Records` that only reading the prose and the photos can give.
_MARKS = ("numerals", "text", "photos")
_PHOTO_ARRAYS = [field.name for field in fields(Photos)]


@dataclass(frozen=True)
class Wanted:
    effects: bool = False
    comparables: bool = False
    log: bool = False


@dataclass
class Appraiser:
    """What a worker holds."""

    trained: ValuationPipeline
    encoders: Encoders
    wanted: Wanted

    def tables(self, subjects: Subjects) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The values, and the comparables of each `row`."""
        config = self.encoders.config
        values = unlinked_table(subjects, self.trained, config)
        if self.wanted.effects:
            values = values.join(effects(subjects, values["value"].to_numpy(), self.trained, config))
        if not self.wanted.comparables:
            return values, pd.DataFrame({"row": np.zeros(0, int)})
        return values, comparables(subjects, COMPARABLES, self.trained, config)


class Said(NamedTuple):
    """What is said of one ad, as JSON holds it."""

    cells: list[Any]
    signs: list[str]
    marks: list[float] | None
    comparables: list[list[Any]]
    digests: str
    inputs: str | None


@dataclass
class Appraised:
    entries: list[Valued]
    doubtful: list[int]  # rows with a photo that could not be read, which may be readable next time


def appraise(appraiser: Appraiser, listings: pd.DataFrame) -> Appraised:
    trained, count = appraiser.trained, len(listings)
    subjects = Subjects.of(listings, trained, appraiser.encoders)
    reading, (values, alike) = subjects.reading, appraiser.tables(subjects)
    alike = alike[values["value"].notna().to_numpy()[alike["row"]]]
    by_subject: list[list[Any]] = [[] for _ in range(count)]
    for row, cells in zip(alike["row"].tolist(), _rows(alike.drop(columns="row")), strict=True):
        by_subject[row].append(cells)
    marks, arrays = _marks(subjects.records)
    digests = [""] * count
    inputs: list[Logged] = [(None, None)] * count
    if appraiser.wanted.log:
        digests, inputs = content_digests(reading.prose.texts, reading.photo_results), logged_inputs(subjects, trained)
    for row, (_, embeddings) in enumerate(inputs):
        if embeddings:
            arrays.setdefault(row, {})["embeddings"] = np.frombuffer(embeddings, np.uint8)
    parts = _rows(values), signs_of(subjects, trained), marks, by_subject, digests, (text for text, _ in inputs)
    entries = [
        (to_json(said), save(arrays[row]) if row in arrays else None)
        for row, said in enumerate(zip(*parts, strict=True))
    ]
    return Appraised(entries, reading.photo_results.skipped["row"].unique().tolist())


def is_about(entry: Valued | None, listing_id: str) -> bool:
    """Keys have 64 bits, so over years of millions of ads, two may clash."""
    return entry is not None and entry[0].startswith(to_json(listing_id), len("[["))


@dataclass
class Appraisals:
    """Entries, from the cache or from workers, opened."""

    said: list[Said]
    arrays: dict[int, dict[str, np.ndarray]]

    @classmethod
    def of(cls, entries: list[Valued]) -> "Appraisals":
        with _uncollected():
            said = list(map(Said._make, from_json(b"[%b]" % b",".join(text for text, _ in entries))))
        return cls(said, {row: load(arrays) for row, (_, arrays) in enumerate(entries) if arrays})

    def values(self, like: pd.DataFrame) -> pd.DataFrame:
        return _table([said.cells for said in self.said], like)

    def comparables(self, like: pd.DataFrame) -> pd.DataFrame:
        table = _table([cells for said in self.said for cells in said.comparables], like.drop(columns="row"))
        return table.assign(row=np.arange(len(self.said)).repeat([len(said.comparables) for said in self.said]))

    def logged(self) -> list[Logged]:
        held = {row: arrays["embeddings"].tobytes() for row, arrays in self.arrays.items() if "embeddings" in arrays}
        return [(said.inputs, held.get(row)) for row, said in enumerate(self.said)]

    def records(self, listings: pd.DataFrame) -> Records:
        """As `Records.of` gives them with the ads' texts and album, neither of which is needed again."""
        records = Records.of(listings, None, None)
        if not (rows := [row for row, said in enumerate(self.said) if said.marks]):
            return records
        marks = pd.DataFrame([self.said[row].marks for row in rows], rows, _MARKS, float).dropna(axis=1, how="all")
        sketches = np.zeros((len(listings), phrases.SLOTS * ("text" in marks)), np.uint32)
        albums = [vars(records.photos)]
        for row, arrays in self.arrays.items():
            if "phrases" in arrays:
                sketches[row] = arrays["phrases"]
            if "row" in arrays:
                albums.append(arrays | {"row": np.full(len(arrays["row"]), row)})
        photos = Photos(*(np.concatenate([photo_results[name] for photo_results in albums]) for name in _PHOTO_ARRAYS))
        return replace(records, fields=records.fields.join(marks), phrases=sketches, photos=photos)


@contextmanager
def _uncollected() -> Iterator[None]:
    """While many small lists are made, the search for cycles among them would take most of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _marks(records: Records) -> tuple[list[list[float] | None], dict[int, dict[str, np.ndarray]]]:
    numbers, photos = np.column_stack([records.field(name) for name in _MARKS]), records.photos
    marks: list[list[float] | None] = [None] * len(records)
    arrays: dict[int, dict[str, np.ndarray]] = {}
    starts = np.searchsorted(photos.row, np.arange(len(records) + 1))
    for row in np.flatnonzero(~np.isnan(numbers).all(axis=1)).tolist():
        marks[row], own = numbers[row].tolist(), np.arange(starts[row], starts[row + 1])
        arrays[row] = dict(vars(photos.take(own))) if len(own) else {}
        if not np.isnan(records.field("text")[row]):
            arrays[row]["phrases"] = records.phrases[row]
    return marks, arrays


def _rows(table: pd.DataFrame) -> list[tuple[Any, ...]]:
    columns = ((column.astype("str") if column.dtype.kind == "M" else column).tolist() for _, column in table.items())
    return list(zip(*columns, strict=True))


def _table(rows: list[list[Any]], like: pd.DataFrame) -> pd.DataFrame:
    cells = np.array(rows, object).reshape(len(rows), like.shape[1])
    return pd.DataFrame(
        {name: pd.Series(cells[:, at], dtype=kind) for at, (name, kind) in enumerate(like.dtypes.items())}
    )
