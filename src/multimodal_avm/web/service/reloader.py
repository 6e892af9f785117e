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
from multimodal_avm.registry.deployment import TRIAL_ADS, Deployment
from multimodal_avm.web.service.metrics import Metrics
from multimodal_avm.web.service.parsing import Ad
from multimodal_avm.web.service.predictor import ADS_A_TURN, MicroBatcher, Predictor

LOOK_SECONDS, RETRY_SECONDS, TRIAL_SECONDS = 1, 10, 5
HELD_BYTES = 64 * 2**20  # of the requests whose ads wait for the trial

log = logging.getLogger(__name__)


@dataclass
class ModelReloader:
    reference: Path
    config: Config
    predictor: Predictor
    metrics: Metrics = field(default_factory=Metrics)
    batcher: MicroBatcher = field(default_factory=MicroBatcher)
    failure: str | None = None  # why a newer model is not being served
    _priced: deque[Ad] = field(default_factory=lambda: deque(maxlen=TRIAL_ADS))
    _unpriced: deque[Ad] = field(default_factory=lambda: deque(maxlen=ADS_A_TURN))
    _held: int = 0

    @classmethod
    def of(cls, reference: Path, config: Config) -> "ModelReloader":
        # No request may make the service fetch anything, whatever the config file says.
        config = as_config(config, read={"fetch_photos": False})
        reloader = cls(reference, config, Predictor(Deployment.of(reference), config))
        reloader._settle()
        return reloader

    @property
    def versions(self) -> dict[str, str]:
        """By stage."""
        models = self.predictor.models
        tried = {models.trial.stage: models.challenger.pipeline.version} if models.trial and models.challenger else {}
        return {"production": models.champion.pipeline.version} | tried

    async def watch_model(self) -> None:
        """A new one is loaded beside the old, which answers until then. A request keeps the one that it began with."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                deployment = await asyncio.to_thread(Deployment.of, self.reference)
                if deployment != self.predictor.deployment:
                    self.predictor = await asyncio.to_thread(Predictor, deployment, self.config)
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
        if self.predictor.models.trial and self._held < HELD_BYTES:
            parser = self.predictor.parsers[self.predictor.models.champion]
            for ad in ads:
                (self._priced if parser.has_price(ad) else self._unpriced).append(ad)
            self._held += size

    async def watch_trial(self) -> None:
        while True:
            await asyncio.sleep(TRIAL_SECONDS)
            await self.feed_trial()

    async def feed_trial(self) -> None:
        predictor, ads, self._held = self.predictor, [*self._priced, *self._unpriced], 0
        self._priced.clear()
        self._unpriced.clear()
        if ads and predictor.models.trial:
            try:
                pairs = pd.DataFrame(await self.batcher.do(predictor.paired_values, ads))
                if await asyncio.to_thread(predictor.deployment.record, pairs, self.config.gates):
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
