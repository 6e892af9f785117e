"""Answers ads on the model's one thread. Each gets one JSON-ready answer, which depends on that ad alone."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.facts.extractor import extraction_of
from multimodal_avm.frames import Columns
from multimodal_avm.registry.deployment import Deployment
from multimodal_avm.web.service.parsing import Ad, RequestParser, Uploads

# Much of a call's cost is fixed, so ads that wait together are done together. A turn is kept short, so that a large
# request takes many and holds nobody up.
ADS_A_TURN, ADS_A_PHOTO = 64, 4

Answer = dict[str, Any]
Work = Callable[[list[Ad]], list[Answer]]


class Predictor:
    """One deployment, loaded and ready to answer at full speed."""

    def __init__(self, deployment: Deployment, config: Config) -> None:
        self.deployment, self.models = deployment, deployment.load(config)
        loaded = filter(None, (self.models.champion, self.models.challenger))
        self.parsers = {model: RequestParser(model) for model in loaded}
        # A model that can't answer fails here, and not in a request.
        for model, parser in self.parsers.items():
            prose = {"description": "A flat of 80 m² on the 2nd floor."} if model.pipeline.text_encoder else {}
            listings, _ = parser.read([Ad({"area_m2": 80} | prose)], None)
            for work in (_values, _explanations, _extractions):
                work(model, listings)
            if model.pipeline.photo_encoder:
                model.encoders.photo.load()

    def value(self, ads: list[Ad]) -> list[Answer]:
        return self._answers(ads, _values)

    def explain(self, ads: list[Ad]) -> list[Answer]:
        return self._answers(ads, _explanations)

    def extract(self, ads: list[Ad]) -> list[Answer]:
        return self._answers(ads, _extractions)

    def paired_values(self, ads: list[Ad]) -> list[Answer]:
        """The champion's and the challenger's, for the trial's evidence."""
        with _uploaded(ads) as uploads:
            own = [parser.as_parsed(parser.read(ads, uploads)[0]) for parser in self.parsers.values()]
            pairs = self.models.score_both(*own)
        return [] if pairs is None else pairs.to_dict("records")

    def _answers(self, ads: list[Ad], work: Callable[[AVM, pd.DataFrame], list[Answer]]) -> list[Answer]:
        def read(model: AVM, rows: Iterable[int]) -> tuple[pd.DataFrame, list[list[str]]]:
            photos = [uploads[row] for row in rows] if model.pipeline.photo_encoder or work is _extractions else None
            return self.parsers[model].read([ads[row] for row in rows], photos)

        def answer(model: AVM, rows: np.ndarray) -> list[Answer]:
            listings, ignored = whole if model is self.models.champion and len(rows) == len(ads) else read(model, rows)
            answers = zip(rows, work(model, listings), ignored, strict=True)
            return [_with_own_names(one, uploads[row]) | {"ignored": keys} for row, one, keys in answers]

        with _uploaded(ads) as uploads:
            whole = read(self.models.champion, range(len(ads)))
            return self.models.route(whole[0], answer)


@contextmanager
def _uploaded(ads: list[Ad]) -> Iterator[list[Uploads]]:
    """The encoder reads files, so the photos are on disk, in a private folder, for as long as it takes."""
    uploads: list[Uploads] = [{} for _ in ads]
    with TemporaryDirectory(prefix="mavm-upload-") if any(ad.photos for ad in ads) else nullcontext("") as folder:
        for row, ad in enumerate(ads):
            for number, (name, content) in enumerate(ad.photos):
                path = Path(folder, f"{row}-{number:04}")
                path.write_bytes(content)
                uploads[row][str(path)] = name
        yield uploads


def _with_own_names(answer: Answer, names: Uploads) -> Answer:
    if names:
        answer["reason"] = re.sub("|".join(map(re.escape, names)), lambda path: names[path[0]], answer["reason"])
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


@dataclass(eq=False)
class _Job:
    work: Work
    ads: list[Ad]
    done: Future[list[Answer]] = field(default_factory=Future)


class MicroBatcher:
    """The one thread that runs the model, and the line in front of it."""

    def __init__(self) -> None:
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, "mavm-model")

    async def do(self, work: Work, ads: list[Ad]) -> list[Answer]:
        answers = []
        for some in _turns(ads):
            job = _Job(work, some)
            job.done.set_running_or_notify_cancel()  # A caller who leaves must not cancel a turn that others share.
            self._waiting.append(job)
            self._thread.submit(self._take_turn)
            answers += await asyncio.wrap_future(job.done)
        return answers

    def _take_turn(self) -> None:
        """The first in line, if an earlier turn has left any, and others like it while there is room."""
        jobs: list[_Job] = []
        room = ADS_A_TURN
        for job in self._waiting.copy():
            if not jobs or (job.work == jobs[0].work and _weight(job.ads) <= room):
                self._waiting.remove(job)
                jobs.append(job)
                room -= _weight(job.ads)
        if jobs:
            _finish(jobs)


def _finish(jobs: list[_Job]) -> None:
    try:
        answers = iter(jobs[0].work([ad for job in jobs for ad in job.ads]))
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].done.set_exception(error)
        else:  # One caller's failure must not be another's.
            for job in jobs:
                _finish([job])
    else:
        for job in jobs:
            job.done.set_result(list(islice(answers, len(job.ads))))


def _weight(ads: list[Ad]) -> int:
    return sum(1 + ADS_A_PHOTO * len(ad.photos) for ad in ads)


def _turns(ads: list[Ad]) -> Iterator[list[Ad]]:
    turn: list[Ad] = []
    for ad in ads:
        if turn and _weight([*turn, ad]) > ADS_A_TURN:
            yield turn
            turn = []
        turn.append(ad)
    if turn:
        yield turn
