"""Labels ads without a person: by the rules and by the portal's fields, each weighed by its estimated accuracy."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from multimodal_avm.schema import NUMERIC_FACTS, YES_OR_NO
from multimodal_avm.text.mentions import Mention, Value, best_mentions, is_possible, same_value
from multimodal_avm.text.ner.examples import FIELDS, SMALL_NUMBERS, Example
from multimodal_avm.text.reading import ReadAd
from multimodal_avm.text.tokens import COUNT, Tokens

Fields = dict[str, Value]

_GUESS, _LEAST_GUESS_ACCURACY = "guess", 0.7
_STEM = 5
_CHANCE_SAMPLE = 200
_LUCK = 1.5  # standard deviations
_LEAST_CHANCE = 0.15
_FEWEST_ADS = 5
# Thousands of words are tried against each value, so the bar for one is high.
_LEAST_SCORE, _LEAST_WORD_ACCURACY, _WORDS_A_VALUE = 3.6, 0.7, 3
# Until the fields say otherwise, rules and fields are taken to agree this often, as if on this many ads.
_PRIOR_AGREEMENT, _PRIOR_ADS = 0.92, 10


def aligned_mentions(
    ads: Sequence[Tokens], fields: Sequence[Fields], guesses: Sequence[Sequence[Mention]]
) -> list[list[Mention]]:
    """For each ad, the places that state its fields, each with the chance that it does.

    `guesses` are another head's mentions. They are one more cue, trusted as far as the fields bear them out.
    """
    mentions: list[dict[tuple[str, Value | None, int], Mention]] = [{} for _ in ads]
    phrases = [_phrases(tokens) for tokens in ads]
    for field in sorted(FIELDS.intersection(field for stated in fields for field in stated)):
        values = [stated.get(field) for stated in fields]
        candidates = [
            _Candidate(ad, guess, [(_GUESS, guess.confidence > 0.4, guess.start in ads[ad].values)])
            for ad, guessed in enumerate(guesses)
            for guess in guessed
            if guess.field == field
        ]
        found = [*_reliable([*candidates, *(_numbers(field, ads, guesses) if field in NUMERIC_FACTS else ())], values)]
        if field not in NUMERIC_FACTS or field in SMALL_NUMBERS:
            found += _words(field, phrases, values)
        for ad, mention in sorted(found, key=lambda entry: entry[1].confidence):
            mentions[ad][field, mention.value, mention.start] = mention
    return [_one_field_a_number(list(found.values())) for found in mentions]


class _Candidate(NamedTuple):
    ad: int
    mention: Mention
    cues: list[tuple]


def _numbers(field: str, ads: Sequence[Tokens], guesses: Sequence[Sequence[Mention]]) -> Iterator[_Candidate]:
    for ad, (tokens, guessed) in enumerate(zip(ads, guesses, strict=True)):
        # A word that was taken for `two` bedrooms may count the bathrooms instead.
        in_words = [guess for guess in guessed if guess.field in SMALL_NUMBERS and field in SMALL_NUMBERS]
        numbers = {
            guess.start: float(guess.value or 0) for guess in sorted(in_words, key=lambda guess: guess.confidence)
        }
        for position, number in (numbers | tokens.values).items():
            if is_possible(field, number):
                kind = tokens.words[position] if position in tokens.values else COUNT
                before = [word[:_STEM] for word in tokens.words[max(position - 2, 0) : position]]
                after = [word[:_STEM] for word in tokens.words[position + 1 : position + 3]]
                cues = [("before", *before[-1:]), ("before", *before), ("after", *after[:1]), ("after", *after)]
                cues += [] if kind == COUNT else [()]  # a unit or a year is a cue by itself
                mention = Mention(field, number, position, position + 1, 0)
                yield _Candidate(ad, mention, [(kind, cue) for cue in dict.fromkeys(cues)])


def _reliable(candidates: list[_Candidate], values: Sequence[Value | None]) -> Iterator[tuple[int, Mention]]:
    sample = [value for value in values if value is not None][:_CHANCE_SAMPLE]
    chances: dict[Value | None, float] = {}  # of matching some other ad's field
    tallies: dict[tuple, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for ad, (field, value, *_), cues in candidates:
        if value not in chances:
            chances[value] = (sum(same_value(field, value, other) for other in sample) + 0.5) / (len(sample) + 1)
        for cue in cues if values[ad] is not None else ():
            tallies[cue] += (1, same_value(field, value, values[ad]), chances[value])
    accuracies = {cue: _accuracy(cue[0] == _GUESS, *tally.tolist()) for cue, tally in tallies.items()}
    # `on 2` is often the floor, but `2 months` never is.
    idle = {
        cue for cue, (seen, borne_out, expected) in tallies.items() if seen >= _FEWEST_ADS and borne_out <= expected
    }
    for ad, mention, cues in candidates:
        accuracy = max(accuracies.get(cue, 0) for cue in cues)
        if accuracy < _LEAST_GUESS_ACCURACY and not idle.isdisjoint(cues):
            continue
        if values[ad] is None:
            chance = accuracy
        elif same_value(mention.field, mention.value, values[ad]):
            chance = accuracy / (accuracy + (1 - accuracy) * chances[mention.value])
        else:
            chance = accuracy**2  # fields are wrong too, so a good cue is still believed
        if chance > _LEAST_CHANCE:
            yield ad, mention._replace(confidence=chance)


def _accuracy(is_guess: bool, seen: float, borne_out: float, expected: float) -> float:
    """The share of a cue's uses that state the field, or 0 if luck could explain them."""
    # A guess rests on what the words mean, so it need not beat chance: nearly every flat has one bathroom.
    if is_guess and borne_out / (seen + 2) >= _LEAST_GUESS_ACCURACY:
        return borne_out / (seen + 2)
    luck = _LUCK * math.sqrt(expected * (1 - expected / seen)) + 1
    return (borne_out - expected) / (seen - expected + 1) if borne_out - expected > luck else 0


