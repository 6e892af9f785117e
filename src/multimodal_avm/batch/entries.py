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

from multimodal_avm.appraisal import Appraisal
from multimodal_avm.avm import AVM
from multimodal_avm.batch.summary import signs_of
from multimodal_avm.encoders.cache import Valued
from multimodal_avm.link import phrases
from multimodal_avm.link.pictures import Photos
from multimodal_avm.link.records import Records
from multimodal_avm.registry.deployment import Models
from multimodal_avm.store.linking import content_digests
from multimodal_avm.store.predictions import Logged, logged_inputs

# The fields of `Records` that only reading the prose and the photos can give.
_MARKS = ("numerals", "text", "photos")
_PHOTO_ARRAYS = [field.name for field in fields(Photos)]


@dataclass(frozen=True)
class Wanted:
    effects: bool = False
    comparables: bool = False
    log: bool = False

    def tables(self, ads: Appraisal) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The values, and the comparables by their subject's row."""
        values = ads.table.join(ads.effects) if self.effects else ads.table
        return values, ads.comparables() if self.comparables else pd.DataFrame()


@dataclass
class ScoringTask:
    """What a worker holds."""

    models: Models
    wanted: Wanted
    columns: list[str]  # of the values: one model may have a group of effects that the other lacks

    def __call__(self, listings: pd.DataFrame) -> tuple[list[Valued], list[int]]:
        """An entry for each ad, and the rows with a photo that could not be read, which may be readable next time.

        The champion reads every ad, so that alarms and property ids are the same with a canary as without.
        """
        ads, champion = self.models.champion.appraise(listings, parsed=True), self.models.champion

        def answer(model: AVM, rows: np.ndarray) -> list[tuple[Any, ...]]:
            if model is champion:
                answers = self._answers(ads, ads.columns["property_id"])
                return [answers[row] for row in rows.tolist()]
            theirs = model.appraise(listings.take(rows).reset_index(drop=True))
            return self._answers(theirs, ads.columns["property_id"].take(rows))

        reading, (marks, arrays), entries = ads.reading, _marks(ads.records), []
        digests = content_digests(reading.prose.texts, reading.photo_results) if self.wanted.log else [""] * len(ads)
        parts = zip(self.models.route(listings, answer), signs_of(ads), marks, digests, strict=True)
        for row, ((cells, comparables, (inputs, embeddings)), *read) in enumerate(parts):
            if embeddings:
                arrays.setdefault(row, {})["embeddings"] = np.frombuffer(embeddings, np.uint8)
            entries.append((to_json((cells, comparables, inputs, *read)), save(arrays[row]) if row in arrays else None))
        return entries, reading.photo_results.skipped["row"].unique().tolist()

    def _answers(self, ads: Appraisal, property_ids: Any) -> list[tuple[Any, ...]]:
        values, alike = self.wanted.tables(ads)
        lacking = dict.fromkeys(set(self.columns) - set(values), 0 * values["value"])
        by_subject: list[list[Any]] = [[] for _ in range(len(ads))]
        for row, cells in zip(alike.index.tolist(), _rows(alike), strict=True):
            by_subject[row].append(cells)
        inputs = logged_inputs(ads) if self.wanted.log else [(None, None)] * len(ads)
        values = values.assign(**lacking, property_id=property_ids)[self.columns]
        return list(zip(_rows(values), by_subject, inputs, strict=True))


class Said(NamedTuple):
    """What is said of one ad, as JSON holds it."""

    cells: list[Any]
    comparables: list[list[Any]]
    inputs: str | None
    signs: list[str]
    marks: list[float] | None
    digests: str


def is_about(entry: Valued | None, listing_id: str) -> bool:
    """Keys have 64 bits, so over years of millions of ads, two may clash."""
    return entry is not None and entry[0].startswith(to_json(listing_id), len("[["))


@dataclass
class Entries:
    """From the cache or from workers, opened."""

    said: list[Said]
    arrays: dict[int, dict[str, np.ndarray]]

    @classmethod
    def of(cls, entries: list[Valued]) -> "Entries":
        with _uncollected():
            said = list(map(Said._make, from_json(b"[%b]" % b",".join(text for text, _ in entries))))
        return cls(said, {row: load(arrays) for row, (_, arrays) in enumerate(entries) if arrays})

    def values(self, like: pd.DataFrame) -> pd.DataFrame:
        return _table([said.cells for said in self.said], like)

    def comparables(self, like: pd.DataFrame) -> pd.DataFrame:
        return _table([cells for said in self.said for cells in said.comparables], like)

    def logged(self) -> list[Logged]:
        held = {row: arrays["embeddings"].tobytes() for row, arrays in self.arrays.items() if "embeddings" in arrays}
        return [(said.inputs, held.get(row)) for row, said in enumerate(self.said)]

    def records(self, listings: pd.DataFrame) -> Records:
        """As `Records.of` gives them with the ads' texts and photos, neither of which is needed again."""
        records = Records.of(listings, None, None)
        if not (rows := [row for row, said in enumerate(self.said) if said.marks]):
            return records
        marks = pd.DataFrame([self.said[row].marks for row in rows], rows, _MARKS, float).dropna(axis=1, how="all")
        sketches = np.zeros((len(listings), phrases.SLOTS * ("text" in marks)), np.uint32)
        photo_sets = [vars(records.photos)]
        for row, arrays in self.arrays.items():
            if "phrases" in arrays:
                sketches[row] = arrays["phrases"]
            if "row" in arrays:
                photo_sets.append(arrays | {"row": np.full(len(arrays["row"]), row)})
        photos = Photos(*(np.concatenate([some[name] for some in photo_sets]) for name in _PHOTO_ARRAYS))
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
