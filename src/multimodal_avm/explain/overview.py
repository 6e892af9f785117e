"""The model as a whole: what moves its values, in what shape, and how firmly. It needs nothing but the model."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm.config import Config, ModelConfig
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.explain.contributions import Explainer, explainer_of
from multimodal_avm.explain.effects import by_group, by_input
from multimodal_avm.explain.explanation import ModelRecord, record_of
from multimodal_avm.explain.groups import group_of
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import ENERGY, PROSE_AREA
from multimodal_avm.model.ensemble import NEW, in_threads
from multimodal_avm.model.fold_model import USUAL_PART, FoldModel
from multimodal_avm.model.members import FitOptions
from multimodal_avm.model.pipeline import ValuationPipeline

HOMES = 800


CURVES, POINTS, ICE_HOMES = 6, 11, 80
TAIL = 0.02
LEAST_HOMES = 10


PLAYERS, PAIRS_OF_HOMES = 5, 150
_ARRAYS = {"size": ("log_area",), "location": ("place", "vagueness", "zone"), "market_date": ("day",)}


SEEDS, REFIT_HOMES = 3, 4000
RANKED_INPUTS = 15  # the rest weigh next to nothing, and always will
PARTS, LEAST_IN_A_PART = 3, 3


@dataclass
class ExplainedSample:
    pipeline: ValuationPipeline
    threads: int
    rows: np.ndarray  # in the market, in random order
    homes: Features
    folds: np.ndarray

    @classmethod
    def of(cls, pipeline: ValuationPipeline, config: Config) -> "ExplainedSample":
        ensemble = pipeline.ensemble
        rows = np.random.default_rng(config.seed).permutation(ensemble.homes)[:HOMES]
        homes, folds = ensemble.market[rows], ensemble.folds[rows]
        worth = ensemble.fold_models[NEW].worth(rows)
        homes.vectors = {name: _stand_ins(ensemble.fold_models, folds, name, worth[name]) for name in worth}
        return cls(pipeline, thread_count(config), rows, homes, folds)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """On the log value, by input, the weightiest first."""
        logs = explainer_of(self.pipeline).effects(self.homes, self.pipeline.ensemble.only(self.folds), self.threads)
        logs["date"] += self.pipeline.deflator.at(self.homes.day)
        logs = by_input(logs)
        weights = logs.abs().mean().sort_values(ascending=False, kind="stable")
        return logs[weights.index[weights > 0]]

    @cached_property
    def cells(self) -> pd.DataFrame:
        return self.pipeline.featurizer.inverse_transform(self.homes)[self.pipeline.featurizer.numeric]

    def log_values(self, rows: np.ndarray, altered: Features) -> np.ndarray:
        """Of these rows of the sample once they are altered. The energy proxy follows what it is made of."""
        ensemble, proxy = self.pipeline.ensemble, explainer_of(self.pipeline).proxy
        homes = proxy.following(self.homes[rows], altered) if proxy else altered
        return self.pipeline.deflator.at(homes.day) + ensemble.predict(
            homes, ensemble.only(self.folds[rows]), self.threads
        )


def _stand_ins(fold_models: list[FoldModel], folds: np.ndarray, name: str, worth: np.ndarray) -> sparse.csr_array:
    """Vectors of one modality, in which each row's fit finds that worth."""
    directions = np.stack([fit.process.directions[name] for fit in fold_models])
    columns = np.abs(directions).argmax(1)[folds]
    steepest = directions[folds, columns]
    cells = np.divide(worth, steepest, out=np.zeros(len(worth)), where=steepest != 0)
    return sparse.csr_array((cells, (np.arange(len(worth)), columns)), (len(worth), directions.shape[1]))


@dataclass
class Curve:
    """Its heights are log values, less that at the middle point."""

    column: str
    points: np.ndarray
    ice: np.ndarray  # homes by points
    ale: np.ndarray
    partner: str | None  # the number that the column's effect varies with most

    @property
    def pdp(self) -> np.ndarray:
        return self.ice.mean(axis=0)


