"""What the energy proxy looks at: a prior score from age and improvements, and blocks of sparse columns.

Neither a price nor a stated class is among them.
Scores are in steps of a seven-class scale, from G at 0 to A at 6. docs/energy.md lists the same numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm import schema
from multimodal_avm.frames import Column, Columns, distinct_cells, table_from
from multimodal_avm.photos import PhotoResults
from multimodal_avm.text import Prose
from multimodal_avm.text.ngrams import Ngrams

# Thermal rules came to most of Europe in the late 1970s, and tightened from 2002, 2010 and 2020.
SCORE_BY_YEAR = {1950: 1.2, 1975: 1.5, 1985: 2.2, 1995: 2.7, 2005: 3.2, 2012: 4.2, 2021: 5.4}
UNKNOWN_AGE, NEW_BUILD = 2.4, 5.0
STEPS: dict[str, dict[str | bool, float]] = {
    "renovation": {"full": 0.7, "partial": 0.3, "none": -0.2},
    "condition": {"good": 0.1, "needs_work": -0.7},
    "insulation": {True: 0.6, False: -0.4},
    "heating": {"none": -0.7},
    "heating_fuel": {"heat_pump": 0.8, "gas": 0.2, "electric": -0.2, "oil": -0.4},
    "cooling": {True: 0.1},
    "glazing": {"single": -0.5, "double": 0.3, "triple": 0.8},
    "windows": {"wood": -0.2, "pvc": 0.2, "aluminium": 0.2},
}
PHOTO_STEPS = {"photo_modern_frames": 0.6, "photo_renovation": 0.6}  # from the worst that photos can show to the best
SPREAD = 0.7  # the scale of the logistic error, in steps
# The lowest score of each class but the last, by its rank on either national scale.
CLASS_FLOORS = {1: 5.5, 2: 4.5, 4: 3.5, 5: 2.5, 6: 1.5, 7: 0.5}


LOOKS = ("photo_renovation", "photo_modern_frames", "photo_double_glazing", "photo_damage")
NUMBERS = {
    "age": ("year_built",),
    "size": ("area_m2", "rooms", "bedrooms", "floor", "lot_m2"),
    "upkeep": ("renovation_year", *LOOKS),
}
CATEGORIES = {
    "fittings": (*schema.CHOICE_FACTS, *schema.BOOLEAN_FACTS),
    "kind": ("property_type",),
    "district": ("district", "postcode"),
    "building": ("building_id",),
}
# Sides of map squares, in km. Homes in one building mostly share a class, and climate and age vary by region.
SQUARES = {"block": (0.03, 0.15), "neighbourhood": (0.8, 4), "region": (20, 100)}
GRIDS = 3  # for each side, shifted, so that no border matters much
KNOTS = 12


def prior_scores(homes: Columns) -> np.ndarray:
    """`homes` has the facts and the photos' summary. NaN where nothing speaks to a home's energy use."""
    year = np.asarray(homes["year_built"], float)
    base = np.interp(year, list(SCORE_BY_YEAR), list(SCORE_BY_YEAR.values()))
    if (undated := np.isnan(year)).any():
        base[undated & np.asarray(homes["condition"] == "new")] = NEW_BUILD
    steps, told = np.zeros(len(year)), ~np.isnan(base)
    for name in (*STEPS, *PHOTO_STEPS):
        if name in homes and not (column := homes[name]).isna().all():
            step = _steps(name, column)
            told |= ~np.isnan(step)
            steps += np.nan_to_num(step)
    base = np.nan_to_num(base, nan=UNKNOWN_AGE)
    # A recent building already has what these improvements add.
    return np.where(told, base + steps * np.minimum(1, (6.5 - base) / 4), np.nan)


def _steps(name: str, column: Column) -> np.ndarray:
    if name in PHOTO_STEPS:
        return PHOTO_STEPS[name] * (column.to_numpy(float) - 0.5)
    codes, values = distinct_cells(column)
    return np.array([*(STEPS[name].get(value, np.nan) for value in values), np.nan])[codes]


@dataclass
class EnergyInputs:
    table: pd.DataFrame  # facts, place and the photos' summary
    texts: list[str]
    embeddings: dict[str, np.ndarray]

    @classmethod
    def of(cls, facts: Columns, prose: Prose, photo_results: PhotoResults, listings: pd.DataFrame) -> "EnergyInputs":
        columns = {name: facts[name] for name in schema.FACTS if name != "energy_class"}
        columns |= {name: listings[name] for name in schema.PLACE if name in listings} | dict(
            photo_results.summary.items()
        )
        table = table_from(columns, len(listings))
        return cls(table, prose.texts, {"text": prose.embeddings, "photos": photo_results.ad_embeddings})

    def take(self, rows: np.ndarray) -> "EnergyInputs":
        embeddings = {name: vectors[rows] for name, vectors in self.embeddings.items()}
        return EnergyInputs(self.table.iloc[rows], [self.texts[row] for row in rows], embeddings)

    def numbers(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy(float) if column in self.table else np.full(len(self.table), np.nan)


@dataclass
class EnergyFeaturizer:
    """What the labelled homes had: anything else is ignored when estimating."""

    knots: dict[str, np.ndarray]
    levels: dict[str, list[str]]
    squares: dict[str, np.ndarray]
    ngrams: dict[str, Ngrams]
    centres: dict[str, np.ndarray]  # of the embeddings

    @classmethod
    def fit(cls, homes: EnergyInputs) -> "EnergyFeaturizer":
        varied = set(homes.table.columns[homes.table.nunique(dropna=False) > 1])
        phrases = Ngrams.fit("words", homes.texts)
        single = np.array([" " not in term for term in phrases.terms], bool)
        return cls(
            knots={
                column: np.unique(np.nanquantile(homes.numbers(column), np.linspace(0.01, 0.99, KNOTS)))
                for columns in NUMBERS.values()
                for column in columns
                if column in varied
            },
            levels={
                column: sorted(homes.table[column].dropna().astype("str").unique())
                for columns in CATEGORIES.values()
                for column in columns
                if column in varied
            },
            squares={name: np.unique(keys[keys >= 0]) for name, keys in _squares(homes)} if "lat" in varied else {},
            # Pairs of words help a large market, but drown the single words of a small one.
            ngrams={
                "phrases": phrases,
                "words": Ngrams("words", list(compress(phrases.terms, single)), phrases.idf[single]),
            },
            centres={name: np.nanmean(e, axis=0) for name, e in homes.embeddings.items() if np.isfinite(e).any()},
        )

    def blocks(self, homes: EnergyInputs) -> dict[str, sparse.csr_array]:
        return {
            name: sparse.hstack(list(map(sparse.csr_array, parts)), format="csr", dtype=float)
            for name, parts in self._parts(homes).items()
        }

    def scores(self, homes: EnergyInputs, weights: dict[str, np.ndarray]) -> np.ndarray:
        """The blocks times their weights, without the cost of joining them."""
        scores = np.zeros(len(homes.table))
        for name, parts in self._parts(homes).items():
            ends = np.cumsum([part.shape[1] for part in parts])
            scores += sum(
                part @ weights[name][end - part.shape[1] : end] for part, end in zip(parts, ends, strict=True)
            )
        return scores

    def _parts(self, homes: EnergyInputs) -> dict[str, list[np.ndarray | sparse.csr_array]]:
        parts: dict[str, list] = {"prior": [np.nan_to_num(prior_scores(homes.table) - UNKNOWN_AGE)[:, None]]}
        for name, columns in NUMBERS.items():
            parts[name] = [_ramps(homes.numbers(c), self.knots[c]) for c in columns if c in self.knots]
        for name, columns in CATEGORIES.items():
            parts[name] = [self._category(homes, column) for column in columns if column in self.levels]
        for name, keys in _squares(homes) if self.squares else ():
            known = self.squares[name]
            places = np.searchsorted(known, keys).clip(max=len(known) - 1)
            parts[name] = [_ones(np.where(known[places] == keys, places, -1), len(known))]
        parts |= {name: [ngrams.apply(homes.texts)] for name, ngrams in self.ngrams.items() if ngrams.terms}
        for name, centre in self.centres.items():
            vectors = homes.embeddings[name]
            parts[name] = [
                np.nan_to_num(vectors - centre) if vectors.shape[1] else np.zeros((len(vectors), len(centre)))
            ]
        return {name: some for name, some in parts.items() if some}

    @cached_property
    def _positions(self) -> dict[str, dict[str, int]]:
        return {column: {name: place for place, name in enumerate(names)} for column, names in self.levels.items()}

    def _category(self, homes: EnergyInputs, column: str) -> sparse.csr_array:
        codes, values = (
            distinct_cells(homes.table[column]) if column in homes.table else (np.full(len(homes.table), -1), [])
        )
        known = np.array([*(self._positions[column].get(str(value), -1) for value in values), -1])
        return _ones(known[codes][:, None], len(self.levels[column]))


def _ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """One rising column between each two knots, so that a linear fit is a broken line; and one for `missing`."""
    ramps = ((values[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1) - 0.5
    return np.column_stack([np.nan_to_num(ramps), np.isnan(values) / 2]) / np.sqrt(len(knots))


def _squares(homes: EnergyInputs) -> Iterator[tuple[str, np.ndarray]]:
    """For each block, the number of each home's square in every grid; -1 without coordinates."""
    north = 111.2 * homes.numbers("lat")
    east = 111.2 * homes.numbers("lon") * np.cos(np.radians(homes.numbers("lat").round()))
    for name, sides in SQUARES.items():
        grids = [(side, shift / GRIDS) for side in sides for shift in range(GRIDS)]
        keys = [
            ((np.floor(north / side + shift) + 2**20) * 2**21 + np.floor(east / side + shift) + 2**20) * len(grids)
            + grid
            for grid, (side, shift) in enumerate(grids)
        ]
        yield name, np.nan_to_num(np.column_stack(keys), nan=-1).astype(np.int64)


def _ones(columns: np.ndarray, width: int) -> sparse.csr_array:
    """A one in each of a row's columns, except those that are -1."""
    known = columns >= 0
    starts = np.append(0, known.sum(axis=1).cumsum())
    return sparse.csr_array((np.ones(starts[-1]), columns[known], starts), shape=(len(columns), width))
