"""What the energy proxy looks at, as blocks of sparse columns. Neither a price nor a stated class is among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm import schema
from multimodal_avm.facts.energy_prior import UNKNOWN_AGE, prior_scores
from multimodal_avm.photos import Album
from multimodal_avm.text import Prose
from multimodal_avm.text.ngrams import Ngrams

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


@dataclass
class Homes:
    table: pd.DataFrame  # facts, place and the photos' summary
    texts: list[str]
    embeddings: dict[str, np.ndarray]

    @classmethod
    def of(cls, facts: pd.DataFrame, prose: Prose, album: Album, listings: pd.DataFrame) -> "Homes":
        place = listings[[column for column in schema.PLACE if column in listings]]
        table = pd.concat([facts.drop(columns="energy_class"), place, album.summary], axis=1)
        return cls(table, prose.texts, {"text": prose.embeddings, "photos": album.ad_embeddings})

    def take(self, rows: np.ndarray) -> "Homes":
        embeddings = {name: vectors[rows] for name, vectors in self.embeddings.items()}
        return Homes(self.table.iloc[rows], [self.texts[row] for row in rows], embeddings)

    def numbers(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy(float) if column in self.table else np.full(len(self.table), np.nan)


@dataclass
class Inputs:
    """What the labelled homes had: anything else is ignored when estimating."""

    knots: dict[str, np.ndarray]
    levels: dict[str, list[str]]
    squares: dict[str, np.ndarray]
    ngrams: dict[str, Ngrams]
    centres: dict[str, np.ndarray]  # of the embeddings

    @classmethod
    def fit(cls, homes: Homes) -> "Inputs":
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

    def blocks(self, homes: Homes) -> dict[str, sparse.csr_array]:
        prior = np.nan_to_num(prior_scores(homes.table) - UNKNOWN_AGE)
        parts = {"prior": [sparse.csr_array(prior[:, None])]}
        for name, columns in NUMBERS.items():
            parts[name] = [_ramps(homes.numbers(c), self.knots[c]) for c in columns if c in self.knots]
        for name, columns in CATEGORIES.items():
            parts[name] = [self._category(homes, column) for column in columns if column in self.levels]
        for name, keys in _squares(homes) if self.squares else ():
            parts[name] = [
                _ones(self._places[name].get_indexer(keys.ravel()).reshape(keys.shape), len(self.squares[name]))
            ]
        parts |= {name: [ngrams.apply(homes.texts)] for name, ngrams in self.ngrams.items() if ngrams.terms}
        for name, centre in self.centres.items():
            vectors = homes.embeddings[name]
            shape = (len(vectors), len(centre))
            parts[name] = [sparse.csr_array(np.nan_to_num(vectors - centre) if vectors.shape[1] else shape)]
        return {name: sparse.hstack(block, format="csr", dtype=float) for name, block in parts.items() if block}

    @cached_property
    def _places(self) -> dict[str, pd.Index]:
        return {name: pd.Index(keys) for name, keys in self.squares.items()}

    def _category(self, homes: Homes, column: str) -> sparse.csr_array:
        codes, values = (
            pd.factorize(homes.table[column]) if column in homes.table else (np.full(len(homes.table), -1), [])
        )
        known = np.append(pd.Index(self.levels[column]).get_indexer([str(value) for value in values]), -1)
        return _ones(known[codes][:, None], len(self.levels[column]))


def _ramps(values: np.ndarray, knots: np.ndarray) -> sparse.csr_array:
    """One rising column between each two knots, so that a linear fit is a broken line; and one for `missing`."""
    ramps = ((values[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1) - 0.5
    return sparse.csr_array(np.column_stack([np.nan_to_num(ramps), np.isnan(values) / 2]) / np.sqrt(len(knots)))


def _squares(homes: Homes) -> Iterator[tuple[str, np.ndarray]]:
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
