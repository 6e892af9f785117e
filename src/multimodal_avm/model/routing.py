"""Which fits value an ad. One that may be a training home is valued, by that chance, by the fit that left it out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.evidence import carried
from multimodal_avm.features.featurizer import days_of
from multimodal_avm.link.linker import property_ids
from multimodal_avm.link.records import Records
from multimodal_avm.link.resemblance import Chances
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.pipeline import ValuationPipeline

# Up to the first chance an ad is new, and from the second it is kept wholly from those homes' prices.
DOUBTFUL = (0.25, 0.75)


@dataclass
class Routes:
    shares: np.ndarray  # ads by fits; each row adds up to 1
    homes: np.ndarray  # the matcher's number for the training home that an ad most likely is, or -1

    @classmethod
    def sure(cls, homes: np.ndarray, pipeline: ValuationPipeline) -> Self:
        return cls(pipeline.ensemble.only(pipeline.folds_of(homes)), homes)

    @classmethod
    def of(cls, sure: np.ndarray, doubtful: Chances, pipeline: ValuationPipeline) -> Self:
        """`sure` has each ad's training home, or -1 where it has only `doubtful` ones."""
        routes, count = cls.sure(sure.copy(), pipeline), len(sure)
        rows, homes, chances = (part[(sure[doubtful.rows] < 0) & (doubtful.chances > 0)] for part in doubtful)
        # Squares let the likeliest home count for most, and the many unlikely ones for next to nothing.
        says = chances**2 * (chances > DOUBTFUL[0]) * (1 - DOUBTFUL[0] / chances)
        totals, likeliest = np.bincount(rows, says, count), np.zeros(count)
        np.maximum.at(likeliest, rows, chances)
        kept_out = np.interp(likeliest, DOUBTFUL, (0, 1))
        routes.shares[:, NEW] *= 1 - kept_out
        np.add.at(routes.shares, (rows, pipeline.folds_of(homes)), (kept_out / totals.clip(1e-300))[rows] * says)
        is_likeliest = (chances == likeliest[rows]) & (kept_out[rows] > 0)
        routes.homes[rows[is_likeliest]] = homes[is_likeliest]
        return routes

    def __getitem__(self, rows: np.ndarray) -> "Routes":
        return Routes(self.shares[rows], self.homes[rows])


def recognised(listings: pd.DataFrame, records: Records, pipeline: ValuationPipeline) -> tuple[np.ndarray, Routes]:
    """The matcher's number for the training home that each ad is, or -1, and the fits that value it."""
    matcher = pipeline.matcher
    is_new = matcher.are_distinct & (days_of(listings) > pipeline.ensemble.fold_models[NEW].baseline.index.last_day)
    alike = np.where(is_new, -1, matcher.predict(records)[0])
    if matcher.blind_to is None:
        numbers = _with_joined(alike, listings, pipeline)
        return numbers, Routes.sure(numbers, pipeline)
    sure, doubtful = _with_joined(matcher.by_id(records), listings, pipeline), matcher.resemblances(records)
    doubtful = doubtful._replace(chances=doubtful.chances * ~is_new[doubtful.rows])
    return np.where(sure >= 0, sure, alike), Routes.of(sure, doubtful, pipeline)


def _with_joined(numbers: np.ndarray, listings: pd.DataFrame, pipeline: ValuationPipeline) -> np.ndarray:
    """An ad that was joined to a training ad is that home, and must not be shown its price."""
    numbers = numbers.copy()
    for row, word in carried(listings).items():
        named = [said["trained"] for said in word.get(schema.SAME, ()) if said["trained"]]
        if named and numbers[row] < 0:
            homes = np.flatnonzero(property_ids(pipeline.matcher.home_ids).isin(named))
            numbers[row] = homes[0] if len(homes) else -1
    return numbers
