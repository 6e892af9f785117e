"""Learns a market's wording from its own ads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.text import EncodedText
from multimodal_avm.text.masking import masked_ads, prose_rows
from multimodal_avm.text.mentions import Value, best_mentions, same_value
from multimodal_avm.text.ner.examples import FIELDS, Example, Targets
from multimodal_avm.text.ner.head import OFFSETS, REACH, Head, sigmoid, starter_head, word_features
from multimodal_avm.text.ner.reader import LEAST_CHANCE, ProseReader, Trust, additions, model_mentions
from multimodal_avm.text.ner.weak_labels import Fields, weak_examples
from multimodal_avm.text.reading import ReadAd

MOST_ADS, MOST_WORDS = 2000, 100_000

_ROUNDS, _RANDOM_WORDS, _HARD_WORDS = 3, 3000, 2500
_STEPS, _BATCH, _RATE = 150, 256, 0.1
_PULL = 2.0  # towards the starting weights, as a share of one word's loss
_SILENT = -9.0  # the bias of a label that has learned nothing

_FEWEST_ADS = 20
_GUESS_CHANCE = 0.03
_FEWEST_RIGHT, _LEAST_PRECISION = 3, 0.65
_BREAK_EVEN = 0.4  # under a half, as the portal's fields are often wrong themselves


def fit_head(
    examples: Sequence[Example], encoded: Iterable[EncodedText], targets: Targets, start: Head | None, seed: int
) -> Head:
    """Logistic regression that is held close to `start`, so that what the examples lack is not forgotten."""
    random = np.random.default_rng(seed)
    features, wanted = _stack(examples, encoded, targets)
    head = anchor = with_labels(start, targets.labels, features.shape[1])
    rows = np.union1d(np.flatnonzero((wanted > 0).any(axis=1)), random.permutation(len(features))[:_RANDOM_WORDS])
    # Nearly all words state nothing. Each round adds those that the last got most wrong.
    for turn in range(_ROUNDS):
        if turn:
            worst = np.fmax.reduce(sigmoid(head.logits(features)) - wanted, axis=1, initial=0)
            rows = np.union1d(rows, np.argsort(-worst, kind="stable")[:_HARD_WORDS])
        rows = rows[(rows >= REACH) & (rows < len(features) - REACH)]
        head = _descend(head, anchor, features, wanted, rows, random)
    return head


def with_labels(start: Head | None, labels: list[str], features: int) -> Head:
    """A head for these labels, with the weights of `start` for those that it has."""
    weights = np.zeros((len(OFFSETS), features, len(labels)), np.float32)
    bias = np.full(len(labels), _SILENT, np.float32)
    for column, label in enumerate(labels):
        if start and label in start.labels:
            weights[:, :, column] = start.weights[:, :, start.labels.index(label)]
            bias[column] = start.bias[start.labels.index(label)]
    return Head(labels, weights, bias)


def _stack(
    examples: Sequence[Example], encoded: Iterable[EncodedText], targets: Targets
) -> tuple[np.ndarray, np.ndarray]:
    """All the ads' words in one array, with empty rows between ads so that none is another's neighbour."""
    rows = sum(len(example.ad.tokens.words) + REACH for example in examples) + REACH
    features, wanted = np.zeros((0, 0), np.float32), np.full((rows, len(targets.labels)), np.nan, np.float32)
    start = REACH
    for example, states in zip(examples, encoded, strict=True):
        own = word_features(example.ad.tokens, states)
        if not features.size:
            features = np.zeros((rows, own.shape[1]), np.float32)
        features[start : start + len(own)], wanted[start : start + len(own)] = own, targets.of(example)
        start += len(own) + REACH
    return features, wanted


def _descend(
    head: Head, anchor: Head, features: np.ndarray, wanted: np.ndarray, rows: np.ndarray, random: np.random.Generator
) -> Head:
    """Adam on batches of `rows`, with the bias as a last row of the weights."""
    weights, held = (np.vstack([*part.weights, part.bias]) for part in (head, anchor))
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, _STEPS + 1):
        batch = random.choice(rows, _BATCH)
        inputs = features[batch[:, None] + OFFSETS].reshape(_BATCH, -1)
        errors = np.nan_to_num(sigmoid(inputs @ weights[:-1] + weights[-1]) - wanted[batch]) / _BATCH
        pull = _PULL / len(rows) * (weights[:-1] - held[:-1])
        gradient = np.vstack([inputs.T @ errors + pull, errors.sum(axis=0)])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = _RATE * (1 - step / (_STEPS + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        weights -= rate * mean / (np.sqrt(square) + 1e-3)
    return Head(head.labels, weights[:-1].reshape(head.weights.shape), weights[-1])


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
