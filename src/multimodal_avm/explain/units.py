"""From the arrays that the model reads back to square metres and years, and forth again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import AREA, Describer


def unscaled(describer: Describer, homes: Features) -> np.ndarray:
    """A column for each of `describer.numeric`, with gaps as they were filled and the far tails pulled in."""
    scaler = describer.scaler
    values = homes.numbers[:, : len(describer.numeric)] * scaler.spreads + scaler.means
    logged = ~np.isnan(scaler.shifts)
    values[:, logged] = np.exp(values[:, logged]) - scaler.shifts[logged]
    return values


def stated(describer: Describer, homes: Features) -> pd.DataFrame:
    """The numbers as the ads gave them, but for the far tails."""
    values = np.where(homes.gaps, np.nan, unscaled(describer, homes))
    return pd.DataFrame(values.round(3) + 0.0, columns=describer.numeric)


def with_column(describer: Describer, homes: Features, name: str, cells: np.ndarray | float) -> Features:
    """The homes as if they stated these values. What was guessed from that column is guessed again."""
    values = np.where(homes.gaps, np.nan, unscaled(describer, homes))
    values[:, describer.numeric.index(name)] = cells
    scaled, gaps = describer.scaler.apply(values)
    numbers = np.hstack([scaled, homes.numbers[:, scaled.shape[1] :]]).astype(homes.numbers.dtype)
    log_area = np.log(np.broadcast_to(cells, len(homes))) if name == AREA else homes.log_area
    return replace(homes, numbers=numbers, gaps=gaps, log_area=log_area)
