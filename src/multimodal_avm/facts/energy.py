"""The energy proxy: an estimate of a home's energy class. It is no certificate, and never replaces a stated class."""

import logging
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from multimodal_avm.facts.energy_features import CLASS_FLOORS, SPREAD, EnergyFeaturizer, EnergyInputs, prior_scores
from multimodal_avm.frames import Columns, picked, table_from
from multimodal_avm.photos import PhotoResults
from multimodal_avm.schema import GREEK_ENERGY_SCALE, LATIN_ENERGY_SCALE
from multimodal_avm.text import Prose
from multimodal_avm.text.masking.energy import energy_class

EFFICIENT = LATIN_ENERGY_SCALE.index("C")  # the same rank as Γ
RANGE = 0.8  # the least chance that the class is from `energy_proxy_best` to `energy_proxy_worst`
MIN_HOMES, MIN_OTHER_CLASSES = 50, 10
MAX_HOMES = 30_000
CHUNK = 20_000

_CLASSES = (*LATIN_ENERGY_SCALE, *GREEK_ENERGY_SCALE)
_GREEK_WORD = re.compile("[Ά-ώ]{4}")

log = logging.getLogger(__name__)


@dataclass
class EnergyProxy:
    """A score for each home, and an ordinal logit from the score to its class."""

    ranks: list[int]  # the classes it can give, best first, by their place on the national scale
    slope: float
    cuts: np.ndarray  # class `ranks[k]` or better has the log odds slope * score + cuts[k]
    report: dict[str, Any]  # for the model card
    greek: bool | None = None  # which scale; None lets each ad's script decide
    inputs: EnergyFeaturizer | None = None  # None for the prior
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    # Not saved. For the rows of the homes it learned from, estimates made without them, as a new ad would get.
    held_out: pd.DataFrame = field(init=False, default_factory=pd.DataFrame, compare=False)

    @classmethod
    def prior(cls) -> "EnergyProxy":
        cuts = -np.array(list(CLASS_FLOORS.values())) / SPREAD
        return cls([*CLASS_FLOORS, len(LATIN_ENERGY_SCALE) - 1], 1 / SPREAD, cuts, {"basis": "prior", "homes": 0})

    @classmethod
    def fit(
        cls,
        facts: pd.DataFrame,
        prose: Prose,
        photo_results: PhotoResults,
        listings: pd.DataFrame,
        groups: np.ndarray,
        seed: int,
    ) -> "EnergyProxy":
        """Learn from one ad of each home (`groups`) that states its class."""
        groups = np.asarray(groups)
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(facts["energy_class"].isin(_CLASSES)))
        rows = rows[~pd.Index(groups[rows]).duplicated()][:MAX_HOMES]
        stated = facts["energy_class"].iloc[rows]
        greek = are_greek(stated) if len(rows) else None
        ranks = ranks_of(stated.map({name: energy_class(name, bool(greek)) or name for name in stated.unique()}))
        if len(rows) < MIN_HOMES or len(rows) - np.bincount(ranks).max() < MIN_OTHER_CLASSES:
            log.info("energy proxy: too few homes (%d) state varied classes to learn from; using the prior", len(rows))
            proxy = cls.prior()
            proxy.greek, proxy.report["homes"] = greek, len(rows)
            return proxy

        from multimodal_avm.facts.energy_learning import calibrate, fit_scores, targets_of

        homes = EnergyInputs.of(facts, prose, photo_results, listings).take(rows)
        inputs, classes = EnergyFeaturizer.fit(homes), np.unique(ranks)
        weights, scores = fit_scores(inputs.blocks(homes), targets_of(ranks, ranks <= EFFICIENT))
        slope, cuts = calibrate(scores, ranks[:, None] <= classes[:-1])
        proxy = cls(classes.tolist(), slope, cuts, {"basis": "learned", "homes": len(rows)}, greek, inputs, weights)
        home = pd.Index(groups[rows]).get_indexer(groups)
        estimates = proxy._table(scores, np.full(len(rows), greek))
        proxy.held_out = estimates.iloc[home[home >= 0]].set_axis(np.flatnonzero(home >= 0))
        proxy.report |= figures_of(estimates, ranks)
        return proxy

    def estimate(
        self, facts: Columns, prose: Prose, photo_results: PhotoResults, listings: pd.DataFrame
    ) -> pd.DataFrame:
        """One row a listing. The prior leaves a row empty if it has nothing to go on."""
        if self.inputs is None:
            scores = prior_scores(dict(facts.items()) | dict(photo_results.summary.items()))
        else:
            scores = self._scores(self.inputs, EnergyInputs.of(facts, prose, photo_results, listings))
        greek = np.full(len(scores), bool(self.greek))
        if self.greek is None:
            greek[:] = [bool(text and _GREEK_WORD.search(text)) for text in prose.texts]
        return self._table(scores, greek)

    def _scores(self, inputs: EnergyFeaturizer, homes: EnergyInputs) -> np.ndarray:
        if (count := len(homes.table)) <= CHUNK:
            return inputs.scores(homes, self.weights)
        chunks = np.array_split(np.arange(count), count // CHUNK + 1)
        return np.concatenate([inputs.scores(homes.take(rows), self.weights) for rows in chunks])

    def _table(self, scores: np.ndarray, greek: np.ndarray) -> pd.DataFrame:
        """A row is empty where its score is."""
        at_least, known = expit(self.slope * scores[:, None] + self.cuts), ~np.isnan(scores)

        def quantile(share: float) -> pd.api.extensions.ExtensionArray:
            ranks = np.array(self.ranks)[(at_least < share).sum(axis=1)]
            return picked(_CLASSES, np.where(known, ranks + len(LATIN_ENERGY_SCALE) * greek, -1))

        efficient_classes = sum(rank <= EFFICIENT for rank in self.ranks)
        if 0 < efficient_classes < len(self.ranks):
            efficient = at_least[:, efficient_classes - 1]
        else:  # every labelled home was on one side: the rule of succession
            unseen = 1 / (self.report["homes"] + 2)
            efficient = np.full(len(scores), 1 - unseen if efficient_classes else unseen)
        return table_from(
            {
                "energy_proxy": quantile(0.5),
                "energy_efficient_p": np.where(known, efficient.round(4), np.nan),
                "energy_proxy_best": quantile((1 - RANGE) / 2),
                "energy_proxy_worst": quantile((1 + RANGE) / 2),
                "energy_proxy_basis": picked([self.report["basis"]], known - 1),
            },
            len(scores),
        )


def ranks_of(classes: pd.Series) -> np.ndarray:
    """Each class's place on its own national scale, from 0 for the best."""
    return pd.Index(_CLASSES).get_indexer(classes) % len(LATIN_ENERGY_SCALE)


def figures_of(estimates: pd.DataFrame, ranks: np.ndarray) -> dict[str, Any]:
    from multimodal_avm.facts.energy_learning import calibration_curve, separation

    middle, best, worst = (ranks_of(estimates[f"energy_proxy{end}"]) for end in ("", "_best", "_worst"))
    chances, efficient = estimates["energy_efficient_p"].to_numpy(), ranks <= EFFICIENT
    figures = separation(chances, efficient) | {
        "brier": ((chances - efficient) ** 2).mean(),
        "efficient_share": efficient.mean(),
        "exact_class": (middle == ranks).mean(),
        "range_target": RANGE,
        "range_coverage": ((best <= ranks) & (ranks <= worst)).mean(),
    }
    curve = calibration_curve(chances, efficient)
    return {name: round(float(value), 4) for name, value in figures.items()} | {"calibration": curve}


def are_greek(classes: pd.Series) -> bool:
    """Whether a market grades its homes on the Greek scale."""
    return bool(classes.dropna().isin(GREEK_ENERGY_SCALE).mean() > 0.3)
