"""The table that every rival is given, and the transformers that turn it into numbers that any regressor takes.

Its columns say what they are, so any slice of its rows is a table too.

| Columns | Hold |
|---|---|
| `area_m2`, and every other number | Floats in their own units, NaN where unknown |
| `district`, and every other category | Pandas categories; NaN where unknown, or new since training |
| `lat`, `lon`, `place:east`, `place:north` | Degrees, and km from the market's centre. Absent if it has no places |
| `date` | Days since 1970. Absent if the market has no dates |
| `text:0`…, `photos:0`…, `ngrams:0`… | Centred embeddings, and the n-grams' main components; 0 where an ad has none |

Each transformer picks the columns that it was fitted on, and lists in `sources_` the one behind each that it gives.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder, scale
from sklearn.utils.extmath import randomized_svd

from multimodal_avm.errors import MavmError
from multimodal_avm.explain.location_score import category_of
from multimodal_avm.features.encodings import NumberScaler
from multimodal_avm.features.featurizer import AREA, MIN_ADS, Features, Featurizer
from multimodal_avm.features.inputs import Inputs

PLACE, DEGREES, DATE = ["place:east", "place:north"], ["lon", "lat"], "date"
NGRAM_COMPONENTS = 32
MIN_HOMES = 20  # to learn from
MAPPED_HOMES = 2000
MOST_DUMMIES = 8  # a category with more levels is encoded by its levels' mean prices
COMPONENTS = 16  # of each embedding
FOLDS = 5  # of those mean prices

_VECTOR = re.compile(r"(text|photos|ngrams|.+ \(vectors\)):\d+")


class CannotRun(MavmError):
    """This rival can't run on these homes, or on this install. The message says why, and the study goes on."""


@dataclass
class RivalFeaturizer:
    """Learned from the training homes alone, and from no price."""

    featurizer: Featurizer
    ngram_axes: np.ndarray | None
    dated: bool

    @classmethod
    def fit(cls, inputs: Inputs) -> "RivalFeaturizer":
        featurizer, axes = Featurizer.fit(inputs, None), None
        if featurizer.ngrams:
            ngrams = _ngrams(featurizer, featurizer.transform(inputs))
            axes = randomized_svd(ngrams, min(NGRAM_COMPONENTS, *ngrams.shape), random_state=0)[2].T
        dates = inputs.table.get(DATE, pd.Series())
        return cls(featurizer, axes, dates.count() >= MIN_ADS and dates.nunique() > 1)

    def transform(self, inputs: Inputs) -> pd.DataFrame:
        featurizer = self.featurizer
        features, cells = featurizer.transform(inputs), inputs.table.reset_index(drop=True)
        numeric = featurizer.numeric + DEGREES * (featurizer.locator is not None)
        table = cells.reindex(columns=numeric).apply(pd.to_numeric, errors="coerce").astype(float)
        table = table.where(np.isfinite(table))
        if AREA in table:
            table[AREA] = table[AREA].mask(features.odd_area)
        columns = {
            levels.column: pd.Categorical.from_codes(codes, levels.names)
            for levels, codes in zip(featurizer.levels, features.categories.T, strict=True)
        }
        if featurizer.locator:
            columns |= dict(zip(PLACE, np.where(np.isnan(features.vagueness), np.nan, features.place.T), strict=True))
        if self.dated:
            columns[DATE] = features.day
        vectors = {name: features.vectors[name] for name in featurizer.centrings}
        if self.ngram_axes is not None:
            vectors["ngrams"] = _ngrams(featurizer, features) @ self.ngram_axes
        blocks = [pd.DataFrame(matrix, dtype=np.float32).add_prefix(f"{name}:") for name, matrix in vectors.items()]
        return pd.concat([table, pd.DataFrame(columns, table.index), *blocks], axis=1)


def numbers_in(X: pd.DataFrame) -> list[str]:
    """The numbers that vary, but for the place, the date and the vectors."""
    plain = (name for name in X if name not in (*PLACE, *DEGREES, DATE) and not _VECTOR.fullmatch(name))
    return [name for name in plain if X[name].dtype != "category" and varies(X, name)]


def categories_in(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in X.dtypes.items() if dtype == "category"]


def traits_in(X: pd.DataFrame) -> list[str]:
    """The categories that describe the home itself, and not where it is."""
    return [name for name in categories_in(X) if not is_location(name)]


def vectors_in(X: pd.DataFrame) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = {}
    for found in filter(None, map(_VECTOR.fullmatch, X)):
        blocks.setdefault(found[1], []).append(found[0])
    return blocks


def territorial_in(X: pd.DataFrame) -> list[str]:
    """The numbers that describe a home's surroundings: those of `mavm space`, and such columns as distances."""
    return [name for name in numbers_in(X) if is_location(name)]


def is_location(name: str) -> bool:
    return name in PLACE or category_of(name) is not None


def varies(X: pd.DataFrame, name: str) -> bool:
    return name in X and bool(X[name].min() < X[name].max())


