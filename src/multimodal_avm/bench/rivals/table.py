"""The table that every rival is given. Its columns say what they are, so any slice of its rows is a table too.

| Columns | Hold |
|---|---|
| `area_m2`, and every other number | Floats in their own units, NaN where unknown |
| `district`, and every other category | Pandas categories; NaN where unknown, or new since training |
| `lat`, `lon`, `place:east`, `place:north` | Degrees, and km from the market's centre. Absent if it has no places |
| `date` | Days since 1970. Absent if the market has no dates |
| `text:0`…, `photos:0`…, `ngrams:0`… | Centred embeddings, and the n-grams' main components; 0 where an ad has none |
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from multimodal_avm.errors import MavmError
from multimodal_avm.explain.location_score import category_of
from multimodal_avm.features.featurizer import AREA, MIN_ADS, Features, Featurizer
from multimodal_avm.features.inputs import Inputs

PLACE, DEGREES, DATE = ["place:east", "place:north"], ["lon", "lat"], "date"
NGRAM_COMPONENTS = 32
MIN_HOMES = 20  # to learn from
MAPPED_HOMES = 2000

_VECTOR = re.compile(r"(text|photos|ngrams|.+ \(vectors\)):\d+")


class CannotRun(MavmError):
    """This rival can't run on these homes, or on this install. The message says why, and the study goes on."""


@dataclass
class Layout:
    """Learned from the training homes alone, and from no price."""

    featurizer: Featurizer
    ngram_axes: np.ndarray | None
    dated: bool

    @classmethod
    def fit(cls, inputs: Inputs) -> "Layout":
        featurizer, axes = Featurizer.fit(inputs), None
        if featurizer.ngrams:
            ngrams = _ngrams(featurizer, featurizer.transform(inputs))
            axes = randomized_svd(ngrams, min(NGRAM_COMPONENTS, *ngrams.shape), random_state=0)[2].T
        dates = inputs.table.get(DATE, pd.Series())
        return cls(featurizer, axes, dates.count() >= MIN_ADS and dates.nunique() > 1)

    def table(self, inputs: Inputs) -> pd.DataFrame:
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
