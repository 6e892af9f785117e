"""Finds the mentions of facts in an ad, by the rules of its language."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from multimodal_avm.schema import ADDED_FACTS, AREAS, BOOLEAN_FACTS, YEARS
from multimodal_avm.text.mentions import HOMES, NOT_HOMES, Mention, Value, is_possible
from multimodal_avm.text.rules.areas import area_mentions
from multimodal_avm.text.rules.chart import BUILDING, OUTSIDE, ROOM, Chart
from multimodal_avm.text.rules.language import CONFIDENCE, NTH, Rule
from multimodal_avm.text.tokens import AREA

# These may be for sale apart, or nearby.
_CAN_BE_OPTIONAL = (*BOOLEAN_FACTS, "bedrooms")
_COUNTED = ("bedrooms", "bathrooms")
# The home's and the plot's areas have a reader of their own.
_ADDED_AREAS = [field for field in AREAS if field in ADDED_FACTS]


def rule_mentions(chart: Chart) -> list[Mention]:
    mentions = [
        *(in_context(chart, _mention(chart, *match)) for match in _longest_matches(chart)),
        *(area_mentions(chart) if chart.language.has_rules else ()),
    ]
    times = Counter(mention.field for mention in mentions)
    lived_in = times["bedrooms"] > 0 or any(mention.is_type(HOMES) for mention in mentions)
    return [m if _holds(m, times[m.field], lived_in) else m._replace(value=None) for m in mentions]


def _holds(mention: Mention, times_mentioned: int, lived_in: bool) -> bool:
    if mention.is_type(NOT_HOMES):  # `plot with an old house`, `office made into a flat`
        return not lived_in
    # `bathroom` implies that there is one only if the ad does not go on to another.
    if mention.field in _COUNTED and mention.value == 1 and mention.confidence < CONFIDENCE["stated"]:
        return times_mentioned == 1
    return mention.value is not None and is_possible(mention.field, mention.value)


def _longest_matches(chart: Chart) -> Iterator[tuple[int, int, Rule]]:
    """Of a field's matches, those that lie within no other. A stated fact is hidden only by another, or an `ignore`."""
    by_field = defaultdict(set)
    for match in chart.matches():
        by_field[match[2].field].add(match)
    for matches in by_field.values():
        covered = hidden = 0
        for start, end, rule in sorted(matches, key=_widest_first):
            is_implied = rule.confidence < CONFIDENCE["stated"]
            if end > (covered if is_implied else hidden):
                yield start, end, rule
                covered = max(covered, end)
                hidden = hidden if is_implied else max(hidden, end)


def _widest_first(match: tuple[int, int, Rule]) -> tuple[int, int, bool, float, int]:
    start, end, rule = match
    return start, -end, rule.value is not None, -rule.confidence, rule.order


def _mention(chart: Chart, start: int, end: int, rule: Rule) -> Mention:
    return Mention(
        rule.field, _number(chart, start, end, rule) if rule.scale else rule.value, start, end, rule.confidence
    )


def in_context(chart: Chart, mention: Mention) -> Mention:
    """A mention, once negation, mere possibility and its subject are allowed for."""
    field, value, start, end, _ = mention
    if value is None or chart.is_unreal(start) or (field in _CAN_BE_OPTIONAL and chart.is_optional(end)):
        value = None
    elif field != "property_type" and chart.is_denied(start, end):
        value = False if field in BOOLEAN_FACTS else "none" if field == "renovation" else None
    elif field in ("renovation", "renovation_year", "condition", "floor", "sitting_tenant"):
        value = _of_its_subject(chart, start, end, field, value)
    return mention._replace(value=value)


def _number(chart: Chart, start: int, end: int, rule: Rule) -> float | None:
    # In `Bedrooms: 3 Bathrooms: 2`, the 3 is not the bathrooms'.
    if chart.words[start - 1] == ":" == "".join(chart.words[end : end + 1]) and end + 1 in chart.tokens.values:
        return None
    takes_area = rule.field in _ADDED_AREAS
    positions = [position for position in range(start, end) if takes_area or chart.words[position] != AREA]
    if takes_area:
        positions.sort(key=lambda position: chart.words[position] != AREA)
    elif rule.field in YEARS:
        positions = [position for position in positions if "@year" in chart.terms[position]]
    elif rule.field == "floor":  # in `es una 3ª`, `una` is no floor
        positions.sort(key=lambda position: NTH not in chart.terms[position])
    numbers = [number for number in map(chart.number, positions) if number is not None]
    return numbers[0] * (rule.scale or 1) + float(rule.value or 0) if numbers else None


def _of_its_subject(chart: Chart, start: int, end: int, field: str, value: Value) -> Value | None:
    if field in ("floor", "sitting_tenant"):
        # The garage's floor, or its tenant, is not the home's.
        things = (chart.thing(position) for position in chart.before(start, 6 if field == "floor" else 3))
        of_outside = next(filter(None, things), None) == OUTSIDE
        return None if of_outside and (value is True or float(value) <= 0) else value
    subject = chart.subject(start, end)
    if subject == ROOM and field == "renovation":
        return "partial" if value == "full" else value
    return None if subject == ROOM or (subject == BUILDING and value not in ("new", "unfinished")) else value
