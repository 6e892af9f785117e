"""Reads the prose of a table of ads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.evidence import evidence_table
from multimodal_avm.text.masking import masked_ads, texts_of
from multimodal_avm.text.reading import ReadAd


@dataclass
class ProseReader:
    """What training learned of a market's wording."""


@dataclass
class Prose:
    texts: list[str]  # cleaned and masked; "" where there is none
    embeddings: np.ndarray  # NaN where there is no text; no columns if no row has any
    evidence: pd.DataFrame
    refusals: dict[int, str]


def read_prose(listings: pd.DataFrame, encoders: Encoders, reader: ProseReader | None = None) -> Prose:
    ads, refusals = masked_ads(listings)
    rows = [row for row, ad in ads.items() if ad.text]
    embeddings = np.empty((len(listings), 0), np.float32)
    if rows:
        found = np.stack([encoded.embedding for encoded in encoders.text.encode([ads[row].text for row in rows])])
        embeddings = np.full((len(listings), found.shape[1]), np.nan, np.float32)
        embeddings[rows] = found
    return Prose(
        texts_of(ads, len(listings)),
        embeddings,
        evidence_table(claim for row, ad in ads.items() for claim in ReadAd.of(ad).rule_claims(row)),
        refusals,
    )


def learn_prose(listings: pd.DataFrame, encoders: Encoders, fields: pd.DataFrame, seed: int) -> ProseReader:
    return ProseReader()
