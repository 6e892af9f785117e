"""Learns a market's wording from its own ads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.text import EncodedText
from multimodal_avm.text.masking import masked_ads, prose_rows
from multimodal_avm.text.mentions import Value, best_mentions, same_value
from multimodal_avm.text.ner.alignment import Fields
from multimodal_avm.text.ner.examples import FIELDS, Example, Targets
from multimodal_avm.text.ner.fitting import fit_head
from multimodal_avm.text.ner.head import Head
from multimodal_avm.text.ner.reader import LEAST_CHANCE, ProseReader, Trust, additions, model_mentions
from multimodal_avm.text.ner.starters import starter_head
from multimodal_avm.text.ner.weak_labels import weak_examples
from multimodal_avm.text.reading import ReadAd

MOST_ADS, MOST_WORDS = 2000, 100_000
_FEWEST_ADS = 20
_GUESS_CHANCE = 0.03
_FEWEST_RIGHT, _LEAST_PRECISION = 3, 0.65
_BREAK_EVEN = 0.4  # under a half, as the portal's fields are often wrong themselves


def learn_prose(listings: pd.DataFrame, encoders: Encoders, fields: pd.DataFrame, seed: int) -> ProseReader:
    """`fields` are the facts that the portal's own columns give. A sample of bounded size is used."""
    ads, stated = sampled_ads(listings, fields, seed, MOST_ADS, MOST_WORDS)
    if len(ads) < _FEWEST_ADS:
        return ProseReader()
    encoded = list(encoders.text.encode([ad.masked.text for ad in ads]))
    return learn(ads, stated, encoded, starter_head(encoders.text.spec), seed)


def sampled_ads(
    listings: pd.DataFrame, fields: pd.DataFrame, seed: int, most_ads: int, most_words: float
) -> tuple[list[ReadAd], list[Fields]]:
    """Ads with different texts, in random order, and their fields."""
    rows = np.random.default_rng(seed).permutation(prose_rows(listings))[:most_ads]
    records = fields.iloc[rows].reindex(columns=sorted(FIELDS)).to_dict("records")
    ads: dict[str, tuple[ReadAd, Fields]] = {}
    words = 0
    for position, masked in masked_ads(listings.iloc[rows])[0].items():
        if masked.text and masked.text not in ads:
            ad = ReadAd.of(masked)
            ads[masked.text] = ad, _stated(records[position])
            if (words := words + len(ad.tokens.words)) > most_words:
                break
    return [ad for ad, _ in ads.values()], [stated for _, stated in ads.values()]


def _stated(record: dict[str, Value]) -> Fields:
    return {field: value for field, value in record.items() if not pd.isna(value)}


def learn(
    ads: Sequence[ReadAd], fields: Sequence[Fields], encoded: Sequence[EncodedText], starter: Head | None, seed: int
) -> ProseReader:
    examples = labelled_weakly(ads, fields, encoded, starter)
    targets = Targets(examples, starter.labels if starter else ())
    if not targets.counts or not targets.labels:
        return ProseReader()
    head = fit_head(examples, encoded, targets, starter, seed)
    return ProseReader(head, _trust(head, ads, fields, encoded))


def labelled_weakly(
    ads: Sequence[ReadAd], fields: Sequence[Fields], encoded: Iterable[EncodedText], starter: Head | None
) -> list[Example]:
    guesses = [
        starter.mentions(ad.tokens, states, _GUESS_CHANCE) if starter and stated else []
        for ad, stated, states in zip(ads, fields, encoded, strict=True)
    ]
    return weak_examples(ads, fields, guesses)


def _trust(
    head: Head, ads: Sequence[ReadAd], fields: Sequence[Fields], encoded: Sequence[EncodedText]
) -> dict[str, dict[str, Trust]]:
    """Where the portal's own values bear out what the head adds to the rules."""
    outcomes = defaultdict(list)
    for ad, stated, states in zip(ads, fields, encoded, strict=True):
        for field, mention in best_mentions(additions(ad, model_mentions(head, ad, states)) if stated else []).items():
            if field in stated:
                is_right = same_value(field, mention.value, stated[field])
                outcomes[ad.language.name, field].append((mention.confidence, is_right))
    trust: dict[str, dict[str, Trust]] = defaultdict(dict)
    for (language, field), pairs in sorted(outcomes.items()):
        chances, right = np.array(sorted(pairs, reverse=True)).T
        # Less sure mentions are taken for as long as they are right about as often as not.
        count = int(np.argmax(np.cumsum(right - _BREAK_EVEN))) + 1
        precision = right[:count].sum() / (count + 1)
        if right[:count].sum() >= _FEWEST_RIGHT and precision >= _LEAST_PRECISION:
            least = (chances[count - 1] + chances[count]) / 2 if count < len(chances) else LEAST_CHANCE
            trust[language][field] = Trust(float(least), round(float(precision), 3))
    return dict(trust)
