"""Puts numeric columns on one scale and fills their gaps."""

from dataclasses import dataclass

import numpy as np

TAIL = 0.002  # the share of values, at each end, that is pulled in
MIN_GAPS = 10  # with fewer, nothing can be learned about what a gap means
SAMPLE = 50_000


@dataclass
class NumberScaler:
    shifts: np.ndarray  # added before taking the log; NaN for a column that is not skewed
    low: np.ndarray
    high: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    marked: np.ndarray  # the columns whose gaps get a column of their own
    fillers: np.ndarray  # each column as a linear function of the others, with an intercept last

    @classmethod
    def fit(cls, values: np.ndarray, always_log: np.ndarray) -> "NumberScaler":
        """Every column must hold at least two different values."""
        low, high = np.nanquantile(values, [TAIL, 1 - TAIL], axis=0) if values.size else np.zeros((2, 0))
        flat = low == high
        low[flat], high[flat] = np.nanmin(values[:, flat], axis=0), np.nanmax(values[:, flat], axis=0)
        values = np.clip(values, low, high)
        shifts = np.array([_log_shift(column[~np.isnan(column)]) for column in values.T], float)
        shifts[always_log] = 0
        values = _unskewed(values, shifts)
        gaps = np.isnan(values).sum(axis=0)
        marked = np.flatnonzero((gaps >= MIN_GAPS) & (gaps <= len(values) - MIN_GAPS))
        scaler = cls(shifts, low, high, np.nanmean(values, 0), np.nanstd(values, 0), marked, np.zeros(0))
        scaler.fillers = _fit_fillers(((values - scaler.means) / scaler.spreads)[:: len(values) // SAMPLE + 1])
        return scaler

    def apply(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled columns followed by the marks, and where the gaps were."""
        gaps = np.isnan(values)
        scaled = (_unskewed(np.clip(values, self.low, self.high), self.shifts) - self.means) / self.spreads
        scaled[gaps] = 0
        guesses = np.clip(scaled @ self.fillers[:-1] + self.fillers[-1], -3, 3)
        # A rare flag would otherwise lie dozens of deviations out.
        scaled = np.where(gaps, guesses, scaled).clip(-6, 6)
        return np.hstack([scaled, gaps[:, self.marked]]), gaps


def _log_shift(column: np.ndarray) -> float:
    if column.min() < 0 or len(np.unique(column[:SAMPLE])) < 12:
        return np.nan
    shift = float(np.quantile(column[column > 0], 0.1))
    return shift if abs(_skew(np.log(column + shift))) < abs(_skew(column)) - 0.3 else np.nan


def _skew(column: np.ndarray) -> float:
    return float((((column - column.mean()) / (column.std() or 1)) ** 3).mean())


def _unskewed(values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    values, logged = values.copy(), ~np.isnan(shifts)
    values[:, logged] = np.log(values[:, logged] + shifts[logged])
    return values


def _fit_fillers(scaled: np.ndarray) -> np.ndarray:
    known = ~np.isnan(scaled)
    inputs = np.hstack([np.nan_to_num(scaled), np.ones((len(scaled), 1))])
    whole = inputs.T @ inputs
    fillers = np.zeros((inputs.shape[1], scaled.shape[1]))
    for column in range(scaled.shape[1]):
        unknown = inputs[~known[:, column]]
        products = whole - unknown.T @ unknown
        others = np.arange(len(products)) != column
        ridge = (30 + 0.02 * known[:, column].sum()) * np.eye(others.sum())
        fillers[others, column] = np.linalg.solve(products[others][:, others] + ridge, products[others, column])
    return fillers
