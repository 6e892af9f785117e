"""What the service does with ads. Each call gives one JSON-ready answer an ad, which depends on that ad alone."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.facts.extractor import extraction_of
from multimodal_avm.frames import Columns
from multimodal_avm.registry.deployment import Deployment, Models
from multimodal_avm.web.service.bodies import Ad
from multimodal_avm.web.service.reading import ParsedAds, RequestParser, save_uploads

Answer = dict[str, Any]


@dataclass(eq=False)
class Answerer:
    """One deployment, loaded."""

    deployment: Deployment
    models: Models
    readers: dict[AVM, RequestParser]

    @classmethod
    def of(cls, deployment: Deployment, config: Config) -> "Answerer":
        """Ready to answer at full speed. A model that can't answer fails here, and not in a request."""
        models = deployment.load(config)
        readers = {model: RequestParser(model) for model in (models.champion, models.challenger) if model}
        for model, reader in readers.items():
            prose = {"description": "A flat of 80 m² on the 2nd floor."} if model.pipeline.text_encoder else {}
            listings = reader.read([Ad({"area_m2": 80} | prose)], None).listings
            for work in (_values, _explanations, _extractions):
                work(model, listings)
            if model.pipeline.photo_encoder:
                model.encoders.photo.load()
        return cls(deployment, models, readers)

    def value(self, ads: list[Ad]) -> list[Answer]:
        return self._answers(ads, _values)

    def explain(self, ads: list[Ad]) -> list[Answer]:
        return self._answers(ads, _explanations)

    def extract(self, ads: list[Ad]) -> list[Answer]:
        return self._answers(ads, _extractions)

    def witness(self, ads: list[Ad]) -> list[Answer]:
        """For the trial's evidence."""
        with _uploaded(ads) as uploads:
            own = [reader.as_parsed(reader.read(ads, uploads).listings) for reader in self.readers.values()]
            pairs = self.models.witness(*own)
        return [] if pairs is None else pairs.to_dict("records")

    def _answers(self, ads: list[Ad], work: Callable[[AVM, pd.DataFrame], list[Answer]]) -> list[Answer]:
        def read(model: AVM, rows: Sequence[int]) -> ParsedAds:
            wanted = model.pipeline.photo_encoder or work is _extractions
            return self.readers[model].read(
                [ads[row] for row in rows], [uploads[row] for row in rows] if wanted else None
            )

        def answer(model: AVM, rows: np.ndarray) -> list[Answer]:
            part = whole if model is self.models.champion and len(rows) == len(ads) else read(model, rows.tolist())
            answers = zip(rows, work(model, part.listings), part.ignored, strict=True)
            return [_with_own_names(one, ads[row], uploads[row]) | {"ignored": keys} for row, one, keys in answers]

        with _uploaded(ads) as uploads:
            whole = read(self.models.champion, range(len(ads)))
            return self.models.route(whole.listings, answer)


@contextmanager
def _uploaded(ads: list[Ad]) -> Iterator[list[list[str]]]:
    """The encoder reads files, so the photos are on disk, in a private folder, for as long as it takes."""
    if not any(ad.photos for ad in ads):
        yield [[] for _ in ads]
        return
    with tempfile.TemporaryDirectory(prefix="mavm-upload-") as folder:
        yield save_uploads(ads, Path(folder))


def _with_own_names(answer: Answer, ad: Ad, paths: list[str]) -> Answer:
    if paths:
        names = {path: name for path, (name, _) in zip(paths, ad.photos, strict=True)}
        ours = re.compile("|".join(map(re.escape, paths)))
        answer["reason"] = ours.sub(lambda found: names[found[0]], answer["reason"])
        for claim in answer.get("evidence", ()):
            claim["photo"] = names.get(claim["photo"])
    return answer


def _values(model: AVM, listings: pd.DataFrame) -> list[Answer]:
    return _records(model.appraise(listings, parsed=True).columns)


def _explanations(model: AVM, listings: pd.DataFrame) -> list[Answer]:
    ads = model.appraise(listings, parsed=True)
    alike = ads.comparables().drop(columns="subject_id").reset_index(names="row")
    alike = alike.assign(date=pd.to_datetime(alike["date"]).dt.strftime("%Y-%m-%d"))
    return _nested(_records(ads.table.join(ads.effects)), "comparables", alike)


def _extractions(model: AVM, listings: pd.DataFrame) -> list[Answer]:
    reading = model.pipeline.extractor.transform(listings, model.encoders)
    found = extraction_of(reading)
    answers = _records(found.facts.assign(model_version=model.pipeline.version))
    for row, reason in reading.photo_results.reasons:
        answers[row]["reason"] = "; ".join(filter(None, (answers[row]["reason"], str(reason))))
    return _nested(answers, "evidence", found.evidence.drop(columns="listing_id"))


def _nested(answers: list[Answer], key: str, table: pd.DataFrame) -> list[Answer]:
    for answer in answers:
        answer[key] = []
    for record in _records(table):
        answers[record.pop("row")][key].append(record)
    return answers


def _records(table: Columns) -> list[Answer]:
    names, columns = list(table), [column.tolist() for _, column in table.items()]
    return [dict(zip(names, map(_plain, cells), strict=True)) for cells in zip(*columns, strict=True)]


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return None if cell is pd.NA or (isinstance(cell, float) and not np.isfinite(cell)) else cell