def _one_field_a_number(mentions: list[Mention]) -> list[Mention]:
    """A 2 that matches both the bedrooms and the bathrooms is the one that its cue points to."""
    counts = [mention for mention in mentions if mention.field in NUMERIC_FACTS]
    odds = [mention.confidence / (1.001 - mention.confidence) for mention in counts]
    totals: dict[int, float] = defaultdict(lambda: 1)
    for mention, own in zip(counts, odds, strict=True):
        totals[mention.start] += own
    shared = (count._replace(confidence=own / totals[count.start]) for count, own in zip(counts, odds, strict=True))
    return [*shared, *(mention for mention in mentions if mention.field not in NUMERIC_FACTS)]


def _phrases(tokens: Tokens) -> dict[tuple[str, ...], int]:
    """Where each word and each pair of words first stands."""
    found: dict[tuple[str, ...], int] = {}
    for position, word in enumerate(tokens.words):
        if word.isalpha():
            found.setdefault((word,), position)
            if tokens.words[position - 1].isalpha():
                found.setdefault((tokens.words[position - 1], word), position - 1)
    return found


def _words(
    field: str, phrases: Sequence[dict[tuple[str, ...], int]], values: Sequence[Value | None]
) -> Iterator[tuple[int, Mention]]:
    # Portals often leave a box empty for `no`.
    ads = [ad for ad, value in enumerate(values) if value is not None or field in YES_OR_NO]
    seen = Counter(phrase for ad in ads for phrase in phrases[ad])
    for value, count in Counter(values[ad] for ad in ads).items():
        if value is None or count < _FEWEST_ADS or count == len(ads):
            continue
        holders, base = [ad for ad in ads if values[ad] == value], count / len(ads)
        scored = []
        for phrase, borne_out in Counter(phrase for ad in holders for phrase in phrases[ad]).items():
            uses = seen[phrase]
            accuracy = (borne_out / (uses + 1) - base) / (1 - base)
            if borne_out >= _FEWEST_ADS and accuracy >= _LEAST_WORD_ACCURACY:
                scored.append(
                    ((borne_out - uses * base) / math.sqrt(uses * base * (1 - base)), -len(phrase), phrase, accuracy)
                )
        for score, _, phrase, accuracy in sorted(scored, reverse=True)[:_WORDS_A_VALUE]:
            for ad in holders if score >= _LEAST_SCORE else ():
                if (start := phrases[ad].get(phrase)) is not None:
                    yield ad, Mention(field, value, start, start + len(phrase), accuracy)


def weak_examples(ads: Sequence[ReadAd], fields: Sequence[Fields], guesses: Sequence[list[Mention]]) -> list[Example]:
    """`guesses` are the starter head's mentions, which can carry its wording over to a new language."""
    by_language = defaultdict(list)
    for position, ad in enumerate(ads):
        by_language[ad.language.name].append(position)
    examples: dict[int, Example] = {}
    for positions in by_language.values():
        labelled = _in_one_language(*([part[at] for at in positions] for part in (ads, fields, guesses)))
        examples.update(zip(positions, labelled, strict=True))
    return [examples[position] for position in range(len(ads))]


def _in_one_language(ads: list, fields: list, guesses: list) -> Iterator[Example]:
    accuracy = _rule_accuracy(ads, fields)
    aligned = aligned_mentions([ad.tokens for ad in ads], fields, guesses)
    for ad, stated, matches in zip(ads, fields, aligned, strict=True):
        if ad.chart is None:
            yield Example(ad, matches, FIELDS.intersection(stated))
            continue
        by_rules = [
            _weighed(mention, stated, accuracy[mention.field]) for mention in ad.mentions if mention.value is not None
        ]
        # Where the rules have read a field, a word that merely goes with its value adds only noise.
        read = {mention.field for mention in ad.mentions}
        seen = {(mention.field, position) for mention in ad.mentions for position in range(mention.start, mention.end)}
        added = [
            match
            for match in matches
            if match.field in stated
            and same_value(match.field, match.value, stated[match.field])
            and (match.field, match.start) not in seen
            and (match.field not in read or (match.field in NUMERIC_FACTS and match.start in ad.tokens.values))
        ]
        yield Example(ad, [*by_rules, *added])


def _rule_accuracy(ads: list[ReadAd], fields: list[Fields]) -> dict[str, float]:
    """Two sources can't tell which of them errs, so each is given half of their disagreement."""
    both: Counter[str] = Counter()
    agreed: Counter[str] = Counter()
    for ad, stated in zip(ads, fields, strict=True):
        for field, mention in best_mentions(ad.mentions).items():
            if field in stated:
                both[field] += 1
                agreed[field] += same_value(field, mention.value, stated[field])
    return {
        field: ((agreed[field] + _PRIOR_AGREEMENT * _PRIOR_ADS) / (both[field] + _PRIOR_ADS)) ** 0.5 for field in FIELDS
    }


def _weighed(mention: Mention, stated: Fields, accuracy: float) -> Mention:
    """The chance that a rule is right, given that the portal's field agrees, differs or is empty."""
    if mention.field not in stated:
        return mention._replace(confidence=accuracy)
    if same_value(mention.field, mention.value, stated[mention.field]):
        return mention._replace(confidence=accuracy**2 / (accuracy**2 + (1 - accuracy) ** 2))
    return mention._replace(confidence=accuracy / (1 + accuracy))