def curves_of(sample: ExplainedSample) -> list[Curve]:
    cells = sample.cells.drop(columns=[ENERGY, PROSE_AREA], errors="ignore")
    cells = cells.loc[:, cells.count() >= LEAST_HOMES]
    points = {name: _points(cells[name]) for name in sample.effects if name in cells}
    drawn = [name for name in points if len(points[name]) > 2][:CURVES]
    return [_curve(sample, name, points[name], cells[list(points)[: 2 * CURVES]]) for name in drawn]


def _points(cells: pd.Series) -> np.ndarray:
    return np.unique(np.quantile(cells.dropna(), np.linspace(TAIL, 1 - TAIL, POINTS), method="nearest"))


def _curve(sample: ExplainedSample, name: str, points: np.ndarray, numbers: pd.DataFrame) -> Curve:
    def log_values(rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return sample.log_values(rows, sample.pipeline.featurizer.with_column(sample.homes[rows], name, cells))

    rows, middle = np.flatnonzero(sample.cells[name].between(points[0], points[-1])), len(points) // 2
    some = rows[:ICE_HOMES]
    ice = log_values(some.repeat(len(points)), np.tile(points, len(some))).reshape(len(some), -1)
    # ALE moves each home only across its own step, so it never asks about a studio with five bedrooms.
    steps = np.searchsorted(points, sample.cells[name].to_numpy()[rows]).clip(min=1) - 1
    rises = log_values(rows, points[steps + 1]) - log_values(rows, points[steps])
    ale = np.append(0, (np.bincount(steps, rises) / np.bincount(steps)).cumsum())
    partner = _partner(sample.effects[name].iloc[rows], steps, numbers.iloc[rows].drop(columns=name, errors="ignore"))
    return Curve(name, points, ice - ice[:, [middle]], ale - ale[middle], partner)


def _partner(effects: pd.Series, steps: np.ndarray, others: pd.DataFrame) -> str | None:
    """The one that goes most with what is left of the effect among homes of one step."""
    left = effects - effects.groupby(steps).transform("mean")
    ranks = others.rank(pct=True)
    ranks = (ranks - ranks.groupby(steps).transform("mean")).fillna(0)
    scores = (ranks.mul(left, axis=0).groupby(steps).sum().abs().sum() / np.sqrt((ranks**2).sum())).dropna()
    return str(scores.idxmax()) if len(scores) else None


def interactions_of(sample: ExplainedSample) -> pd.DataFrame:
    """Mean sizes, in logs: on the diagonal each main group's own effect, and elsewhere each pair's joint one."""
    groups = by_group(sample.effects).abs().mean().drop("comparables", errors="ignore").nlargest(PLAYERS).index.tolist()
    # The two homes of a pair share a fold, so that neither's price is known to the fit.
    rows = np.argsort(sample.folds[:PAIRS_OF_HOMES], kind="stable")
    partners = np.concatenate([np.roll(rows[sample.folds[rows] == fold], 1) for fold in np.unique(sample.folds[rows])])
    homes, others, featurizer = sample.homes[rows], sample.homes[partners], sample.pipeline.featurizer
    taken = [[group for bit, group in enumerate(groups) if mask >> bit & 1] for mask in range(2 ** len(groups))]
    worth = np.array([sample.log_values(rows, _mixed(homes, others, some, featurizer)) for some in taken])
    return pd.DataFrame(np.abs(shapley_interactions(worth)).mean(axis=2), groups, groups)


def shapley_interactions(worth: np.ndarray) -> np.ndarray:
    """From each coalition's worth, by its bits. The diagonal and one triangle add up to the worth of all."""
    masks, count = np.arange(len(worth)), len(worth).bit_length() - 1
    found = np.zeros((count, count, *worth.shape[1:]))

    def mean_over(without: np.ndarray, players: int, gains: np.ndarray) -> np.ndarray:
        return np.array([1 / (players + 1) / comb(players, int(mask).bit_count()) for mask in without]) @ gains

    for one, other in combinations(range(count), 2):
        a, b = 1 << one, 1 << other
        rest = masks[masks & (a | b) == 0]
        gains = worth[rest | a | b] - worth[rest | a] - worth[rest | b] + worth[rest]
        found[one, other] = found[other, one] = mean_over(rest, count - 2, gains)
    for one in range(count):
        rest = masks[masks >> one & 1 == 0]
        found[one, one] = mean_over(rest, count - 1, worth[rest | 1 << one] - worth[rest]) - found[one].sum(axis=0) / 2
    return found


def _mixed(homes: Features, others: Features, groups: list[str], featurizer: Featurizer) -> Features:
    """The homes, with these groups as the others have them."""

    def columns(array: str, names: list[str]) -> np.ndarray:
        is_taken = np.array([group_of(name) in groups for name in names], bool)
        return np.where(is_taken, getattr(others, array), getattr(homes, array))

    return replace(
        homes,
        numbers=columns("numbers", featurizer.number_columns),
        gaps=columns("gaps", featurizer.numeric),
        categories=columns("categories", featurizer.categorical),
        vectors={name: (others if group_of(name) in groups else homes).vectors[name] for name in homes.vectors},
        **{array: getattr(others, array) for group in groups for array in _ARRAYS.get(group, ())},
    )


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


def stability_of(sample: ExplainedSample) -> dict[str, Stability]:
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
    runs |= {kind: [run for _, run in effects.groupby(of) if len(run) >= LEAST_IN_A_PART] for kind, of in parts.items()}
    return {kind: Stability.of(some, effects.columns) for kind, some in runs.items() if len(some) > 1}


def _refits(sample: ExplainedSample) -> list[pd.DataFrame]:
    """The effects on one fold's homes, by fits to the same other homes that differ only in their seed."""
    pipeline, ensemble, fold = sample.pipeline, sample.pipeline.ensemble, sample.folds[0]
    seen = np.sort(np.random.default_rng(0).permutation(ensemble.fold_models[fold].comparables.homes)[:REFIT_HOMES])
    rows = np.concatenate([seen, sample.rows[sample.folds == fold]])
    market = ensemble.market[rows]
    worth = ensemble.fold_models[NEW].worth(rows)
    market.vectors = {name: (part[:, None] / USUAL_PART).astype(np.float32) for name, part in worth.items()}
    log_prices = np.log(pipeline.homes["price"].to_numpy()[seen]) - pipeline.deflator.at(market.day[: len(seen)])

    own = {name: one.regressor for name, one in ensemble.fold_models[NEW].members.items() if hasattr(one, "regressor")}
    config = ModelConfig(members=own)

    def refit(seed: int) -> pd.DataFrame:
        fit = FoldModel.fit(market, np.arange(len(seen)), log_prices, np.ones(len(seen)), FitOptions(config, seed))
        refitted = replace(ensemble, market=market, fold_models=[fit])
        explainer, unseen = Explainer(pipeline.featurizer, refitted), market[len(seen) :]
        return by_input(explainer.effects(unseen, np.ones((len(unseen), 1)), 1))[sample.effects.columns]

    return in_threads(refit, range(pipeline.record.seed, pipeline.record.seed + SEEDS), sample.threads)


@dataclass
class Overview:
    model: ModelRecord
    sample: ExplainedSample
    curves: list[Curve]
    interactions: pd.DataFrame
    stability: dict[str, Stability]


def overview(pipeline: ValuationPipeline, config: Config) -> Overview:
    sample = ExplainedSample.of(pipeline, config)
    return Overview(
        record_of(pipeline, config.score), sample, curves_of(sample), interactions_of(sample), stability_of(sample)
    )
