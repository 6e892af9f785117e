"""Labels ads without a person: by the rules and by the portal's fields, each weighed by its estimated accuracy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from multimodal_avm.schema import NUMERIC_FACTS
from multimodal_avm.text.mentions import Mention, best_mentions, same_value
from multimodal_avm.text.ner.alignment import Fields, aligned_mentions
from multimodal_avm.text.ner.examples import FIELDS, Example
from multimodal_avm.text.reading import ReadAd

# Until the fields say otherwise, rules and fields are taken to agree this often, as if on this many ads.
_PRIOR_AGREEMENT, _PRIOR_ADS = 0.92, 10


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
