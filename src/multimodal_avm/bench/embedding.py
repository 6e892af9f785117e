"""What the model sees of each ad, as one table for other tools."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.bench.sample import switched_off
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.extractor import FactExtractor
from multimodal_avm.features.inputs import ENERGY, VECTORS, Inputs
from multimodal_avm.space import load_city
from multimodal_avm.text.masking.contacts import redact

if TYPE_CHECKING:
    from multimodal_avm.avm import AVM

ROWS_AT_A_TIME = 50_000
PREFIXES = {"text": "text_embedding_", "photos": "photo_embedding_"}


def embed(listings: pd.DataFrame, config: Config, model: "AVM | None" = None) -> pd.DataFrame:
    """A row for each parsed ad, in order, with no price. A model brings its encoders, its heads and its city."""
    if model:
        pipeline, encoders = model.pipeline, model.encoders
        extractor, city, unread = pipeline.extractor, pipeline.city, pipeline.ignored
    else:
        extractor, encoders, unread = FactExtractor(), Encoders(config), [*config.model.drop, *switched_off(config)]
        city = load_city(config.model.space) if config.model.space else None
    ads, parts = listings.drop(columns=["price", *unread], errors="ignore"), []
    for start in range(0, len(ads), ROWS_AT_A_TIME):
        reading = extractor.transform(ads.iloc[start : start + ROWS_AT_A_TIME].reset_index(drop=True), encoders)
        inputs = Inputs.of(reading).in_city(city, config.space)
        inputs.table[ENERGY] = reading.energy[ENERGY]  # The value model's own is blind to the ordered facts.
        vectors = [
            pd.DataFrame(matrix, dtype=np.float32).add_prefix(PREFIXES.get(name, f"{name.removesuffix(VECTORS)}_"))
            for name, matrix in inputs.embeddings.items()
        ]
        parts.append(pd.concat([reading.listings["listing_id"], _redacted(inputs.table), *vectors], axis=1))
    return pd.concat(parts, ignore_index=True)


def _redacted(table: pd.DataFrame) -> pd.DataFrame:
    """A portal's own wording and the user's own columns are free text, which may hold a contact."""
    free = [name for name in table.select_dtypes("str") if name not in schema.COLUMNS]
    clean = {name: table[name].map({cell: redact(cell) for cell in table[name].dropna().unique()}) for name in free}
    return table.assign(**{name: cells.astype("str") for name, cells in clean.items()})
