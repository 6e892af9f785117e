"""Keeps the service's model current, and its trial fed."""

import asyncio
import gc
import logging
import traceback
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from multimodal_avm.config import Config, as_config
from multimodal_avm.errors import MavmError
from multimodal_avm.registry.deployment import WITNESSED, Deployment
from multimodal_avm.web.service.answers import Answerer
from multimodal_avm.web.service.bodies import Ad
from multimodal_avm.web.service.metrics import Metrics
from multimodal_avm.web.service.worker import ADS_A_TURN, Worker

LOOK_SECONDS, RETRY_SECONDS, WITNESS_SECONDS = 1, 10, 5
HELD_BYTES = 64 * 2**20  # of the requests whose ads wait to be witnessed

log = logging.getLogger(__name__)


@dataclass
class ModelReloader:
    reference: Path
    config: Config
    answerer: Answerer
    metrics: Metrics
    worker: Worker = field(default_factory=Worker)
    failure: str | None = None  # why a newer model is not being served
    _priced: deque[Ad] = field(default_factory=lambda: deque(maxlen=WITNESSED))
    _unpriced: deque[Ad] = field(default_factory=lambda: deque(maxlen=ADS_A_TURN))
    _held: int = 0

    @classmethod
    def of(cls, reference: Path, config: Config) -> "ModelReloader":
        # No request may make the service fetch anything, whatever the config file says.
        config = as_config(config, read={"fetch_photos": False})
        reloader = cls(reference, config, Answerer.of(Deployment.of(reference), config), Metrics())
        reloader._settle()
        return reloader

    @property
    def versions(self) -> dict[str, str]:
        """By stage."""
        models = self.answerer.models
        tried = {models.trial.stage: models.challenger.pipeline.version} if models.trial and models.challenger else {}
        return {"production": models.champion.pipeline.version} | tried

    async def watch_model(self) -> None:
        """A new one is loaded beside the old, which answers until then. A request keeps the one that it began with."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                deployment = await asyncio.to_thread(Deployment.of, self.reference)
                if deployment != self.answerer.deployment:
                    self.answerer = await asyncio.to_thread(Answerer.of, deployment, self.config)
                    self.metrics.reloads.labels("done").inc()
                    self._settle()
                self.failure = None
            except Exception as error:
                if (cause := described(error)) != self.failure:
                    log.error("still serving model %s: %s", self.versions["production"], cause)
                    self.metrics.reloads.labels("failed").inc()
                    self.failure = cause
                else:  # the same again, and loading is costly
                    await asyncio.sleep(RETRY_SECONDS)

    def hold(self, ads: list[Ad], size: int) -> None:
        """For the trial, which values them later and together, so that no caller waits for it."""
        if self.answerer.models.trial and self._held < HELD_BYTES:
            reader = self.answerer.readers[self.answerer.models.champion]
            for ad in ads:
                (self._priced if reader.has_price(ad) else self._unpriced).append(ad)
            self._held += size

    async def watch_trial(self) -> None:
        while True:
            await asyncio.sleep(WITNESS_SECONDS)
            await self.witness()

    async def witness(self) -> None:
        answerer, ads, self._held = self.answerer, [*self._priced, *self._unpriced], 0
        self._priced.clear()
        self._unpriced.clear()
        if ads and answerer.models.trial:
            try:
                pairs = pd.DataFrame(await self.worker.do(answerer.witness, ads))
                if await asyncio.to_thread(answerer.deployment.record, pairs, self.config.gates):
                    self.metrics.rollbacks.inc()
            except Exception as error:
                log.error("%d ads were not added to the trial's evidence: %s", len(ads), described(error))

    def _settle(self) -> None:
        # A model's objects live long, and a collection that walked them would hold up a request by 20 ms.
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        self.metrics.models.clear()
        for stage, version in self.versions.items():
            self.metrics.models.labels(stage, version).set(1)
        log.info("serving %s", ", ".join(f"{version} ({stage})" for stage, version in self.versions.items()))


def described(error: Exception) -> str:
    """For the log. A library's message may quote an ad, so only its place is given."""
    if isinstance(error, MavmError | OSError):
        return str(error)
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
