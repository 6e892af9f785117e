"""What it costs to lack a modality, or what training nearly always knew. Validation can't show it, so it is tried."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.features.featurizer import MIN_ADS, Featurizer
from multimodal_avm.features.inputs import AS_WORDED, VAGUENESS, Inputs
from multimodal_avm.model.ensemble import Ensemble

SAMPLE, MAX_COLUMNS = 120, 24
RARE = 0.03
COORDINATES, PLACE = "coordinates", "location"


@dataclass
class MissingnessVariance:
    costs: dict[str, float]  # the variance of the log estimate that each column or channel accounts for

    @classmethod
    def fit(cls, inputs: Inputs, featurizer: Featurizer, ensemble: Ensemble, threads: int) -> "MissingnessVariance":
        lacking = lacking_in(inputs, _channels(featurizer, ensemble))
        usually_known = [name for name, rows in lacking.items() if rows.sum() < max(MIN_ADS, RARE * len(rows))]
        usually_known = list(dict.fromkeys([*featurizer.modalities, *usually_known]))
        rows = np.flatnonzero(ensemble.folds == 0)[:SAMPLE]
        sample, shares = inputs.take(rows), ensemble.only(ensemble.folds[rows])
        whole = ensemble.predict(featurizer.transform(sample), shares, threads)
        costs = {}
        for name in usually_known:
            blind = ensemble.predict(featurizer.transform(_blinded(sample, name)), shares, threads)
            costs[name] = float(np.mean((blind - whole) ** 2))
        return cls(costs)

    def of(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """For each ad, the variance that each thing it lacks adds."""
        costs = {name: rows * self.costs[name] for name, rows in lacking_in(inputs, list(self.costs)).items()}
        if COORDINATES in costs and VAGUENESS in inputs.table:  # geocoded: as bad as no coordinates from a km out
            costs[COORDINATES] = self.costs[COORDINATES] * np.fmin(inputs.table[VAGUENESS].to_numpy(float), 1)
        if PLACE in costs and COORDINATES in costs:
            costs[COORDINATES] *= costs[PLACE] == 0
        return costs


def _channels(featurizer: Featurizer, ensemble: Ensemble) -> list[str]:
    """The modalities, the place, the ordered numbers, and the columns that the trees use most."""
    columns = dict.fromkeys([*featurizer.ordered_numbers, *ensemble.importances().index, *featurizer.categorical])
    plain = [name for name in columns if not name.startswith(("photo_", "space_")) and not name.endswith(AS_WORDED)]
    plain = [name for name in plain if not (featurizer.locator and name in schema.PLACE)]
    return [*featurizer.modalities, *([COORDINATES, PLACE] if featurizer.locator else []), *plain[:MAX_COLUMNS]]


def _columns_of(name: str) -> list[str]:
    return {COORDINATES: ["lat", "lon"], PLACE: list(schema.PLACE)}.get(name, [name, name + AS_WORDED])


def lacking_in(inputs: Inputs, names: list[str]) -> dict[str, np.ndarray]:
    table, present = inputs.table, set(inputs.table.columns.tolist())

    def lacks(name: str) -> np.ndarray:
        if name == "text":
            return np.array([not text.strip() for text in inputs.texts], bool)
        if name in inputs.embeddings:
            return np.isnan(inputs.embeddings[name][:, :1]).all(axis=1)
        lacking = np.ones(len(table), bool)
        for column in filter(present.__contains__, _columns_of(name)):
            if lacking.any():
                lacking &= pd.isna(table[column].values)
        return lacking

    return {name: lacks(name) for name in names}


def _blinded(inputs: Inputs, name: str) -> Inputs:
    if name in inputs.embeddings:
        return inputs.without([name])
    measured = [column for column in inputs.table if name in (COORDINATES, PLACE) and column.startswith("space_")]
    return replace(inputs, table=inputs.table.drop(columns=_columns_of(name) + measured, errors="ignore"))
