"""How each kind of column becomes numbers: scaled and filled numbers, coded levels, and km on a flat map."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from multimodal_avm.features.inputs import VAGUENESS
from multimodal_avm.frames import distinct_cells, numbers_in, text_array

TAIL = 0.002  # the share of values, at each end, that is pulled in
MIN_GAPS = 10  # with fewer, nothing can be learned about what a gap means
FARTHEST = 6  # deviations; a rare flag would otherwise lie dozens out
SAMPLE = 50_000


_MARKS = re.compile(r"[\u0300-\u036f]")
_HOUSE_NUMBER = re.compile(r"\b\d+[a-z]?\b")


KM_A_DEGREE = 111.2
# So far off that a home with no place is nobody's neighbour.
NOWHERE = 1e5
ZONES = ("building_id", "address", "postcode", "district")
MIN_PLACED = 10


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
    def fit(cls, values: np.ndarray, always_log: np.ndarray, signs: np.ndarray) -> "NumberScaler":
        """Every column must hold at least two different values. `signs` is 0 but for the ordered columns."""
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
        scaler.fillers = _fit_fillers(((values - scaler.means) / scaler.spreads)[:: len(values) // SAMPLE + 1], signs)
        return scaler

    def apply(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled columns followed by the marks, and where the gaps were."""
        gaps = np.isnan(values)
        scaled = (_unskewed(np.clip(values, self.low, self.high), self.shifts) - self.means) / self.spreads
        scaled[gaps] = 0
        guesses = np.clip(scaled @ self.fillers[:-1] + self.fillers[-1], -3, 3)
        scaled = np.where(gaps, guesses, scaled).clip(-FARTHEST, FARTHEST)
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


def _fit_fillers(scaled: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """An ordered column helps to guess only another ordered one, and only so that better goes with better."""
    known = ~np.isnan(scaled)
    inputs = np.hstack([np.nan_to_num(scaled), np.ones((len(scaled), 1))])
    whole = inputs.T @ inputs
    fillers = np.zeros((inputs.shape[1], scaled.shape[1]))
    for column in range(scaled.shape[1]):
        unknown = inputs[~known[:, column]]
        products = whole - unknown.T @ unknown
        others = (np.arange(len(products)) != column) & np.append((signs == 0) | (signs[column] != 0), True)
        ridge = (30 + 0.02 * known[:, column].sum()) * np.eye(others.sum())
        fillers[others, column] = np.linalg.solve(products[others][:, others] + ridge, products[others, column])
    fillers[:-1][fillers[:-1] * np.outer(signs, signs) < 0] = 0
    return fillers


@dataclass
class Levels:
    column: str
    names: list[str]  # the commonest first, or else the worst
    synonyms: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, column: str, cells: pd.Series) -> "Levels":
        counts = keys_of(column, cells).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return cls(column, counts.index.tolist())

    @cached_property
    def _positions(self) -> dict[str, int]:
        positions = {name: position for position, name in enumerate(self.names)}
        return positions | {other: positions[name] for other, name in self.synonyms.items()}

    def codes(self, cells: pd.Series) -> np.ndarray:
        codes, distinct = distinct_cells(cells)
        return np.array([*(self._positions.get(key_of(self.column, cell), -1) for cell in distinct), -1])[codes]


def look_up(tables: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """Each table's entry for a column of codes. Its last entry serves for the unknown."""
    found = np.zeros(codes.shape)
    for column, table in enumerate(tables):
        found[:, column] = table[np.minimum(codes[:, column], len(table) - 1)]
    return found


def keys_of(column: str, cells: pd.Series) -> pd.Series:
    codes, distinct = distinct_cells(cells)
    keys = text_array([key_of(column, cell) or None for cell in distinct])
    return pd.Series(keys.take(codes, allow_fill=True))


def key_of(column: str, cell: object) -> str:
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    text = _MARKS.sub("", unicodedata.normalize("NFD", text.casefold()))
    if column == "address":  # the street is what homes share
        text = " ".join(re.findall(r"\w+", _HOUSE_NUMBER.sub("", text)))
    return " ".join(text.split())


@dataclass
class Locator:
    centre: tuple[float, float]
    zones: dict[str, np.ndarray]  # for each level of a column: east, north and radius, with a row of NaN last

    @classmethod
    def fit(cls, table: pd.DataFrame, codes: dict[str, np.ndarray]) -> "Locator | None":
        lat, lon = _degrees(table)
        placed = ~np.isnan(lat + lon)
        if placed.sum() < MIN_PLACED:
            return None
        locator = cls((float(np.median(lat[placed])), float(np.quantile(lon[placed], 0.5, method="lower"))), {})
        points = pd.DataFrame(locator.project(table))
        for column in (column for column in ZONES if column in codes):
            zones = points.groupby(codes[column])
            off_centre = np.hypot(*(points - zones.transform("median")).to_numpy().T)
            radii = pd.Series(off_centre).groupby(codes[column]).mean()
            # A zone of one or two homes looks smaller than it is.
            radii = radii.where(zones[0].count() > 2).fillna(radii[radii > 0].median()).fillna(1).clip(lower=0.05)
            outline = zones.median().assign(radius=radii).reindex(range(codes[column].max() + 2))
            locator.zones[column] = outline.to_numpy()
        return locator

    def project(self, table: pd.DataFrame) -> np.ndarray:
        lat, lon = _degrees(table)
        east = ((lon - self.centre[1] + 180) % 360 - 180) * np.cos(np.radians(lat))
        return KM_A_DEGREE * np.column_stack([east, np.where(np.isnan(east), np.nan, lat - self.centre[0])])

    def locate(self, table: pd.DataFrame, codes: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each home's place, and how vague it is."""
        points = self.project(table)
        vagueness = np.where(np.isnan(points[:, 0]), np.inf, table.get(VAGUENESS, 0))
        for column, outlines in self.zones.items():
            outline = outlines[codes[column]]
            closer = (outline[:, 2] < vagueness) & ~np.isnan(outline[:, 0])
            points[closer], vagueness[closer] = outline[closer, :2], outline[closer, 2]
        return np.nan_to_num(points, nan=NOWHERE), np.where(np.isinf(vagueness), np.nan, vagueness)


def _degrees(table: pd.DataFrame) -> np.ndarray:
    return numbers_in(table, ("lat", "lon")).T
