"""What an appraiser's word changes beyond the facts: the wording that the model sees, and its comparables.

A comparable pulls on a value by its kriging weight times the gap, in logs, between its adjusted price and that value.
Striking one takes the pull back, and adding one gives it the weight that it would have had among the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.evidence import carried
from multimodal_avm.facts.corrections import wording_of
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.featurizer import Features, Featurizer, days_of
from multimodal_avm.features.inputs import AS_WORDED, Inputs
from multimodal_avm.model.comparables import COUNT
from multimodal_avm.model.fold_model import Estimate, FoldModel
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.text import read_wording

MOST_ADDED = 10


@dataclass
class ComparableOverrides:
    shifts: np.ndarray  # of each subject's log value
    struck: dict[int, np.ndarray] = field(default_factory=dict)  # by subject: rows of `ValuationPipeline.homes`
    added: dict[int, pd.DataFrame] = field(default_factory=dict)  # by subject: like the table of comparables

    @classmethod
    def of(
        cls,
        listings: pd.DataFrame,
        homes: Features,
        folds: np.ndarray,
        pipeline: ValuationPipeline,
        describe: Callable[[pd.DataFrame], Features],
    ) -> "ComparableOverrides":
        """`describe` reads the sales that were added."""
        done, market = cls(np.zeros(len(homes))), pipeline.ensemble.market
        for row, word in carried(listings).items():
            if not word.keys() & {schema.STRUCK, schema.ADDED}:
                continue
            model, subject = pipeline.ensemble.fold_models[folds[row]], homes[row : row + 1]
            estimate, done.struck[row] = model.predict(market, subject), _struck_homes(word, pipeline)
            found, is_struck = estimate.neighbours, np.isin(estimate.neighbours.homes[0], done.struck[row])
            gaps = estimate.by_process + found.errors[0] - pipeline.ensemble.blend(estimate)
            done.shifts[row] = -(found.weights[0].clip(min=0) * gaps)[is_struck].sum()
            if not (sales := word.get(schema.ADDED, [])[:MOST_ADDED]):
                continue
            table = _listed(sales)
            added = describe(table)
            added.day = np.where(table["date"].isna(), subject.day, days_of(table))
            surprises = np.log(table["price"].to_numpy()) - _log_values(added, model.predict(market, added), pipeline)
            weights, likeness = _weights(model, market, found.homes[0][~is_struck], added, subject)
            done.shifts[row] += weights @ surprises
            is_placed = ~np.isnan(added.vagueness + subject.vagueness)
            done.added[row] = table.reindex(columns=pipeline.homes.columns).assign(
                km=np.where(is_placed, np.linalg.norm(added.place - subject.place, axis=1).round(3), np.nan),
                likeness=likeness.round(3),
                adjusted_price=np.exp(_log_values(subject, estimate, pipeline) + surprises),
            )
        return done


def in_usual_words(inputs: Inputs, reading: Reading, featurizer: Featurizer) -> Inputs:
    """A corrected fact is given the commonest wording that training saw for it, as if the ad itself had said so."""
    table, wordings = inputs.table.copy(), {level.column: level.names for level in featurizer.levels}
    for row, word in carried(reading.listings).items():
        for fact, value in word.items():
            if (column := fact + AS_WORDED) not in wordings or column not in table or value is None:
                continue
            own = reading.listings[fact].iat[row] if fact in reading.listings else None
            if table[column].iat[row] == wording_of(value) != own:
                usual = (name for name in wordings[column] if read_wording(fact, name).get(fact) == value)
                table.loc[row, column] = next(usual, wording_of(value))
    return replace(inputs, table=table)


def _struck_homes(word: dict[str, Any], pipeline: ValuationPipeline) -> np.ndarray:
    """By its property id or else, in a model that was trained since, by the id of any of its ads."""
    homes: list[int] = []
    for named in word.get(schema.STRUCK, ()):
        rows = np.flatnonzero(pipeline.homes["property_id"] == named["property_id"])
        if not len(rows):
            rows = pipeline.positions[pipeline.ads["home"][pipeline.ads["listing_id"] == named["listing_id"]]]
        homes += rows.tolist()
    return np.array(homes, int)


def _listed(sales: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame([{"date": None} | sale for sale in sales])
    table = table.astype({name: float if pd.api.types.is_numeric_dtype(table[name]) else "str" for name in table})
    dates = pd.to_datetime(table["date"]).astype("datetime64[us]")
    return table.assign(date=dates, **{schema.REJECTED: "", schema.DOUBTS: ""})


def _log_values(homes: Features, estimate: Estimate, pipeline: ValuationPipeline) -> np.ndarray:
    return pipeline.ensemble.blend(estimate) + pipeline.dating(homes)


def _weights(
    fit: FoldModel, market: Features, near: np.ndarray, added: Features, subject: Features
) -> tuple[np.ndarray, np.ndarray]:
    """The added homes' kriging weights beside the `near` ones, and their likeness to the subject."""
    kept = market[near[: COUNT - len(added)]]
    joined = {name: np.concatenate([array, added.arrays[name]]) for name, array in kept.arrays.items()}
    among = Features(**joined, vectors={}, names=market.names, order=market.order)
    count, traits = len(among), np.zeros((len(among), fit.comparables.traits.shape[1]))
    local = replace(
        fit.comparables, homes=np.arange(count), traits=traits, errors=np.zeros(count), weights=np.ones(count)
    )
    found = local.find(among, subject, traits[:1])
    order = np.argsort(found.homes[0])[len(kept) :]
    return found.weights[0, order].clip(min=0), found.likeness[0, order].clip(0, 1)
