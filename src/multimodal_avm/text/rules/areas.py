"""Tells the home's area from the plot's, a room's, a balcony's or a storeroom's."""

from collections.abc import Iterator

from multimodal_avm.text.mentions import Mention
from multimodal_avm.text.rules.chart import BUILDING, HOME, PLOT, ROOM, Chart
from multimodal_avm.text.tokens import AREA, COUNT

_SMALLEST_HOME = 9
_LARGEST_BEDROOM = 32
_REACH = 24


def area_mentions(chart: Chart) -> Iterator[Mention]:
    for start, end, area in _areas(chart):
        owner, named = _owner(chart, start, end, area)
        if chart.is_unreal(start, end) or "/" in chart.words[start - 1]:
            yield Mention("area_m2", None, start, end, 0.9)
        elif owner == PLOT:
            yield Mention("lot_m2", area, start, end, 0.9)
        elif owner in (HOME, None) and area >= _SMALLEST_HOME:
            near = [*chart.before(start, 4), *chart.after(end, 2)]
            is_main = any("@main_size" in chart.terms[position] for position in near)
            if owner == HOME or named or area > _LARGEST_BEDROOM or start < _REACH:
                yield Mention("area_m2", area, start, end, 0.92 if is_main else 0.9 if owner or named else 0.75)
        elif owner == BUILDING and named:
            yield Mention("area_m2", area, start, end, 0.6)
        else:
            yield Mention("area_m2", None, start, end, 0.9)


def _areas(chart: Chart) -> Iterator[tuple[int, int, float]]:
    for position, value in chart.tokens.values.items():
        if chart.words[position] == AREA or "@bare_area" in chart.terms[position]:
            yield position, position + 1, value
    for position, terms in enumerate(chart.terms):
        if "@square_metres" in terms and "@square_metres" not in chart.terms[position - 1]:
            yield from _spelled_area(chart, position)


def _spelled_area(chart: Chart, unit: int) -> Iterator[tuple[int, int, float]]:
    numbers = []
    for position in chart.before(unit, 5):
        if COUNT in chart.terms[position] and position not in chart.tokens.values:
            numbers.append(position)
        elif "@and" not in chart.terms[position]:
            break
    total = 0.0
    for position in reversed(numbers):
        number = chart.number(position) or 0
        total = total * number if 0 < total < 10 and number in (20, 100) else total + number
    if numbers:
        yield numbers[-1], unit, total


def _owner(chart: Chart, start: int, end: int, area: float) -> tuple[str | None, bool]:
    """What the area is said of, and whether a word such as `surface` names it."""
    named = any("@size" in chart.terms[position] for position in chart.after(end, 1))
    if owner := _owner_after(chart, end):
        return owner, named
    for position in chart.before(start, _REACH, commas=True):
        thing = chart.thing(position)
        if "@home_size" in chart.terms[position] and thing is None and start - position < 4:
            return HOME, True
        if thing and not (thing == ROOM and area > _LARGEST_BEDROOM and chart.is_counted(position)):
            return thing, named
        if named and chart.words[position] == AREA:  # `on a plot of 900 m², with an area of 120 m²`
            break
        named = named or "@size" in chart.terms[position]
    return None, named


def _owner_after(chart: Chart, end: int) -> str | None:
    """As in `30 m² of terrace`, `80 m² habitable` or, where nouns may follow bare, `30 m² private terrace`."""
    if "@home_size" in chart.terms[end]:
        return HOME
    if "@of" in chart.terms[end]:
        positions = list(chart.after(end + 1, 2))
    elif chart.language.data.get("nouns_follow_areas"):
        positions = list(chart.after(end, 4))
    else:
        return None
    for position in positions:
        terms = chart.terms[position]
        if "@home_size" in terms:
            return HOME
        if (thing := chart.thing(position)) and not chart.is_counted(position):
            return thing
        if terms & {"@and", "@turn", "@place", "@of", "+", ":"}:
            break
    return None
