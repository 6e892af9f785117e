"""One fit of the whole value model to some of a market's homes. It learns nothing from the prices of the others."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.comparables import Comparables, Neighbours
from multimodal_avm.model.elasticity import LocalElasticity
from multimodal_avm.model.gaussian_process import (
    EXACT_UP_TO,
    Covariances,
    GaussianProcess,
    Parts,
    Solver,
    market_kernel,
    starting_kernel,
)
from multimodal_avm.model.hedonic import HedonicLayer
from multimodal_avm.model.index import YEAR, MarketIndex
from multimodal_avm.model.kernel import Kernel, spread_of, trust_from
from multimodal_avm.model.members import CORRECTION, DOUBT, ESTIMATE, FitOptions, MemberTable, StoredMember, members_of

# Past these, more homes add little to the process and the trees. All of them still serve as comparables.
PROCESS_HOMES, TREE_HOMES = 30_000, 250_000
GUESSED_HOMES = 1500
USUAL_PART = 0.05  # about how much wording or photos move a log price
OF_PROCESS = "process: "  # begins the names of its parts, in the members' table


@dataclass
class Estimate:
    """What one fold's model says of some homes, in logs."""

    members: dict[str, np.ndarray]  # the price by each
    by_process: np.ndarray  # the price by the Gaussian process alone
    level: np.ndarray  # the part of those that the market index gives
    local_size: np.ndarray  # what the members' prices have for the size, beyond the hedonic layer's
    parts: Parts  # of the process
    neighbours: Neighbours
    table: pd.DataFrame  # what the members saw


@dataclass
class Baseline:
    """What is taken out of the log price before the rest is learned: the size, the ordered facts and the date."""

    hedonic: HedonicLayer
    index: MarketIndex

    @classmethod
    def rough(cls, homes: Features, log_prices: np.ndarray, weights: np.ndarray) -> "Baseline":
        """Of raw prices, so it takes a change in the mix of homes for one in the market."""
        hedonic = HedonicLayer.rough(homes, log_prices)
        return cls(hedonic, MarketIndex.fit(homes.day, log_prices - hedonic.at(homes), weights))

    def refit(self, homes: Features, log_prices: np.ndarray, solver: Solver) -> None:
        self.hedonic = self.hedonic.refitted(homes, log_prices - self.level(homes), solver.precision_times)

    def targets(self, homes: Features, log_prices: np.ndarray) -> np.ndarray:
        return log_prices - self.hedonic.at(homes) - self.level(homes)

    def level(self, homes: Features) -> np.ndarray:
        return self.index.at(homes.day, homes.zone)


@dataclass
class FoldModel:
    baseline: Baseline
    process: GaussianProcess
    comparables: Comparables
    is_exact: bool  # an exact process has already heard the comparables; they then correct nothing
    encoder: MemberTable
    members: dict[str, StoredMember]
    elasticity: LocalElasticity | None

    @classmethod
    def fit(
        cls, market: Features, rows: np.ndarray, log_prices: np.ndarray, weights: np.ndarray, options: FitOptions
    ) -> "FoldModel":
        """`log_prices` and `weights` are those of the market's `rows`."""
        random, homes = np.random.default_rng(options.seed), market[rows]
        baseline, kernel, process, parts = fit_process(homes, log_prices, weights, random, options.effort)
        targets = baseline.targets(homes, log_prices)
        errors = targets - process.mean - sum(parts.values())
        # Only a gross error is distrusted here: a price that surprises the process is what comparables are for.
        trusted = weights * np.minimum(1, 4 * trust_from(errors / spread_of(errors)))
        traits, is_exact = _traits(homes, parts, baseline.index), len(rows) <= EXACT_UP_TO
        comparables = Comparables.choose(market, rows, traits, errors, trusted, kernel)
        if not is_exact:
            comparables.learn(market, random, options.effort)

        some = at_most(TREE_HOMES, len(rows), random)
        found = comparables.find(market, homes[some], traits[some], own=rows[some])
        summaries = _summaries(process, {name: part[some] for name, part in parts.items()}, found, is_exact)
        encoder = MemberTable.of(homes, process.premiums)
        table = encoder.transform(homes[some], summaries)
        members = {
            name: cast(StoredMember, member.fit(table, targets[some], weights[some], options))
            for name, member in members_of(options.config).items()
        }
        sizes, left = baseline.hedonic.size(homes)[some], targets[some] - summaries[ESTIMATE]
        elasticity = LocalElasticity.fit(table, sizes, left, weights[some], options.lightgbm)
        return cls(baseline, process, comparables, is_exact, encoder, members, elasticity)

    def predict(self, market: Features, homes: Features) -> Estimate:
        """For homes that it was not trained on."""
        parts, level = self.process.parts(homes), self.baseline.level(homes)
        found = self.comparables.find(market, homes, _traits(homes, parts, self.baseline.index))
        table = self.encoder.transform(homes, _summaries(self.process, parts, found, self.is_exact))
        sizes = self.baseline.hedonic.size(homes)
        baseline = sizes + self.baseline.hedonic.effects(homes).sum(1) + level
        local_size = self.elasticity.predict(table, sizes) if self.elasticity else np.zeros(len(homes))
        members = {name: member.predict(table) + baseline + local_size for name, member in self.members.items()}
        return Estimate(
            members, self.process.mean + sum(parts.values()) + baseline, level, local_size, parts, found, table
        )

    def worth(self, homes: np.ndarray) -> dict[str, np.ndarray]:
        """What these training homes' words and photos add, as found without their own prices. It keeps only that."""
        traits = self.comparables.traits[np.searchsorted(self.comparables.homes, homes)]
        return dict(zip(self.process.directions, USUAL_PART * traits[:, 1:].T, strict=True))


