"""Picks the ads that are most worth labelling, and writes them out to be labelled."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.files import atomic
from multimodal_avm.schema import PROSE
from multimodal_avm.text.masking import mask_ad, masked_ads
from multimodal_avm.text.masking.contacts import redact
from multimodal_avm.text.mentions import Mention, best_mentions
from multimodal_avm.text.ner.examples import label_of
from multimodal_avm.text.ner.reader import ProseReader
from multimodal_avm.text.prose import read_ads
from multimodal_avm.text.reading import ReadAd

_LEAST_CHANCE = 0.1
_NEAR_COPY = 0.97  # the cosine past which a second ad teaches nothing new


def uncertain_ads(listings: pd.DataFrame, encoders: Encoders, reader: ProseReader | None, count: int) -> pd.DataFrame:
    """`row`, `listing_id`, `uncertainty` and the `facts` in doubt, the most uncertain first."""
    scored = []
    for row, ad, encoded, found in read_ads(masked_ads(listings)[0], encoders, reader or ProseReader(), _LEAST_CHANCE):
        doubts = _doubts(ad, found)
        named = sorted((field for field in doubts if doubts[field] >= 0.5), key=doubts.__getitem__, reverse=True)
        direction = encoded.embedding / max(np.linalg.norm(encoded.embedding), 1e-9)
        scored.append((row, round(sum(doubts.values()), 2), " ".join(named), direction))
    chosen: list[tuple[int, float, str]] = []
    directions = np.zeros((min(count, len(scored)), len(scored[0][3]) if scored else 0), np.float32)
    for row, uncertainty, facts, direction in sorted(scored, key=lambda entry: -entry[1]):
        if len(chosen) < count and not (directions[: len(chosen)] @ direction > _NEAR_COPY).any():
            directions[len(chosen)] = direction
            chosen.append((row, uncertainty, facts))
    table = pd.DataFrame(chosen, columns=["row", "uncertainty", "facts"])
    table.insert(1, "listing_id", listings["listing_id"].to_numpy()[table["row"].to_numpy(int)])
    return table


def _doubts(ad: ReadAd, found: list[Mention]) -> dict[str, float]:
    """From 0 to 1 a field: how far the head is from the rules or, where they are silent, from being sure."""
    by_rules, by_head = best_mentions(ad.mentions), best_mentions(found)
    doubts = {}
    for field in sorted({*by_rules, *by_head}):
        if field not in by_rules:
            doubts[field] = min(2 * by_head[field].confidence, 1 if ad.chart else 2 - 2 * by_head[field].confidence)
        elif field in by_head and by_head[field].value != by_rules[field].value:
            doubts[field] = max(by_head[field].confidence, 0.5)
        else:
            doubts[field] = 0.5 * (1 - by_head[field].confidence) if field in by_head else 0.5
    return doubts


def write_for_labelling(listings: pd.DataFrame, rows: list[int], path: Path) -> None:
    """JSON Lines as `finetune text --labels` reads them, without contacts, and with the rules' spans to correct."""
    lines = []
    for row in rows:
        cells = listings.iloc[row].reindex(PROSE).dropna()
        text = redact("\n".join(cells))
        ad = ReadAd.of(mask_ad("", text))
        spans = []
        for mention in ad.mentions:
            if labelled := label_of(ad, mention):
                claim = ad.claim(row, mention._replace(start=labelled[1][0], end=labelled[1][-1] + 1), "rule")
                spans.append({"start": claim.start, "end": claim.end, "label": labelled[0]})
        spans.sort(key=lambda span: (span["start"], span["label"]))
        lines.append(
            json.dumps(
                {"listing_id": listings["listing_id"].iloc[row], "text": text, "spans": spans}, ensure_ascii=False
            )
        )
    with atomic(path) as scratch:
        scratch.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", errors="replace")
