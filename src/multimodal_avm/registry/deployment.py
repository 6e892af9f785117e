"""What a name such as `REGISTRY@production` stands for just now: one model, and perhaps a second on trial.

`score` and the service both go through here, so an ad gets the same model from either.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config, GatesConfig
from multimodal_avm.model.folder import Manifest
from multimodal_avm.model.pipeline import digest
from multimodal_avm.monitoring.prices import draws_of, sample_rows
from multimodal_avm.registry.evidence import add_evidence
from multimodal_avm.registry.gates import TO_ROLL_BACK, judge, paired
from multimodal_avm.registry.ledger import Ledger, Signature, Trial, editing, resolve, split_reference

TRIAL_ADS = 2000  # ads of a batch

log = logging.getLogger(__name__)


@dataclass
class Models:
    champion: AVM
    challenger: AVM | None = None
    trial: Trial | None = None

    @property
    def answering(self) -> list[AVM]:
        """Those whose values are given out."""
        return [self.champion, *([self.challenger] if self.challenger and self.trial and self.trial.share else [])]

    def route[T](self, listings: pd.DataFrame, answer: Callable[[AVM, np.ndarray], list[T]]) -> list[T]:
        """Each ad's answer, by the model that its id falls to. A larger share keeps the ads of a smaller.

        `answer` is given a model and its rows, and gives one item for each.
        """
        models, chosen = self.answering, np.zeros(len(listings), int)
        if self.trial and len(models) > 1:
            chosen += draws_of(listings, f"{self.trial.number} ") <= self.trial.share
        answers = {at: iter(answer(models[at], np.flatnonzero(chosen == at))) for at in np.unique(chosen).tolist()}
        return [next(answers[at]) for at in chosen.tolist()]

    def score_both(
        self, listings: pd.DataFrame, as_challenger_reads: pd.DataFrame | None = None
    ) -> pd.DataFrame | None:
        """Both models' values of some of these ads, the priced ones first."""
        if self.challenger is None or listings.empty:
            return None
        rows = sample_rows(listings, TRIAL_ADS, priced_first=True)
        other = listings if as_challenger_reads is None else as_challenger_reads
        return paired((self.champion, self.challenger), (listings.iloc[rows], other.iloc[rows]))


@dataclass(frozen=True)
class Deployment:
    folder: Path
    version: str  # changes with anything that could change a value
    registry: Path | None = None
    challenger: Path | None = None
    trial: Trial | None = None

    @classmethod
    def of(cls, reference: Path) -> "Deployment":
        """Only `@production` has a trial beside it: any other name means that one model."""
        registry, name = split_reference(reference) or (None, "")
        if registry and name.lower() == "production" and (ledger := Ledger.read(registry)).trial:
            champion, challenger = ledger.find(name, registry), ledger.find(ledger.trial.number, registry)
            version = digest(champion.contents, challenger.contents, challenger.number, ledger.trial.share)
            return cls(registry / champion.folder, version, registry, registry / challenger.folder, ledger.trial)
        folder = resolve(reference)
        return cls(folder, Manifest.read(folder).contents)

    def load(self, config: Config) -> Models:
        champion = AVM.load(self.folder, config)
        return Models(champion, AVM.load(self.challenger, config) if self.challenger else None, self.trial)

    def record(self, pairs: pd.DataFrame | None, gates: GatesConfig) -> str | None:
        """Adds to the trial's evidence, and ends the trial if a gate is then broken. It says so if it did."""
        if pairs is None or self.registry is None or self.trial is None:
            return None
        with editing(self.registry) as ledger:
            trial = ledger.trial
            if trial is None or trial.name != self.trial.name:
                return None
            verdict = judge(add_evidence(pairs, self.registry, trial), gates, TO_ROLL_BACK)
            if not verdict.broken:
                return None
            ledger.end_trial(Signature("mavm", "a gate broke on ads with known prices"), str(verdict))
        message = f"{self.registry}: rolled back the {trial.stage}, model {trial.number}, with a gate {verdict}"
        log.warning("%s", message)
        return message