def fit_process(
    homes: Features, log_prices: np.ndarray, weights: np.ndarray, random: np.random.Generator, effort: int = 1
) -> tuple[Baseline, Kernel, GaussianProcess, Parts]:
    """The index is solved together with the process, so that a change in the mix of homes is not taken for a trend."""
    some = at_most(PROCESS_HOMES, len(homes), random)
    sample, log_prices, weights = homes[some], log_prices[some], weights[some]
    baseline = Baseline.rough(sample, log_prices, weights)
    # The kernel is to learn from what the hedonic layer leaves, so that is first fitted under a kernel that is a guess.
    few = at_most(GUESSED_HOMES, len(sample), random)
    targets = baseline.targets(sample, log_prices)[few]
    guess = Covariances(starting_kernel(sample[few], targets), sample[few]).robust(weights[few], targets)
    baseline.refit(sample[few], log_prices[few], guess)
    kernel = market_kernel(sample, baseline.targets(sample, log_prices), weights, random, effort)
    covariances = Covariances(kernel, sample)
    solver = covariances.robust(weights, baseline.targets(sample, log_prices))
    baseline.refit(sample, log_prices, solver)
    moves = log_prices - baseline.hedonic.at(sample)
    baseline.index = MarketIndex.fit(sample.day, moves, solver.weights, solver.precision_times)
    baseline.index.fit_zones(
        sample.day, sample.zone, solver.errors(baseline.targets(sample, log_prices)), solver.weights
    )
    process, held_out = solver.solve(baseline.targets(sample, log_prices))
    if len(some) == len(homes):
        return baseline, kernel, process, held_out
    parts = process.parts(homes)
    for name, part in parts.items():
        part[some] = held_out[name]
    return baseline, kernel, process, parts


def _traits(homes: Features, parts: Parts, index: MarketIndex) -> np.ndarray:
    """What comparables are matched on besides numbers and place: the date, and the worth of wording and photos."""
    years = np.nan_to_num((np.minimum(homes.day, index.last_day + 90) - index.last_day) / YEAR)
    worth = [part / USUAL_PART for name, part in parts.items() if name not in ("fields", "place")]
    return np.column_stack([years * min(2, 4 * YEAR / np.fmax(index.last_day - index.first_day, 1)), *worth])


def _summaries(process: GaussianProcess, parts: Parts, found: Neighbours, is_exact: bool) -> dict[str, np.ndarray]:
    correction = (found.weights * found.errors).sum(1) * (not is_exact)
    estimate = process.mean + sum(parts.values()) + correction
    of_process = {OF_PROCESS + name: parts[name] for name in ("place", *process.directions)}
    return of_process | {CORRECTION: correction, DOUBT: found.doubt, ESTIMATE: estimate}


def at_most(limit: int, count: int, random: np.random.Generator) -> np.ndarray:
    return np.arange(count) if count <= limit else np.sort(random.choice(count, limit, replace=False))