def places_of(X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each home's km east and north, and whether it has them."""
    places = X.reindex(columns=PLACE).to_numpy(float)
    return places, ~np.isnan(places).any(axis=1)


def ages_of(X: pd.DataFrame, undated_year: float) -> pd.Series:
    """In years, at each ad's date."""
    years = (1970 + X.reindex(columns=[DATE])[DATE] / 365.25).fillna(undated_year)
    return (years - X["year_built"]).clip(lower=0)


def _ngrams(featurizer: Featurizer, features: Features) -> sparse.csr_array:
    return sparse.hstack([features.vectors[grams.kind] for grams in featurizer.ngrams], format="csr", dtype=float)


def placed_rows(X: pd.DataFrame) -> np.ndarray:
    """For a rival that learns from homes with coordinates alone."""
    placed = places_of(X)[1]
    if placed.sum() < max(MIN_HOMES, len(X) / 2):
        raise CannotRun(f"it needs coordinates for most homes, and {placed.sum():,} of {len(X):,} have them")
    return placed


def map_of(homes: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    points = homes[DEGREES].assign(value=values).dropna()
    return points.iloc[:: len(points) // MAPPED_HOMES + 1].reset_index(drop=True)


@dataclass(eq=False, repr=False)
class ImputingScaler(TransformerMixin, BaseEstimator):
    """Numbers on one scale, with gaps filled from the other numbers and then marked, as the value model has them."""

    keep_gaps: bool = False

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        self.columns_, self.scaler_ = (
            list(X),
            NumberScaler.fit(X.to_numpy(float), X.columns == AREA, np.zeros(X.shape[1])),
        )
        self.sources_ = [*X, *X.columns[self.scaler_.marked]]
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        (numbers, gaps), marked = self.scaler_.apply(X[self.columns_].to_numpy(float)), self.scaler_.marked
        if self.keep_gaps:
            numbers[:, marked] = np.where(gaps[:, marked], np.nan, numbers[:, marked])
        return numbers


@dataclass(eq=False, repr=False)
class DummyEncoder(TransformerMixin, BaseEstimator):
    """A column for each level that enough homes have. The commonest is the base; its column marks homes with none."""

    most_levels: int = MOST_DUMMIES

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        counts = {name: X[name].value_counts(sort=False).sort_values(ascending=False, kind="stable") for name in X}
        common = {name: count.index[count >= MIN_ADS][: self.most_levels].tolist() for name, count in counts.items()}
        self.levels_ = {name: levels for name, levels in common.items() if levels}
        self.sources_ = [name for name, levels in self.levels_.items() for _ in levels]
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        blocks = [np.zeros((len(X), 0))]
        for name, levels in self.levels_.items():
            positions = pd.Index(levels).get_indexer(X[name])
            blocks.append(positions[:, None] == [-1, *range(1, len(levels))])
        return np.hstack(blocks, dtype=float)


@dataclass(eq=False, repr=False)
class MatrixEncoder(TransformerMixin, BaseEstimator):
    """The whole table. In `fit_transform`, a level's mean price leaves out the home's own fold."""

    seed: int = 0
    keep_gaps: bool = False

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
        many = self.many_levelled_ = [name for name in categories_in(X) if X[name].nunique() > MOST_DUMMIES]
        numbers = [*numbers_in(X), *(name for name in (*PLACE, DATE) if varies(X, name))]
        self.numbers_ = ImputingScaler(self.keep_gaps).fit(X[numbers])
        self.dummies_ = DummyEncoder().fit(X[[name for name in categories_in(X) if name not in many]])
        self.sources_, self.embeddings_ = [*self.numbers_.sources_, *self.dummies_.sources_, *many], {}
        for name, columns in vectors_in(X).items():
            if np.ptp(vectors := X[columns].to_numpy(float), axis=0).any():
                pca = PCA(min(COMPONENTS, *vectors.shape), svd_solver="randomized", random_state=self.seed)
                self.embeddings_[name] = columns, pca.fit(vectors)
                self.sources_ += [name] * pca.n_components_
        if not self.sources_:
            raise CannotRun("no column varies among these homes")
        folds = KFold(FOLDS, shuffle=True, random_state=self.seed)
        self.means_ = TargetEncoder(target_type="continuous", smooth=MIN_ADS / 2, cv=folds)
        return self._matrix(X, [self.means_.fit_transform(self.codes(X), scale(y))] if many else [])

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self._matrix(X, [self.means_.transform(self.codes(X))] if self.many_levelled_ else [])

    def codes(self, X: pd.DataFrame) -> pd.DataFrame:
        """Of the categories that are encoded by their mean prices."""
        return pd.DataFrame({name: X[name].cat.codes for name in self.many_levelled_}, dtype=int)

    def _matrix(self, X: pd.DataFrame, means: list[np.ndarray]) -> np.ndarray:
        components = [
            pca.transform(X[columns].to_numpy(float)) / np.sqrt(pca.explained_variance_[0])
            for columns, pca in self.embeddings_.values()
        ]
        # Products differ in their last bits with the batch, and a tree would turn that into a jump.
        return np.hstack([self.numbers_.transform(X), self.dummies_.transform(X), *means, *components]).round(6)
