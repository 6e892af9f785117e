"""Learns how to describe a market's homes as arrays, describes any ad the same way, and reads the arrays back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm import schema
from multimodal_avm.features.encodings import FARTHEST, NOWHERE, Levels, Locator, NumberScaler, keys_of
from multimodal_avm.features.inputs import AS_WORDED, OFF_THE_MAP, PROSE_AREA, VAGUENESS, Inputs, is_from
from multimodal_avm.features.order import Ordering, Orders, levels_of, scale_of
from multimodal_avm.frames import numbers_in, picked
from multimodal_avm.stored import Stage
from multimodal_avm.text.ngrams import Ngrams

type Matrix = np.ndarray | sparse.csr_array


MIN_ADS = 10  # that must have a column, a level or a modality before it is used
FLAGGED_LEVELS = 6  # a category's commonest levels are numbers too, so that they can interact with the rest
AREA = "area_m2"
DIGITS = 4  # of a column's range, which single precision keeps


@dataclass
class Features:
    numbers: np.ndarray  # standardised, with gaps filled in and then marked in columns of their own
    gaps: np.ndarray  # where `numbers` was filled in
    categories: np.ndarray  # integer codes; -1 where empty or new
    zone: np.ndarray  # the code of the district, or else the postcode; -1 where there is none
    place: np.ndarray  # km east and north of the market's centre
    vagueness: np.ndarray  # km: 0 for coordinates, a zone's radius where its centre stands in, NaN if nowhere
    log_area: np.ndarray  # filled in, and never clipped; 0 in a market without areas
    odd_area: np.ndarray  # whether the stated area was too small for the rest of the ad
    day: np.ndarray  # since 1970; NaN if undated
    vectors: dict[str, Matrix]  # n-grams and embeddings, centred or sparse, so that zero means absent
    names: dict[str, str]  # of each column of `numbers` and then of `categories`, with the input that it comes from
    order: Ordering

    def __len__(self) -> int:
        return len(self.day)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if name not in ("vectors", "names", "order")}

    @property
    def category_columns(self) -> list[str]:
        return list(self.names.values())[self.numbers.shape[1] :]

    @property
    def visible(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns of `numbers` and of `categories` that the flexible members may see."""
        return self.order.visible(self.numbers.shape[1], self.categories.shape[1])

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        vectors = {name: matrix[rows] for name, matrix in self.vectors.items()}
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Features(**arrays, vectors=vectors, names=self.names, order=self.order)

    def blanked(self, rows: np.ndarray) -> "Features":
        """A copy that knows nothing of these rows. The others keep their places."""
        copy = self[np.arange(len(self))]
        for array in copy.arrays.values():
            array[rows] = 0
        copy.vagueness[rows] = np.nan
        return copy


@dataclass
class Centring:
    """Moves the average embedding to zero, which is then also what an ad without one gets."""

    mean: np.ndarray
    spread: float

    @classmethod
    def fit(cls, embeddings: np.ndarray) -> "Centring":
        mean = embeddings.mean(axis=0, dtype=float)
        return cls(mean, float(np.sqrt(embeddings.var(axis=0, dtype=float).sum())) or 1.0)

    def apply(self, embeddings: np.ndarray) -> np.ndarray:
        if not embeddings.shape[1]:
            return np.zeros((len(embeddings), len(self.mean)), np.float32)
        return np.nan_to_num((embeddings - self.mean) / self.spread).astype(np.float32)


