"""What the energy proxy is made of. It sums up age, size and fittings, so its effect belongs to those."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from multimodal_avm.facts.energy_features import CATEGORIES, NUMBERS
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import ENERGY

READS = {*sum(NUMBERS.values(), ()), *CATEGORIES["fittings"], *CATEGORIES["kind"]}
KNOTS, RIDGE = 20, 0.3
SUREST = 1e-4  # the proxy's chances are rounded to this


@dataclass
class ProxySources:
    """The proxy's log odds as a sum of broken lines, one for each column that it reads, fitted on the market."""

    featurizer: Featurizer
    columns: list[int]  # of `Features.numbers`
    knots: list[np.ndarray]
    heights: list[np.ndarray]  # of each line at its knots, less its mean
    mean: float
    usual_sizes: np.ndarray | float = 0  # of the parts

    @classmethod
    def fit(cls, featurizer: Featurizer, homes: Features) -> "ProxySources | None":
        if ENERGY not in featurizer.numeric:
            return None
        columns = np.flatnonzero(np.isin(featurizer.number_columns, list(READS)) & homes.visible[0]).tolist()
        cells, odds = homes.numbers[:, columns].T.astype(float), _log_odds(featurizer, homes)
        knots = [np.unique(np.quantile(column, np.linspace(0, 1, KNOTS), method="nearest")) for column in cells]
        ramps = [
            ((column[:, None] - at[:-1]) / np.diff(at)).clip(0, 1) for column, at in zip(cells, knots, strict=True)
        ]
        basis = np.hstack([np.zeros((len(homes), 0)), *ramps])
        basis -= basis.mean(axis=0)
        rises = np.linalg.solve(basis.T @ basis + RIDGE * np.eye(basis.shape[1]), basis.T @ odds)
        parts = np.split(rises, np.cumsum([ramp.shape[1] for ramp in ramps]))
        heights = [np.append(0, rise.cumsum()) - (ramp @ rise).mean() for ramp, rise in zip(ramps, parts, strict=False)]
        sources = cls(featurizer, columns, knots, heights, float(odds.mean()))
        return replace(sources, usual_sizes=np.abs(sources.parts(homes)).mean(axis=0))

    @property
    def names(self) -> list[str]:
        return [*(self.featurizer.number_columns[column] for column in self.columns), ENERGY]

    def parts(self, homes: Features) -> np.ndarray:
        """Of the log odds, for each of `names`. The last is what the prose, the photos and the place add."""
        lines = self._lines(homes)
        return np.column_stack([lines, _log_odds(self.featurizer, homes) - self.mean - lines.sum(1)])

    def following(self, before: Features, after: Features) -> Features:
        """`after`, with the proxy moved as its other columns moved."""
        odds = _log_odds(self.featurizer, before) + (self._lines(after) - self._lines(before)).sum(1)
        column, numbers = self.featurizer.numeric.index(ENERGY), after.numbers.copy()
        numbers[:, column] = self.featurizer.with_column(after, ENERGY, expit(odds)).numbers[:, column]
        return replace(after, numbers=numbers)

    def _lines(self, homes: Features) -> np.ndarray:
        lines = np.zeros((len(homes), len(self.columns)))
        for position, column in enumerate(self.columns):
            lines[:, position] = np.interp(homes.numbers[:, column], self.knots[position], self.heights[position])
        return lines


def _log_odds(featurizer: Featurizer, homes: Features) -> np.ndarray:
    return logit(featurizer.unscaled(homes)[:, featurizer.numeric.index(ENERGY)].clip(SUREST, 1 - SUREST))
