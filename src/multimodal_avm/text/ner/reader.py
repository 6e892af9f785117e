"""What is known of a market's wording, and how the head's mentions join the rules'."""

from dataclasses import dataclass, field

from multimodal_avm.encoders.text import EncodedText
from multimodal_avm.text.mentions import NOT_HOMES, Mention, best_mentions
from multimodal_avm.text.ner.head import Head
from multimodal_avm.text.reading import ReadAd
from multimodal_avm.text.rules import in_context
from multimodal_avm.text.rules.chart import Chart

LEAST_CHANCE = 0.15
_CHANCE_TO_ADD = 0.4
_MOST_CONFIDENCE = 0.85  # under a rule's
_TOPIC_REACH = 10
# Their topic word, such as `windows`, says nothing of the value.
_NAMED_APART = ("view", "orientation", "windows", "glazing", "heating", "heating_fuel")


@dataclass
class Trust:
    least_chance: float
    precision: float  # of the mentions that are at least that sure


@dataclass
class ProseReader:
    head: Head | None = None  # None for the encoder's starter head
    # By language, the fields in which the portal's own values bore out what the head adds.
    trust: dict[str, dict[str, Trust]] = field(default_factory=dict)


def model_mentions(head: Head, ad: ReadAd, encoded: EncodedText, least: float = LEAST_CHANCE) -> list[Mention]:
    """The head's own mentions. Where the language has rules, their negation and the like apply to these too."""
    found = head.mentions(ad.tokens, encoded, least)
    return [in_context(ad.chart, mention) for mention in found] if ad.chart else found


def additions(ad: ReadAd, found: list[Mention]) -> list[Mention]:
    """The head's mentions of fields that the rules left empty, in words that the rules have not judged."""
    if ad.chart is None:
        return found
    read = best_mentions(ad.mentions)
    judged = {(mention.field, position) for mention in ad.mentions for position in range(mention.start, mention.end)}
    numbers = {position for _, position in judged if position in ad.tokens.values}
    return [
        mention
        for mention in found
        if mention.confidence >= _CHANCE_TO_ADD
        and mention.field not in read
        and not mention.is_type(NOT_HOMES)
        and (mention.field, mention.start) not in judged
        and mention.start not in numbers
    ]


def believed(reader: ProseReader, ad: ReadAd, found: list[Mention]) -> list[Mention]:
    """At most one of the head's mentions a field: one that confirms the rules, or an addition that has support."""
    read, trust = best_mentions(ad.mentions), reader.trust.get(ad.language.name, {})
    kept = [mention for mention in found if mention.field in read and mention.value == read[mention.field].value]
    for mention in additions(ad, found):
        if (earned := trust.get(mention.field)) and mention.confidence >= earned.least_chance:
            kept.append(mention._replace(confidence=earned.precision * mention.confidence))
        elif ad.chart and _is_on_topic(ad.chart, mention):
            kept.append(mention)
    best = best_mentions(kept).values()
    return [mention._replace(confidence=min(round(mention.confidence, 3), _MOST_CONFIDENCE)) for mention in best]


def _is_on_topic(chart: Chart, mention: Mention) -> bool:
    """`city` is a view only near a word of seeing. A language lists such words for the fields that the head may add."""
    topic = f"@about_{mention.field}"
    near = [*chart.before(mention.start, _TOPIC_REACH, commas=True), *chart.after(mention.start, _TOPIC_REACH // 2)]
    if mention.field in _NAMED_APART and topic in chart.terms[mention.start]:
        return False
    return any(topic in chart.terms[position] for position in near)
