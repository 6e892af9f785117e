"""Homes' features as a table that people can read. A model keeps its training homes in no other form."""

import numpy as np
import pandas as pd

from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.model.pipeline import ValuationPipeline

_FARTHEST = 6  # deviations: where `NumberScaler` stops
_DIGITS = 4  # of a column's range, which single precision keeps


def portrait(homes: Features, describer: Featurizer) -> pd.DataFrame:
    """Each column that the model uses, as it saw it: extremes pulled in, labels folded, and unknown labels empty."""
    scaler, columns = describer.scaler, {}
    for position, name in enumerate(describer.numeric):
        scaled, low, high = homes.numbers[:, position].astype(float), scaler.low[position], scaler.high[position]
        values = scaled * scaler.spreads[position] + scaler.means[position]
        if not np.isnan(shift := scaler.shifts[position]):
            values = np.exp(values) - shift
        values = np.select([scaled >= _FARTHEST, scaled <= -_FARTHEST], [high, low], values)
        decimals = max(0, _DIGITS - int(np.ceil(np.log10(high - low))))
        columns[name] = np.where(homes.gaps[:, position], np.nan, values.round(decimals) + 0.0)
    for codes, levels in zip(homes.categories.T, describer.levels, strict=True):
        columns[levels.column] = pd.array(levels.names, "str").take(codes, allow_fill=True)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(homes)))


def training_homes(trained: ValuationPipeline) -> pd.DataFrame:
    """Their portrait with `price`, `date`, `lat` and `lon`, by their row in `trained.homes`. Erased ones are gone."""
    table = portrait(trained.valuer.market, trained.describer)
    table = table.join(trained.homes[["price", "date", "lat", "lon"]])
    return table[table["price"].notna()]
