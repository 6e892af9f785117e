"""Ads with labelled mentions, and the targets that they give each word."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multimodal_avm.schema import FACTS, NUMERIC_FACTS
from multimodal_avm.text.mentions import Mention, written_value
from multimodal_avm.text.reading import ReadAd

# The class is masked before the encoder sees the text.
FIELDS = frozenset(FACTS) - {"energy_class"}
# These have few values, and words can state them: `ground floor`, `two bedrooms`.
SMALL_NUMBERS = ("bedrooms", "bathrooms", "rooms", "floor")

_FEWEST_MENTIONS = 4


@dataclass(frozen=True)
class Example:
    ad: ReadAd
    mentions: list[Mention]  # whose confidence is the chance that the label is right
    fields: frozenset[str] = FIELDS  # those for which a word with no mention is known to state nothing


def label_of(ad: ReadAd, mention: Mention) -> tuple[str, list[int]] | None:
    """A mention's label, and the words that could carry it."""
    if mention.value is None or mention.field not in FIELDS:
        return None
    positions = range(mention.start, mention.end)
    if mention.field in NUMERIC_FACTS:
        if numbers := [position for position in positions if ad.tokens.values.get(position) == mention.value]:
            return mention.field, numbers[:1]
        if mention.field not in SMALL_NUMBERS:
            return None
    words = [position for position in positions if ad.tokens.words[position].isalpha()]
    return (f"{mention.field}={written_value(mention.value)}", words) if words else None


class Targets:
    """The labels that a set of examples teaches, and each example's targets."""

    def __init__(self, examples: Sequence[Example], known: Sequence[str] = ()) -> None:
        self._everywhere = Counter(word for example in examples for word in example.ad.tokens.words)
        self._within: Counter[tuple[str, str]] = Counter()
        self.counts: Counter[tuple[str, str]] = Counter()  # by language and label
        for example in examples:
            for mention in example.mentions:
                if mention.confidence > 0.5 and (labelled := label_of(example.ad, mention)):
                    self.counts[example.ad.language.name, labelled[0]] += 1
                    self._within.update((labelled[0], example.ad.tokens.words[position]) for position in labelled[1])
        self.labels = sorted({*known, *(label for language in self.languages for label in self.taught(language))})
        self._columns = {label: column for column, label in enumerate(self.labels)}
        self._fields = np.array([label.partition("=")[0] for label in self.labels], str)

    @property
    def languages(self) -> list[str]:
        return sorted({language for language, _ in self.counts})

    def taught(self, language: str) -> list[str]:
        return sorted(
            label for (of, label), count in self.counts.items() if of == language and count >= _FEWEST_MENTIONS
        )

    def of(self, example: Example) -> np.ndarray:
        """(words, labels): the chance that each holds, or NaN where that is not known."""
        words = example.ad.tokens.words
        targets = np.tile(np.where(np.isin(self._fields, list(example.fields)), 0, np.nan), (len(words), 1))
        for mention in example.mentions:
            labelled = label_of(example.ad, mention)
            if labelled and labelled[0] in self._columns:
                # The word that is most particular to the label carries it: `central`, not `heating`.
                label, positions = labelled
                carrier = max(positions, key=lambda p: self._within[label, words[p]] / (self._everywhere[words[p]] + 2))
                column = targets[:, self._columns[label]]
                column[positions] = np.where(column[positions] > 0, column[positions], np.nan)
                column[carrier] = mention.confidence
        return targets.astype(np.float32)
