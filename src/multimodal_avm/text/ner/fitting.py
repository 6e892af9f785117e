"""Fits the head on a frozen encoder, in seconds."""

from collections.abc import Iterable, Sequence

import numpy as np

from multimodal_avm.encoders.text import EncodedText
from multimodal_avm.text.ner.examples import Example, Targets
from multimodal_avm.text.ner.head import OFFSETS, REACH, Head, sigmoid, word_features

_ROUNDS, _RANDOM_WORDS, _HARD_WORDS = 3, 3000, 2500
_STEPS, _BATCH, _RATE = 150, 256, 0.1
_PULL = 2.0  # towards the starting weights, as a share of one word's loss
_SILENT = -9.0  # the bias of a label that has learned nothing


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
