"""Transformers that turn the rivals' table into standardised numbers with no gaps, which any regressor takes.

Each picks the columns that it was fitted on, and lists in `sources_` the column or embedding behind each that it gives.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder, scale

from multimodal_avm.bench.rivals.table import (
    AREA,
    DATE,
    PLACE,
    CannotRun,
    categories_in,
    numbers_in,
    varies,
    vectors_in,
)
from multimodal_avm.features.encodings import NumberScaler
from multimodal_avm.features.featurizer import MIN_ADS

MOST_DUMMIES = 8  # a category with more levels is encoded by its levels' mean prices
COMPONENTS = 16  # of each embedding
FOLDS = 5


@dataclass(eq=False, repr=False)
class ImputingScaler(TransformerMixin, BaseEstimator):
    """Numbers on one scale, with gaps filled from the other numbers and then marked, as the value model has them."""

    keep_gaps: bool = False

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        self.columns_, self.scaler_ = list(X), NumberScaler.fit(X.to_numpy(float), X.columns == AREA)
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
class TableEncoder(TransformerMixin, BaseEstimator):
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
