"""Picks, from all that was read of some ads, what the value model may look at."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.facts.reading import Reading

ENERGY = "energy_efficient_p"
AS_WORDED = " as worded"
PROSE_AREA = "area in the prose"
NEVER_EMPTY = (PROSE_AREA, *schema.FLAGS)

_PLAIN = ("source", "date", *schema.PLACE)
_NOT_EXTRAS = (*schema.COLUMNS, schema.REJECTED, schema.DOUBTS)


@dataclass
class Inputs:
    """What is known of some ads, without their prices."""

    table: pd.DataFrame  # numbers, text, `lat`, `lon` and `date`
    texts: list[str]
    embeddings: dict[str, np.ndarray]  # NaN rows where an ad lacks the modality

    @classmethod
    def of(cls, reading: Reading) -> "Inputs":
        listings, facts = reading.listings, reading.facts.table
        columns = {name: listings[name] for name in (*extras_of(listings), *_PLAIN) if name in listings}
        for name, cells in facts.items():
            known = cells.fillna(False) if name in schema.FLAGS else cells
            columns[str(name)] = known.astype(float) if cells.dtype == "boolean" else known
        # A portal's own wording can say more than our values do: `townhouse`, or any word in a language we lack.
        columns |= {name + AS_WORDED: listings[name] for name in schema.WORDED_FACTS if name in listings}
        columns |= dict(reading.album.summary.items()) | {ENERGY: reading.energy[ENERGY].astype(float)}
        columns[PROSE_AREA] = _prose_area(reading)
        embeddings = {"text": reading.prose.embeddings, "photos": reading.album.ad_embeddings}
        return cls(pd.DataFrame(columns, copy=False), reading.prose.texts, embeddings)

    def take(self, rows: np.ndarray) -> "Inputs":
        embeddings = {name: matrix[rows] for name, matrix in self.embeddings.items()}
        return Inputs(self.table.iloc[rows].reset_index(drop=True), [self.texts[row] for row in rows], embeddings)

    def without(self, modalities: list[str]) -> "Inputs":
        """These ads as if they had no `text` or no `photos`, but for the facts read from them."""
        table = self.table.drop(columns=[n for n in self.table if "photos" in modalities and n.startswith("photo_")])
        embeddings = {name: matrix[:, :0] if name in modalities else matrix for name, matrix in self.embeddings.items()}
        return Inputs(table, [""] * len(table) if "text" in modalities else self.texts, embeddings)


def extras_of(listings: pd.DataFrame) -> list[str]:
    return [name for name in listings if name not in _NOT_EXTRAS]


def _prose_area(reading: Reading) -> np.ndarray:
    """The log of the area in the prose over that in the field, where they conflict: one of them is another area."""
    conflicts = reading.facts.conflicts
    conflicts = conflicts[conflicts["field"] == "area_m2"].sort_values("confidence", kind="stable")
    conflicts = conflicts.drop_duplicates("row", keep="last")
    rows, ratios = conflicts["row"].to_numpy(), np.zeros(len(reading.listings))
    ratios[rows] = np.log(conflicts["value"].to_numpy(float) / reading.facts.table["area_m2"].to_numpy()[rows])
    return ratios
