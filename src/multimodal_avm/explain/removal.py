"""What each sentence and each photo adds: the value, less the value of the ad read again without it.

So a sentence counts for the facts that only it states as well as for its wording.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.explain.passages import sentences, shown
from multimodal_avm.model.overrides import ComparableOverrides
from multimodal_avm.model.valuation import Valuation
from multimodal_avm.text.cleaning import Span
from multimodal_avm.text.masking.contacts import private_spans

# The ad is read once for each, so past these, sentences are removed in runs, and only the weightiest photos are tried.
MAX_SENTENCES, MAX_CHARACTERS, MAX_PHOTOS = 60, 200_000, 40


def copies_of(subject: Valuation, count: int) -> pd.DataFrame:
    return subject.reading.listings.iloc[[0] * count].reset_index(drop=True)


def read_variants(subject: Valuation, copies: pd.DataFrame) -> Valuation:
    """Each is still the same home. One that no longer looks it would otherwise go to a fit that knows its price."""
    read = Valuation.of(copies, subject.pipeline, subject.encoders.unrecorded(), subject.score)
    first = np.zeros(len(copies), int)
    overrides = subject.overrides and ComparableOverrides(subject.overrides.shifts[first])
    return replace(read, numbers=subject.numbers[first], routes=subject.routes[first], overrides=overrides)


@dataclass
class Sentence:
    column: str
    start: int
    end: int
    text: str
    money: float
    fields: list[str]  # the facts that change without it


def sentence_effects(subject: Valuation) -> list[Sentence]:
    """The one that moves the value most comes first."""
    ad = subject.reading.listings.iloc[0]
    cells = {column: ad[column] for column in schema.PROSE if pd.notna(ad.get(column))}
    limit = min(MAX_SENTENCES, max(MAX_CHARACTERS // (sum(map(len, cells.values())) or 1), 2))
    spans = [(column, span) for column, cell in cells.items() for span in _runs(sentences(cell), limit)]
    if not spans:
        return []
    copies = copies_of(subject, len(spans) + 1)
    for row, (column, (start, end)) in enumerate(spans):
        copies.loc[row, column] = f"{cells[column][:start]} {cells[column][end:]}"
    variants = read_variants(subject, copies)
    facts, private = variants.reading.facts.table.astype("str").fillna(""), {c: private_spans(cells[c]) for c in cells}
    changed = (facts != facts.iloc[-1]).to_numpy()
    found = [
        Sentence(column, *span, shown(cells[column], span, private[column]), money, facts.columns[lost].tolist())
        for (column, span), money, lost in zip(spans, _losses(variants), changed, strict=False)
        if not np.isnan(money)
    ]
    return sorted(found, key=lambda sentence: -abs(sentence.money))


def photo_effects(subject: Valuation) -> dict[str, float]:
    """By path, the one that moves the value most first."""
    photos = subject.reading.photo_results.photos
    tried = photos.nlargest(MAX_PHOTOS, "weight")["path"].tolist()
    if not tried:
        return {}
    copies = copies_of(subject, len(tried) + 1)
    copies["photos"] = [[path for path in photos["path"] if path != gone] for gone in (*tried, None)]
    losses = _losses(read_variants(subject, copies))
    found = [(path, money) for path, money in zip(tried, losses, strict=True) if not np.isnan(money)]
    return dict(sorted(found, key=lambda pair: -abs(pair[1])))


def _losses(variants: Valuation) -> list[float]:
    """The last variant is the ad as it is. NaN where the rest of the ad is too little to value."""
    return (variants.value[-1] - variants.value[:-1]).tolist()


def _runs(spans: list[Span], limit: int) -> list[Span]:
    step = -(-len(spans) // limit) or 1
    return [(spans[first][0], spans[first : first + step][-1][1]) for first in range(0, len(spans), step)]
