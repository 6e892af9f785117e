"""Whether the ranking of what moves values holds for another seed, another split, another period or another area."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm.config.model import ModelConfig
from multimodal_avm.explain.blend import Splitter
from multimodal_avm.explain.effects import by_group, by_input
from multimodal_avm.explain.overview.sample import Sample
from multimodal_avm.explain.worth import worth_of
from multimodal_avm.model.fit import USUAL_PART, Fit
from multimodal_avm.model.valuer import NEW, in_threads

SEEDS, REFIT_HOMES = 3, 4000
RANKED_INPUTS = 15  # the rest weigh next to nothing, and always will
PARTS, LEAST_HOMES = 3, 3


@dataclass
class Stability:
    """The mean size of each effect, with a column for each run."""

    groups: pd.DataFrame
    inputs: pd.DataFrame

    @classmethod
    def of(cls, runs: list[pd.DataFrame], inputs: pd.Index) -> "Stability":
        groups = pd.concat([by_group(run).abs().mean() for run in runs], axis=1)
        return cls(groups, pd.concat([run[inputs[:RANKED_INPUTS]].abs().mean() for run in runs], axis=1))

    @property
    def agreements(self) -> dict[str, np.ndarray]:
        """Spearman's correlation, between each two runs."""
        pairs = np.triu_indices(self.groups.shape[1], 1)
        tables = {"groups": self.groups, "inputs": self.inputs}
        return {name: table.corr("spearman").fillna(1).to_numpy()[pairs] for name, table in tables.items()}


def stability_of(sample: Sample) -> dict[str, Stability]:
    """By `seeds` and `splits`, and by `periods` and `areas` where the market has dates and coordinates."""
    effects, homes = sample.effects, sample.homes
    places = pd.DataFrame(homes.place).where(pd.Series(homes.vagueness >= 0), axis=0)
    sides = np.sign(places - places.median()).replace(0, 1)
    parts = {
        "splits": sample.folds,
        "periods": np.ceil(PARTS * pd.Series(homes.day).rank(pct=True)),
        "areas": 2 * sides[0] + sides[1],
    }
    runs = {"seeds": _refits(sample)}
    runs |= {kind: [run for _, run in effects.groupby(of) if len(run) >= LEAST_HOMES] for kind, of in parts.items()}
    return {kind: Stability.of(some, effects.columns) for kind, some in runs.items() if len(some) > 1}


def _refits(sample: Sample) -> list[pd.DataFrame]:
    """The effects on one fold's homes, by fits to the same other homes that differ only in their seed."""
    trained, valuer, fold = sample.trained, sample.trained.valuer, sample.folds[0]
    seen = np.sort(np.random.default_rng(0).permutation(valuer.fits[fold].comparables.homes)[:REFIT_HOMES])
    rows = np.concatenate([seen, sample.rows[sample.folds == fold]])
    market = valuer.market[rows]
    worth = worth_of(valuer.fits[-1], rows)
    market.vectors = {name: (part[:, None] / USUAL_PART).astype(np.float32) for name, part in worth.items()}
    log_prices = np.log(trained.homes["price"].to_numpy()[seen]) - trained.deflator.at(market.day[: len(seen)])

    def refit(seed: int) -> pd.DataFrame:
        runtime = {"seed": seed, "device_type": "cpu"}
        fit = Fit.train(market, np.arange(len(seen)), log_prices, np.ones(len(seen)), ModelConfig(), runtime)
        splitter, unseen = Splitter(trained.describer, replace(valuer, market=market, fits=[fit])), market[len(seen) :]
        return by_input(splitter.effects(unseen, np.full(len(unseen), NEW), 1))[sample.effects.columns]

    return in_threads(refit, range(trained.record.seed, trained.record.seed + SEEDS), sample.threads)
