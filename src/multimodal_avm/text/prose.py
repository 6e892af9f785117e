"""Reads the prose of a table of ads: by rules, and by the head on the one text pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.text import EncodedText
from multimodal_avm.evidence import Claim, evidence_table
from multimodal_avm.reasons import Reason
from multimodal_avm.text.masking import MaskedAd, masked_ads, texts_of
from multimodal_avm.text.mentions import Mention
from multimodal_avm.text.ner.head import starter_head
from multimodal_avm.text.ner.reader import LEAST_CHANCE, ProseReader, believed, model_mentions
from multimodal_avm.text.reading import ReadAd


@dataclass
class Prose:
    texts: list[str]  # cleaned and masked; "" where there is none
    embeddings: np.ndarray  # NaN where there is no text; no columns if no row has any
    evidence: pd.DataFrame
    refusals: dict[int, Reason]


def read_prose(listings: pd.DataFrame, encoders: Encoders, reader: ProseReader | None = None) -> Prose:
    reader = reader or ProseReader()
    ads, refusals = masked_ads(listings)
    embeddings = np.empty((len(listings), 0), np.float32)
    claims: list[Claim] = [claim for row, ad in ads.items() if not ad.text for claim in ReadAd.of(ad).rule_claims(row)]
    for row, ad, encoded, found in read_ads(ads, encoders, reader):
        if not embeddings.shape[1]:
            embeddings = np.full((len(listings), len(encoded.embedding)), np.nan, np.float32)
        embeddings[row] = encoded.embedding
        claims += [*ad.rule_claims(row), *(ad.claim(row, mention, "ner") for mention in believed(reader, ad, found))]
    return Prose(texts_of(ads, len(listings)), embeddings, evidence_table(claims), refusals)


def read_ads(
    ads: dict[int, MaskedAd], encoders: Encoders, reader: ProseReader, least: float = LEAST_CHANCE
) -> Iterator[tuple[int, ReadAd, EncodedText, list[Mention]]]:
    """Each ad that has text, with the head's mentions. With no such ad, no encoder is loaded."""
    rows = [row for row, ad in ads.items() if ad.text]
    if rows:
        head = reader.head or starter_head(encoders.text.spec)
        for row, encoded in zip(rows, encoders.text.encode([ads[row].text for row in rows]), strict=True):
            ad = ReadAd.of(ads[row])
            yield row, ad, encoded, model_mentions(head, ad, encoded, least) if head else []
