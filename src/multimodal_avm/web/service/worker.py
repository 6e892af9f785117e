"""The one thread that runs the model, and the line in front of it."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from multimodal_avm.web.service.answers import Answer
from multimodal_avm.web.service.bodies import Ad

# Much of a call's cost is fixed, so ads that wait together are done together. A turn is kept short, so that a large
# request takes many and holds nobody up.
ADS_A_TURN, ADS_A_PHOTO = 64, 4

Work = Callable[[list[Ad]], list[Answer]]


@dataclass
class _Job:
    work: Work
    ads: list[Ad]
    done: asyncio.Future[list[Answer]]


@dataclass
class Worker:
    waiting: deque[_Job] = field(default_factory=deque)
    has_jobs: asyncio.Event = field(default_factory=asyncio.Event)

    async def do(self, work: Work, ads: list[Ad]) -> list[Answer]:
        answers = []
        for some in _turns(ads):
            job = _Job(work, some, asyncio.get_running_loop().create_future())
            self.waiting.append(job)
            self.has_jobs.set()
            answers += await job.done
        return answers

    async def run(self) -> None:
        with ThreadPoolExecutor(1, "mavm-model") as thread:
            while await self.has_jobs.wait():
                self.has_jobs.clear()
                while self.waiting:
                    await self._finish(self._next_jobs(), thread)

    def _next_jobs(self) -> list[_Job]:
        """The first in line, and others like it while there is room."""
        jobs, rest, room = [self.waiting.popleft()], deque[_Job](), ADS_A_TURN
        room -= sum(map(_weight, jobs[0].ads))
        for job in self.waiting:
            weight = sum(map(_weight, job.ads))
            if job.work == jobs[0].work and weight <= room:
                jobs.append(job)
                room -= weight
            else:
                rest.append(job)
        self.waiting = rest
        return jobs

    async def _finish(self, jobs: list[_Job], thread: ThreadPoolExecutor) -> None:
        ads = [ad for job in jobs for ad in job.ads]
        try:
            answers = iter(await asyncio.get_running_loop().run_in_executor(thread, jobs[0].work, ads))
        except Exception as error:
            if len(jobs) > 1:  # one caller's failure must not be another's
                for job in jobs:
                    await self._finish([job], thread)
            elif not jobs[0].done.cancelled():
                jobs[0].done.set_exception(error)
            return
        for job in jobs:
            own = [next(answers) for _ in job.ads]
            if not job.done.cancelled():
                job.done.set_result(own)


def _weight(ad: Ad) -> int:
    return 1 + ADS_A_PHOTO * len(ad.photos)


def _turns(ads: list[Ad]) -> Iterator[list[Ad]]:
    turn: list[Ad] = []
    for ad in ads:
        if turn and sum(map(_weight, (*turn, ad))) > ADS_A_TURN:
            yield turn
            turn = []
        turn.append(ad)
    if turn:
        yield turn
