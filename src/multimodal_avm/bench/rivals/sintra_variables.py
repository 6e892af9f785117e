"""The Sintra paper's regressors: a few traits of the home, and principal components of its surroundings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from multimodal_avm.bench.rivals.contract import CannotRun
from multimodal_avm.bench.rivals.encoding import MOST_DUMMIES, Dummies, Scaled
from multimodal_avm.bench.rivals.table import AREA, ages_of, categories_in, is_location, numbers_in, territorial_in
from multimodal_avm.text.masking.contacts import redact

AGE = "year_built"
TRAITS, HOMES_A_TRAIT = 8, 8  # a local regression has few homes, so it can bear few regressors
MOST_COMPONENTS = 4


@dataclass
class Traits:
    """The paper's log area, log age, lot and type where the market has them, and then the most telling of the rest."""

    newest: float
    scaled: Scaled
    dummies: Dummies
    chosen: list[int]

    @classmethod
    def fit(cls, X: pd.DataFrame, y: np.ndarray) -> "Traits":
        newest = X[AGE].max() if AGE in X else np.nan
        numbers = [name for name in numbers_in(_aged(X, newest)) if not is_location(name)]
        categories = [name for name in categories_in(X) if not is_location(name)]
        traits = cls(newest, Scaled.fit(_aged(X, newest), numbers), Dummies.fit(X, categories, MOST_DUMMIES), [])
        left = traits._every(X)
        left, errors, sources = left - left.mean(axis=0), y - y.mean(), traits.scaled.sources + traits.dummies.sources
        wanted = [name for name in (AREA, AGE, "lot_m2", "property_type") if name in sources]
        for turn in range(min(TRAITS, len(X) // HOMES_A_TRAIT)):
            sizes = (left**2).sum(axis=0)
            gains = np.where(sizes > 1e-4 * len(X), (errors @ left) ** 2 / (sizes + 1e-12), 0)
            asked = gains * [name in wanted[turn : turn + 1] for name in sources]
            if not gains.any():
                break
            traits.chosen.append(best := int((asked if asked.any() else gains).argmax()))
            left = left - np.outer(left[:, best], left[:, best] @ left / sizes[best])
        return traits

    @property
    def names(self) -> list[str]:
        numbers = ["log age" if name == AGE else name for name in self.scaled.columns]
        marks = [f"{name} unknown" for name in self.scaled.sources[len(numbers) :]]
        levels = [f"{name}: {one}" for name, some in self.dummies.levels.items() for one in ("other", *some[1:])]
        return [redact([*numbers, *marks, *levels][column]) for column in self.chosen]

    def apply(self, X: pd.DataFrame) -> np.ndarray:
        return self._every(X)[:, self.chosen]

    def _every(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.scaled.apply(_aged(X, self.newest)), self.dummies.apply(X)])


@dataclass
class Territory:
    """As in the paper, access and the other territorial columns are reduced apart. Kaiser's rule keeps components."""

    parts: dict[str, tuple[Scaled, PCA]]

    @classmethod
    def fit(cls, X: pd.DataFrame) -> "Territory":
        if not (columns := territorial_in(X)):
            raise CannotRun("these homes have no territorial columns; `model.space` adds them")
        parts, access = {}, [name for name in columns if name.startswith("space_")]
        for theme, names in (("access", access), ("territory", [name for name in columns if name not in access])):
            if names:
                scaled = Scaled.fit(X, names)
                numbers = scaled.apply(X)[:, : len(names)]
                count = np.clip((PCA().fit(numbers).explained_variance_ >= 1).sum(), 1, MOST_COMPONENTS)
                parts[theme] = scaled, PCA(count, whiten=True, svd_solver="full").fit(numbers)
        return cls(parts)

    @property
    def names(self) -> list[str]:
        return [f"{theme} {one + 1}" for theme, (_, pca) in self.parts.items() for one in range(pca.n_components_)]

    def apply(self, X: pd.DataFrame) -> np.ndarray:
        scores = [pca.transform(scaled.apply(X)[:, : len(scaled.columns)]) for scaled, pca in self.parts.values()]
        return np.hstack([np.zeros((len(X), 0)), *scores])

    def loadings(self) -> pd.DataFrame:
        """Each component's share of its theme's variance, and the three columns that load on it most."""
        rows = []
        for scaled, pca in self.parts.values():
            for axis, variance, share in zip(
                pca.components_, pca.explained_variance_, pca.explained_variance_ratio_, strict=True
            ):
                most = np.argsort(-np.abs(axis))[:3]
                rows.append(
                    (100 * share, ", ".join(f"{scaled.columns[i]} {axis[i] * variance**0.5:+.2f}" for i in most))
                )
        table = pd.DataFrame(rows, self.names, ["variance_percent", "loadings"])
        return table.reset_index(names="component")


def _aged(X: pd.DataFrame, newest: float) -> pd.DataFrame:
    return X if np.isnan(newest) else X.assign(**{AGE: np.log1p(ages_of(X, newest))})
