"""What an appraiser's word changes beyond the facts: the wording that the model sees, its fold, and its comparables.

A comparable pulls on a value by its kriging weight times the gap, in logs, between its adjusted price and that value.
Striking one takes the pull back, and adding one gives it the weight that it would have had among the others.
"""

from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.encoders import Encoders
from multimodal_avm.evidence import carried
from multimodal_avm.facts.corrections import wording_of
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.featurizer import Features, Featurizer, days_of
from multimodal_avm.features.inputs import AS_WORDED, Inputs
from multimodal_avm.link.linker import property_ids
from multimodal_avm.model.comparables import COUNT
from multimodal_avm.model.fold_model import Estimate, FoldModel
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.text import read_wording

if TYPE_CHECKING:
    from multimodal_avm.model.valuation import Subjects


MOST_ADDED = 10


@dataclass
class ComparableOverrides:
    shifts: np.ndarray  # of each subject's log value
    struck: dict[int, np.ndarray] = field(default_factory=dict)  # by subject: rows of `ValuationPipeline.homes`
    added: dict[int, pd.DataFrame] = field(default_factory=dict)  # by subject: like the table of comparables

    @classmethod
    def of(cls, subjects: "Subjects", trained: ValuationPipeline, encoders: Encoders) -> "ComparableOverrides":
        done = cls(np.zeros(len(subjects.folds)))
        for row, word in carried(subjects.reading.listings).items():
            if word.keys() & {schema.STRUCK, schema.ADDED}:
                done._enter(row, word, subjects, trained, encoders)
        return done

    def _enter(
        self, row: int, word: dict, subjects: "Subjects", trained: ValuationPipeline, encoders: Encoders
    ) -> None:
        fit, market = trained.valuer.fits[subjects.folds[row]], trained.valuer.market
        subject = subjects.features[row : row + 1]
        estimate = fit.estimate(market, subject)
        found, self.struck[row] = estimate.found, _struck_homes(word.get(schema.STRUCK, []), trained)
        is_struck = np.isin(found.homes[0], self.struck[row])
        by_process = estimate.members[0, 0] - fit.summary(estimate, "correction")[0]
        gaps = by_process + found.errors[0] - estimate.members[0] @ trained.valuer.blend
        self.shifts[row] = -(found.weights[0].clip(min=0) * gaps)[is_struck].sum()
        if not (sales := word.get(schema.ADDED, [])[:MOST_ADDED]):
            return
        table = _listed(sales)
        homes = subjects.of(table, trained, encoders).features
        homes.day = np.where(table["date"].isna(), subject.day, days_of(table["date"]))
        surprises = np.log(table["price"].to_numpy()) - _log_values(homes, fit.estimate(market, homes), trained)
        weights, likeness = _weights(fit, market, found.homes[0][~is_struck], homes, subject)
        self.shifts[row] += weights @ surprises
        is_placed = ~np.isnan(homes.vagueness + subject.vagueness)
        self.added[row] = table.reindex(columns=trained.homes.columns).assign(
            km=np.where(is_placed, np.linalg.norm(homes.place - subject.place, axis=1).round(3), np.nan),
            likeness=likeness.round(3),
            adjusted_price=np.exp(_log_values(subject, estimate, trained) + surprises),
        )


def in_usual_words(inputs: Inputs, reading: Reading, describer: Featurizer) -> Inputs:
    """A corrected fact is given the commonest wording that training saw for it, as if the ad itself had said so."""
    table, wordings = inputs.table.copy(), {level.column: level.names for level in describer.levels}
    for row, word in carried(reading.listings).items():
        for fact, value in word.items():
            if (column := fact + AS_WORDED) not in wordings or column not in table or value is None:
                continue
            own = reading.listings[fact].iat[row] if fact in reading.listings else None
            if table[column].iat[row] == wording_of(value) != own:
                usual = (name for name in wordings[column] if read_wording(fact, name).get(fact) == value)
                table.loc[row, column] = next(usual, wording_of(value))
    return replace(inputs, table=table)


def with_joined(numbers: np.ndarray, listings: pd.DataFrame, trained: ValuationPipeline) -> np.ndarray:
    """An ad that was joined to a training ad is that home, and must not be shown its price."""
    numbers = numbers.copy()
    for row, word in carried(listings).items():
        named = [said["trained"] for said in word.get(schema.SAME, ()) if said["trained"]]
        if named and numbers[row] < 0:
            homes = np.flatnonzero(property_ids(trained.matcher.home_ids).isin(named))
            numbers[row] = homes[0] if len(homes) else -1
    return numbers


def with_appraised(homes: pd.DataFrame, ads: pd.DataFrame, reading: Reading, positions: np.ndarray) -> pd.DataFrame:
    """The inputs of training's merged homes, in which a correction of any one ad outranks all its reposts.

    `positions` gives each ad's row in `homes`, or -1.
    """
    homes = homes.copy()
    for row, word in carried(reading.listings).items():
        columns = homes.columns.intersection([*word, *(name + AS_WORDED for name in word)])
        for column in columns if positions[row] >= 0 else ():
            homes.loc[positions[row], column] = ads[column].iat[row]
    return homes


def _struck_homes(struck: list[dict[str, str]], trained: ValuationPipeline) -> np.ndarray:
    """By its property id or else, in a model that was trained since, by the id of any of its ads."""
    homes: list[int] = []
    for named in struck:
        rows = np.flatnonzero(trained.homes["property_id"] == named["property_id"])
        if not len(rows):
            rows = trained.positions[trained.ads["home"][trained.ads["listing_id"] == named["listing_id"]]]
        homes += rows.tolist()
    return np.array(homes, int)


def _listed(sales: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame([{"date": None} | sale for sale in sales])
    table = table.astype({name: float if pd.api.types.is_numeric_dtype(table[name]) else "str" for name in table})
    dates = pd.to_datetime(table["date"]).astype("datetime64[us]")
    return table.assign(date=dates, **{schema.REJECTED: "", schema.DOUBTS: ""})


def _log_values(homes: Features, estimate: Estimate, trained: ValuationPipeline) -> np.ndarray:
    dating = trained.deflator.at(homes.day) + trained.adjustment.at(homes.day, homes.zone)
    return estimate.members @ trained.valuer.blend + dating


def _weights(
    fit: FoldModel, market: Features, near: np.ndarray, added: Features, subject: Features
) -> tuple[np.ndarray, np.ndarray]:
    """The added homes' kriging weights beside the `near` ones, and their likeness to the subject."""
    kept = market[near[: COUNT - len(added)]]
    names = [one.name for one in fields(Features) if one.name != "vectors"]
    among = Features(
        **{name: np.concatenate([getattr(kept, name), getattr(added, name)]) for name in names}, vectors={}
    )
    count, traits = len(among), np.zeros((len(among), fit.comparables.traits.shape[1]))
    local = replace(
        fit.comparables, homes=np.arange(count), traits=traits, errors=np.zeros(count), weights=np.ones(count)
    )
    found = local.find(among, subject, traits[:1])
    order = np.argsort(found.homes[0])[len(kept) :]
    return found.weights[0, order].clip(min=0), found.likeness[0, order].clip(0, 1)
