"""Turns the rivals' table into standardised numbers with no gaps, which any regressor takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from multimodal_avm.bench.rivals.contract import CannotRun
from multimodal_avm.bench.rivals.table import AREA, DATE, PLACE, categories_in, numbers_in, varies, vectors_in
from multimodal_avm.features.encodings import NumberScaler
from multimodal_avm.features.featurizer import MIN_ADS

MOST_DUMMIES = 8  # a category with more levels is encoded by its levels' mean prices
COMPONENTS = 16  # of each embedding
FOLDS = 5


@dataclass
class Scaled:
    """Numbers on one scale, with gaps filled from the other numbers and then marked, as the value model has them."""

    columns: list[str]
    scaler: NumberScaler

    @classmethod
    def fit(cls, X: pd.DataFrame, columns: list[str]) -> "Scaled":
        return cls(columns, NumberScaler.fit(X[columns].to_numpy(float), np.array([n == AREA for n in columns], bool)))

    @property
    def sources(self) -> list[str]:
        return [*self.columns, *(self.columns[column] for column in self.scaler.marked)]

    def apply(self, X: pd.DataFrame, keep_gaps: bool = False) -> np.ndarray:
        numbers, gaps = self.scaler.apply(X[self.columns].to_numpy(float))
        if keep_gaps:
            numbers[:, self.scaler.marked] = np.where(gaps, np.nan, numbers[:, : gaps.shape[1]])[:, self.scaler.marked]
        return numbers


@dataclass
class Dummies:
    """A column for each level that enough homes have, but for the commonest, which is the base."""

    levels: dict[str, list[str]]  # the base first

    @classmethod
    def fit(cls, X: pd.DataFrame, columns: list[str], most: int) -> "Dummies":
        counts = {
            name: X[name].value_counts(sort=False).sort_values(ascending=False, kind="stable") for name in columns
        }
        common = {name: count.index[count >= MIN_ADS][:most].tolist() for name, count in counts.items()}
        return cls({name: levels for name, levels in common.items() if levels})

    @property
    def sources(self) -> list[str]:
        return [name for name, levels in self.levels.items() for _ in levels]

    def apply(self, X: pd.DataFrame) -> np.ndarray:
        """The base's own column marks the homes that have none of the levels."""
        blocks = [np.zeros((len(X), 0))]
        for name, levels in self.levels.items():
            positions = pd.Index(levels).get_indexer(X[name])
            blocks.append(positions[:, None] == [-1, *range(1, len(levels))])
        return np.hstack(blocks, dtype=float)


@dataclass
class Encoding:
    scaled: Scaled
    dummies: Dummies
    many_levelled: list[str]
    means: TargetEncoder | None
    components: dict[str, tuple[list[str], PCA, float]]
    keep_gaps: bool

    @classmethod
    def learn(cls, X: pd.DataFrame, y: np.ndarray, seed: int, keep_gaps: bool = False) -> tuple["Encoding", np.ndarray]:
        """Also the training homes' own matrix, in which a level's mean price leaves out the home's own fold."""
        scaled = Scaled.fit(X, [*numbers_in(X), *(name for name in (*PLACE, DATE) if varies(X, name))])
        many = [name for name in categories_in(X) if X[name].nunique() > MOST_DUMMIES]
        dummies = Dummies.fit(X, [name for name in categories_in(X) if name not in many], MOST_DUMMIES)
        components = {}
        for block, columns in vectors_in(X).items():
            if np.ptp(vectors := X[columns].to_numpy(float), axis=0).any():
                pca = PCA(min(COMPONENTS, *vectors.shape), svd_solver="randomized", random_state=seed).fit(vectors)
                components[block] = columns, pca, float(np.sqrt(pca.explained_variance_[0]))
        standard, out_of_fold = (y - y.mean()) / (y.std() or 1), np.zeros((len(X), len(many)))
        codes = _codes(X, many)
        if many:
            for used, left in KFold(FOLDS, shuffle=True, random_state=seed).split(codes):
                out_of_fold[left] = _means(codes[used], standard[used]).transform(codes[left])
        encoding = cls(scaled, dummies, many, _means(codes, standard) if many else None, components, keep_gaps)
        if not encoding.sources:
            raise CannotRun("no column varies among these homes")
        return encoding, encoding._matrix(X, out_of_fold)

    @property
    def sources(self) -> list[str]:
        """The table's column, or the embedding, behind each column of the matrix."""
        vectors = [block for block, (_, pca, _) in self.components.items() for _ in range(pca.n_components_)]
        return [*self.scaled.sources, *self.dummies.sources, *self.many_levelled, *vectors]

    def apply(self, X: pd.DataFrame) -> np.ndarray:
        codes = _codes(X, self.many_levelled)
        return self._matrix(X, self.means.transform(codes) if self.means else codes)

    def _matrix(self, X: pd.DataFrame, means: np.ndarray) -> np.ndarray:
        vectors = [pca.transform(X[columns].to_numpy(float)) / unit for columns, pca, unit in self.components.values()]
        matrix = np.hstack([self.scaled.apply(X, self.keep_gaps), self.dummies.apply(X), means, *vectors])
        # Products differ in their last bits with the batch, and a tree would turn that into a jump.
        return matrix.round(6)


def _codes(X: pd.DataFrame, columns: list[str]) -> np.ndarray:
    return np.array([X[name].cat.codes for name in columns], int).reshape(len(columns), len(X)).T


def _means(codes: np.ndarray, targets: np.ndarray) -> TargetEncoder:
    return TargetEncoder(target_type="continuous", smooth=float(MIN_ADS) / 2).fit(codes, targets)
