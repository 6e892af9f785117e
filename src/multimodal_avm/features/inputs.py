"""Picks, from all that was read of some ads, what the value model may look at."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import SpaceConfig
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.frames import table_from, vector_columns
from multimodal_avm.space import City

ENERGY = "energy_efficient_p"
SOURCE = "source"
AS_WORDED = " as worded"
VECTORS = " (vectors)"  # ends the name of the embedding that a column of the user's holds
PROSE_AREA = "area in the prose"
VAGUENESS, OFF_THE_MAP = "geocode_km", "space_reason"
NEVER_EMPTY = (ENERGY, PROSE_AREA, *schema.FLAGS)

_PLAIN = (SOURCE, "date", *schema.PLACE)
_NOT_EXTRAS = (*schema.COLUMNS, schema.REJECTED, schema.DOUBTS)


@dataclass
class Inputs:
    """What is known of some ads, without their prices."""

    table: pd.DataFrame  # numbers, text, `lat`, `lon` and `date`
    texts: list[str]  # the words that say something of the home
    embeddings: dict[str, np.ndarray]  # NaN rows where an ad lacks the modality

    @classmethod
    def of(cls, reading: Reading) -> "Inputs":
        listings, facts = reading.cells, reading.facts.columns
        columns = {name: listings[name] for name in (*extras_of(listings), *_PLAIN) if name in listings}
        for name in schema.FACTS:
            cells = columns[name] = facts[name]
            if name in schema.YES_OR_NO:
                columns[name] = cells.to_numpy(float, na_value=0 if name in schema.FLAGS else np.nan)
        # A portal's own wording can say more than our values do: `townhouse`, or any word in a language we lack.
        columns |= {name + AS_WORDED: listings[name] for name in schema.WORDED_FACTS if name in listings}
        columns |= dict(reading.photo_results.summary.items())
        columns |= {ENERGY: reading.efficiency, PROSE_AREA: _prose_area(reading)}
        embeddings = {"text": reading.prose.embeddings, "photos": reading.photo_results.ad_embeddings}
        embeddings |= {name + VECTORS: matrix for name, matrix in vector_columns(listings).items()}
        return cls(table_from(columns, len(listings)), reading.wording, embeddings)

    def in_city(self, city: City | None, config: SpaceConfig) -> "Inputs":
        """With the city's features, and with coordinates for the ads that give only an address."""
        if city is None:
            return self
        found = city.describe(self.table, config).drop(columns="geocode_level")
        return replace(self, table=pd.concat([self.table.drop(columns=found.columns, errors="ignore"), found], axis=1))

    def embedding(self, name: str) -> np.ndarray:
        """It has no columns if no ad has it."""
        return self.embeddings.get(name, np.zeros((len(self.table), 0)))

    def take(self, rows: np.ndarray) -> "Inputs":
        embeddings = {name: matrix[rows] for name, matrix in self.embeddings.items()}
        return Inputs(self.table.iloc[rows].reset_index(drop=True), [self.texts[row] for row in rows], embeddings)

    def without(self, modalities: list[str]) -> "Inputs":
        """These ads as if they had no `text` or no `photos`, but for the facts read from them."""
        table = self.table.drop(columns=[name for name in self.table if any(is_from(one, name) for one in modalities)])
        embeddings = {name: matrix[:, :0] if name in modalities else matrix for name, matrix in self.embeddings.items()}
        return Inputs(table, [""] * len(table) if "text" in modalities else self.texts, embeddings)


def is_from(modality: str, column: str) -> bool:
    return modality == "photos" and column.startswith("photo_")


def extras_of(listings: pd.DataFrame) -> list[str]:
    """The file's own columns of numbers and of text."""
    return [name for name in listings.columns.tolist() if name not in _NOT_EXTRAS and listings[name].dtype != object]


def _prose_area(reading: Reading) -> np.ndarray:
    """The log of the area in the prose over that in the field, where they conflict: one of them is another area."""
    ratios, facts = np.zeros(len(reading.listings)), reading.facts
    surest = {row: area for row, area, _ in sorted(facts.other_areas, key=lambda claim: claim[2])}
    if rows := list(surest):
        ratios[rows] = np.log(list(surest.values()) / facts.columns["area_m2"][rows])
    return ratios