@dataclass
class Featurizer:
    """From what is known of some ads to arrays, row by row. It never sees a price."""

    STAGE = Stage("featurizer", 3)

    numeric: list[str]
    scaler: NumberScaler
    levels: list[Levels]
    flags: list[tuple[int, int]]  # a category and one of its levels
    locator: Locator | None
    ngrams: list[Ngrams]
    centrings: dict[str, Centring]
    order: Ordering
    area_slack: float = np.inf  # how far, in logs, an area may lie below what the rest of the ad suggests
    empties_odd_areas: bool = True

    @classmethod
    def fit(cls, inputs: Inputs, orders: Orders | None = schema.ORDERS) -> "Featurizer":
        """With `orders` of None, for a model that promises nothing of single values, it takes every input as it is."""
        # The text's embedding follows the author's praise, and a second area would undo the order of the first.
        left_out, orders = ((), {}) if orders is None else (("text", PROSE_AREA), orders)
        table = inputs.table.drop(columns=["lat", "lon", "date", VAGUENESS, OFF_THE_MAP, *left_out], errors="ignore")
        usable = {str(name) for name, cells in table.items() if _varies(cells) and not _repeats(table, str(name))}
        usable |= {name for name in orders if name + AS_WORDED in usable}
        scales = {name: scale_of(name, order, table[name]) for name, order in orders.items() if name in usable}
        numeric = [name for name in sorted(usable) if table[name].dtype == float and table[name].nunique() > 1]
        numeric = [name for name in numeric if not scales.get(name)]
        levels = [levels_of(name, table, scales) for name in sorted(usable) if name not in numeric]
        levels = [level for level in levels if level.names]
        codes = {level.column: level.codes(table[level.column]) for level in levels}
        order = Ordering.of(orders, numeric, levels, codes)
        flags = [(position, level) for position, column in enumerate(codes.values()) for level in _common(column)]
        flags = [flag for flag in flags if flag[0] not in dict(order.categories)]
        signs = np.array([dict(order.numbers).get(column, 0) for column in range(len(numeric))])
        scaler = NumberScaler.fit(_numbers(table, numeric), np.array([name == AREA for name in numeric], bool), signs)
        # That an ad has no photos says nothing of the home.
        scaler.marked = scaler.marked[[not is_from("photos", numeric[column]) for column in scaler.marked]]
        has_text = sum(map(bool, inputs.texts)) >= MIN_ADS
        ngrams = [Ngrams.fit(kind, inputs.texts) for kind in ("words", "letters")] if has_text else []
        embeddings = {
            name: matrix for name, matrix in inputs.embeddings.items() if matrix.size and name not in left_out
        }
        present = {name: matrix[~np.isnan(matrix[:, 0])] for name, matrix in embeddings.items()}
        centrings = {name: Centring.fit(matrix) for name, matrix in present.items() if len(matrix) >= MIN_ADS}
        locator, ngrams = Locator.fit(inputs.table, codes), [grams for grams in ngrams if grams.terms]
        featurizer = cls(numeric, scaler, levels, flags, locator, ngrams, centrings, order)
        if AREA in numeric:
            usual = 1.48 * np.nanmedian(np.abs(featurizer._area_surprise(_numbers(table, numeric))))
            featurizer.area_slack = float(max(5 * usual, np.log(4)))
        return featurizer

    @classmethod
    def fit_transform(cls, inputs: Inputs, orders: Orders = schema.ORDERS) -> tuple["Featurizer", Features]:
        """An area far too small for the rest of its ad must not teach. In an ad to be valued, it is used."""
        featurizer = cls.fit(inputs, orders)
        return replace(featurizer, empties_odd_areas=False), featurizer.transform(inputs)

    @property
    def categorical(self) -> list[str]:
        return [level.column for level in self.levels]

    @property
    def ordered_numbers(self) -> list[str]:
        return [self.numeric[column] for column, _ in self.order.numbers]

    @property
    def modalities(self) -> list[str]:
        """Those of `Inputs.embeddings` that it reads. The text counts if its words do."""
        return list(dict.fromkeys([*["text"] * bool(self.ngrams), *self.centrings]))

    @cached_property
    def names(self) -> dict[str, str]:
        """As in `Features`."""
        flags = [(self.levels[category].column, self.levels[category].names[level]) for category, level in self.flags]
        return (
            {name: name for name in self.numeric}
            | {f"{self.numeric[column]}: is missing": self.numeric[column] for column in self.scaler.marked}
            | {f"{column}: is {level}": column for column, level in flags}
            | {f"{column}: premium": column for column in self.categorical}
        )

    @property
    def number_columns(self) -> list[str]:
        """The input column behind each column of `Features.numbers`."""
        return list(self.names.values())[: len(self.names) - len(self.levels)]

    @property
    def columns(self) -> list[str]:
        """The inputs that it reads, but for the place, the date and the vectors."""
        return [*self.numeric, *self.categorical]

    def transform(self, inputs: Inputs) -> Features:
        table, rows = inputs.table, len(inputs.table)
        codes = {
            level.column: level.codes(table[level.column]) if level.column in table else np.full(rows, -1)
            for level in self.levels
        }
        categories = np.array(list(codes.values()), np.int32).reshape(len(codes), rows).T
        values = _numbers(table, self.numeric)
        odd_area = self._area_surprise(values) < -self.area_slack
        values[np.ix_(odd_area & self.empties_odd_areas, self._is_area)] = np.nan
        numbers, gaps = self.scaler.apply(values)
        flagged, flagged_levels = np.array(self.flags, int).reshape(-1, 2).T
        numbers = np.hstack([numbers, 1.5 * (categories[:, flagged] == flagged_levels)])
        nowhere = np.full((rows, 2), NOWHERE), np.full(rows, np.nan)
        place, vagueness = self.locator.locate(table, codes) if self.locator else nowhere
        vectors: dict[str, Matrix] = {grams.kind: grams.apply(inputs.texts) for grams in self.ngrams}
        vectors |= {name: centring.apply(inputs.embedding(name)) for name, centring in self.centrings.items()}
        area = self._log_area(values, numbers)
        zone = next((codes[name] for name in ("district", "postcode") if name in codes), np.full(rows, -1))
        numbers = numbers.astype(np.float32)
        return Features(
            numbers,
            gaps,
            categories,
            zone,
            place,
            vagueness,
            area,
            odd_area,
            days_of(table),
            vectors,
            self.names,
            self.order,
        )

    def inverse_transform(self, homes: Features) -> pd.DataFrame:
        """Each column as the model saw it: extremes pulled in, labels folded, and gaps and unknown labels empty."""
        scaler, scaled = self.scaler, homes.numbers[:, : len(self.numeric)]
        values = np.select([scaled >= FARTHEST, scaled <= -FARTHEST], [scaler.high, scaler.low], self.unscaled(homes))
        decimals = (DIGITS - np.ceil(np.log10(scaler.high - scaler.low))).clip(min=0).astype(int)
        numbers = pd.DataFrame(np.where(homes.gaps, np.nan, values), columns=self.numeric)
        labels = {
            one.column: picked(one.names, codes) for one, codes in zip(self.levels, homes.categories.T, strict=True)
        }
        return (numbers.round(dict(zip(self.numeric, decimals, strict=True))) + 0.0).assign(**labels)

    def unscaled(self, homes: Features) -> np.ndarray:
        """A column for each of `numeric`, with gaps as they were filled and the far tails pulled in."""
        values = homes.numbers[:, : len(self.numeric)] * self.scaler.spreads + self.scaler.means
        logged = ~np.isnan(self.scaler.shifts)
        values[:, logged] = np.exp(values[:, logged]) - self.scaler.shifts[logged]
        return values

    def with_column(self, homes: Features, name: str, cells: np.ndarray | float) -> Features:
        """The homes as if they stated these values. What was guessed from that column is guessed again."""
        values = np.where(homes.gaps, np.nan, self.unscaled(homes))
        values[:, self.numeric.index(name)] = cells
        scaled, gaps = self.scaler.apply(values)
        numbers = np.hstack([scaled, homes.numbers[:, scaled.shape[1] :]]).astype(homes.numbers.dtype)
        log_area = np.log(np.broadcast_to(cells, len(homes))) if name == AREA else homes.log_area
        return replace(homes, numbers=numbers, gaps=gaps, log_area=log_area)

    @property
    def _is_area(self) -> np.ndarray:
        return np.array([name == AREA for name in self.numeric], bool)

    def _area_surprise(self, values: np.ndarray) -> np.ndarray:
        hidden = np.where(self._is_area, np.nan, values)
        return np.log(values[:, self._is_area]).sum(1) - self._log_area(hidden, self.scaler.apply(hidden)[0])

    def _log_area(self, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        if AREA not in self.numeric:
            return np.zeros(len(values))
        column = self.numeric.index(AREA)
        guess = numbers[:, column] * self.scaler.spreads[column] + self.scaler.means[column]
        stated = np.log(values[:, column])
        return np.where(np.isnan(stated), guess, stated)


def days_of(table: pd.DataFrame) -> np.ndarray:
    """Each row's date, in days since 1970."""
    if "date" not in table:
        return np.full(len(table), np.nan)
    return (table["date"].to_numpy().astype("datetime64[D]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def _varies(cells: pd.Series) -> bool:
    """Whether enough ads differ from the commonest case, which may be an empty cell."""
    counts = cells.value_counts(dropna=False)
    needed = min(MIN_ADS, max(2, len(cells) // 20))
    return bool(
        len(cells) - counts.max() >= needed and (cells.dtype == float or counts[counts.index.notna()].max() > 1)
    )


def _repeats(table: pd.DataFrame, name: str) -> bool:
    """Whether a column of a portal's wording says no more than the fact read from it."""
    if not name.endswith(AS_WORDED):
        return False
    facts = (
        table.loc[table[name].notna(), name.removesuffix(AS_WORDED)] if name.removesuffix(AS_WORDED) in table else None
    )
    return facts is None or (facts.notna().mean() > 0.95 and keys_of(name, table[name]).nunique() <= facts.nunique())


def _common(codes: np.ndarray) -> list[int]:
    counts = np.bincount(codes[codes >= 0], minlength=1)
    if counts[:FLAGGED_LEVELS].sum() < 0.8 * counts.sum():
        return []
    enough = (counts >= max(MIN_ADS, 0.01 * len(codes))) & (counts <= len(codes) - MIN_ADS)
    return np.flatnonzero(enough[:FLAGGED_LEVELS]).tolist()


def _numbers(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    values = numbers_in(table, columns)
    return np.where(np.isfinite(values), values, np.nan)
