"""Reads by rules: one masked ad, or a portal's wording of a fact, such as `gaz collectif` under `heating`."""

from collections.abc import Iterator
from dataclasses import dataclass

from multimodal_avm.evidence import Claim, Origin
from multimodal_avm.schema import CHOICE_FACTS, DEFINITIONS, YES_OR_NO
from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.masking import MaskedAd
from multimodal_avm.text.masking.energy import energy_class, energy_statements
from multimodal_avm.text.mentions import HOMES, NOT_HOMES, Mention, Value, best_mentions, typed_value
from multimodal_avm.text.rules import rule_mentions
from multimodal_avm.text.rules.chart import Chart
from multimodal_avm.text.rules.language import CONFIDENCE, Language, identify, languages
from multimodal_avm.text.tokens import Tokens, tokenize

PROPERTY_TYPES = (*HOMES, *NOT_HOMES)

_LONGEST_CELL = 300
# Portals put these in one cell.
_TOGETHER = ({"heating", "heating_fuel"}, {"windows", "glazing"}, {"condition", "renovation"})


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
        chart = Chart(tokens, language) if language.has_phrases else None
        return cls(
            masked, tokens, language, chart if language.has_rules else None, rule_mentions(chart) if chart else []
        )

    def rule_claims(self, row: int) -> Iterator[Claim]:
        yield from (self.claim(row, mention, "rule") for mention in best_mentions(self.mentions).values())
        for stated in self.masked.classes:
            if grade := energy_class(stated.grade, self.language.rules.greek_energy_scale):
                place = self.masked.cell_span(*stated.span)
                yield Claim(row, "energy_class", grade, CONFIDENCE["stated"], "rule", *place, stated.words)
                break

    def claim(self, row: int, mention: Mention, origin: Origin) -> Claim:
        assert mention.value is not None
        start, end = self.tokens.starts[max(mention.start, 1)], self.tokens.ends[mention.end - 1]
        place = self.masked.cell_span(*self.masked.traced.original_span(start, end))
        return Claim(row, mention.field, mention.value, mention.confidence, origin, *place, self.masked.text[start:end])


def read_wording(column: str, cell: str) -> dict[str, Value]:
    """The facts that a cell states, as schema values; empty if its wording is unknown."""
    cell = cell[:_LONGEST_CELL].strip()
    if column == "energy_class":
        grades = [cell, *(statement.grade for statement in energy_statements(cell, fold(cell)) if statement.grade)]
        grade = next(filter(None, map(energy_class, grades)), None)
        return {column: grade} if grade else {}
    choices = PROPERTY_TYPES if column == "property_type" else CHOICE_FACTS.get(column, ())
    if named := [choice for choice in choices if choice.casefold() == cell.casefold().replace(" ", "_")]:
        return {column: named[0]}
    for words in DEFINITIONS[column].words.values() if column in DEFINITIONS else ():
        if named := [value for value, name in words.values.items() if fold(name) == fold(cell)]:
            return {column: typed_value(column, named[0])}
    tokens = tokenize(cell)
    is_yes_or_no = column in YES_OR_NO
    if is_yes_or_no and len(tokens.words) == 2 and tokens.values:
        return {column: tokens.values[1] > 0}
    likeliest = identify(tokens)
    ruled = sorted((known for known in languages().values() if known.has_phrases), key=lambda known: known != likeliest)
    readings = [_read_in(language, column, cell) for language in ruled]
    if not any(readings) and is_yes_or_no:
        answers = (_yes_or_no(language, word) for word in tokens.words[1:2] for language in ruled)
        readings = [{column: answer} for answer in answers if answer is not None]
    return max(readings, key=len, default={})


def _read_in(language: Language, column: str, cell: str) -> dict[str, Value]:
    heading = language.rules.columns.get(column)
    tokens = tokenize(f"{heading}: {cell}." if heading else f"{cell}.")
    found = best_mentions(rule_mentions(Chart(tokens, language)))
    wanted = next((group for group in _TOGETHER if column in group), {column})
    return {field: mention.value for field, mention in found.items() if field in wanted and mention.value is not None}


def _yes_or_no(language: Language, word: str) -> bool | None:
    terms = language.word(word).keys
    return True if "@yes" in terms else False if "@no" in terms else None
