"""One ad, masked, cut into tokens and read by the rules of its language."""

from collections.abc import Iterator
from dataclasses import dataclass

from multimodal_avm.evidence import Claim, Origin
from multimodal_avm.text.masking import MaskedAd
from multimodal_avm.text.masking.energy import energy_class
from multimodal_avm.text.mentions import Mention, best_mentions
from multimodal_avm.text.rules import rule_mentions
from multimodal_avm.text.rules.chart import Chart
from multimodal_avm.text.rules.language import CONFIDENCE, Language, identify
from multimodal_avm.text.tokens import Tokens, tokenize


@dataclass(frozen=True, slots=True)
class ReadAd:
    masked: MaskedAd
    tokens: Tokens
    language: Language
    chart: Chart | None  # None in a language without rules
    mentions: list[Mention]

    @classmethod
    def of(cls, masked: MaskedAd, language: Language | None = None) -> "ReadAd":
        tokens = tokenize(masked.text)
        language = language or identify(tokens)
        chart = Chart(tokens, language) if language.has_rules else None
        return cls(masked, tokens, language, chart, rule_mentions(chart) if chart else [])

    def rule_claims(self, row: int) -> Iterator[Claim]:
        yield from (self.claim(row, mention, "rule") for mention in best_mentions(self.mentions).values())
        for stated in self.masked.classes:
            if grade := energy_class(stated.grade, greek=self.language.name == "el"):
                place = self.masked.cell_span(*stated.span)
                yield Claim(row, "energy_class", grade, CONFIDENCE["stated"], "rule", *place, stated.words)
                break

    def claim(self, row: int, mention: Mention, origin: Origin) -> Claim:
        assert mention.value is not None
        start, end = self.tokens.starts[max(mention.start, 1)], self.tokens.ends[mention.end - 1]
        place = self.masked.cell_span(*self.masked.traced.original_span(start, end))
        return Claim(row, mention.field, mention.value, mention.confidence, origin, *place, self.masked.text[start:end])
