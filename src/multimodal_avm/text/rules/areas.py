"""Tells the home's area from the plot's, a storey's, a room's, a balcony's or a storeroom's."""

from collections.abc import Iterator

from multimodal_avm.text.mentions import Mention
from multimodal_avm.text.rules.chart import BUILDING, HOME, PLOT, ROOM, Chart
from multimodal_avm.text.tokens import AREA, COMMA, COUNT, STOP

STOREY = "@storey"

_SMALLEST_HOME = 9
_LARGEST_BEDROOM = 32
_LARGEST_BALCONY = 50
_REACH = 30


def area_mentions(chart: Chart) -> Iterator[Mention]:
    storeys = []
    for order, (start, end, area) in enumerate(_areas(chart)):
        owner, named = _owner(chart, start, end, area)
        if order == 0 and owner != PLOT and not _owner_after(chart, end) and _is_of_the_whole(chart, start, area):
            owner = HOME
        mention = Mention("area_m2", area, start, end, 0.9)
        if chart.is_unreal(start, reach=4) or chart.words[start - 1] == "/" or "@apiece" in chart.terms[end]:
            yield mention._replace(value=None)
        elif owner == PLOT:
            yield mention._replace(field="lot_m2")
        elif owner == STOREY:
            storeys.append(mention)
            yield mention._replace(value=None)
        elif (
            owner in (HOME, None)
            and area >= _SMALLEST_HOME
            and (owner or named or area > _LARGEST_BEDROOM or start < 9 or chart.words[start - 1] == STOP)
        ):
            yield _of_home(chart, mention, sure=bool(owner or named))
        elif owner == BUILDING and (named or start < _REACH):
            yield mention._replace(confidence=0.6)
        else:
            yield mention._replace(value=None)
    if storeys:
        yield _total(storeys)._replace(confidence=0.65)


def _is_of_the_whole(chart: Chart, start: int, area: float) -> bool:
    """Whether the ad's first area is that of what it opens with, as in `house with an attic, of 200 m² in total`."""
    sentence = list(chart.before(start, _REACH, commas=True))
    things = [thing for thing in map(chart.thing, sentence) if thing]
    if not things or things[-1] not in (HOME, BUILDING) or any(map(chart.thing, range(1, min(sentence[-1], _REACH)))):
        return False
    is_total = area > _LARGEST_BALCONY and any("@total" in chart.terms[position] for position in sentence[:4])
    return is_total or things[0] == BUILDING


def _of_home(chart: Chart, mention: Mention, sure: bool) -> Mention:
    listed = [mention]
    # `two flats of 41 m² and 66 m²`
    while (joint := listed[-1].end) + 1 < len(chart.words) and len(listed) < 9 and chart.words[joint + 1] == AREA:
        if chart.words[joint] != COMMA and "@and" not in chart.terms[joint]:
            break
        listed.append(mention._replace(value=chart.number(joint + 1), start=joint + 1, end=joint + 2))
    if "@apiece" in chart.terms[listed[-1].end]:
        return _total(listed)
    near = [*chart.before(mention.start, 4), *chart.after(mention.end, 2)]
    is_main = any("@main_size" in chart.terms[position] for position in near)
    return mention._replace(confidence=0.92 if is_main else 0.9 if sure else 0.75)


def _total(parts: list[Mention]) -> Mention:
    # An ad often lists its storeys twice: in brief, then room by room.
    areas = [float(part.value or 0) for part in parts]
    repeated = len(areas) > 3 and areas[: len(areas) // 2] == areas[len(areas) // 2 :]
    return parts[0]._replace(value=round(sum(areas) / (2 if repeated else 1), 2), end=parts[-1].end)


def _areas(chart: Chart) -> Iterator[tuple[int, int, float]]:
    for position, value in chart.tokens.values.items():
        if chart.words[position] == AREA or "@bare_area" in chart.terms[position]:
            yield position, position + 1, value
    for position in chart.having("@square_metres"):
        if "@square_metres" not in chart.terms[position - 1]:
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
    named = "@size" in chart.terms[end]
    if owner := _owner_after(chart, end):
        return owner, named
    storey = None
    for position in chart.before(start, _REACH, commas=True):
        terms, thing = chart.terms[position], chart.thing(position)
        if "@home_size" in terms and thing is None and start - position < 4:
            return HOME, True
        if thing and not (thing == ROOM and area > _LARGEST_BEDROOM and chart.is_counted(position)):
            # `flat on the ground floor of 80 m²` is the home's area, but `with a ground floor of 80 m²` is not.
            return storey if storey and thing != HOME and thing != BUILDING else thing, named
        if storey and ("@consists" in terms or chart.words[position] == AREA):
            break
        # `on a plot of 900 m², with an area of 120 m²`
        if named and (chart.words[position] == AREA or "@land_unit" in terms):
            break
        if STOREY in terms and start - position < 7:
            storey = STOREY
        named = named or "@size" in terms
    return storey, named


def _is_abbreviation_dot(chart: Chart, position: int) -> bool:
    """`180 sq.m. Villa in` goes on, but `180 sq.m. Balcony: 9 sq.m.` does not."""
    following = chart.words[position : position + 4]
    if len(following) < 2 or chart.tokens.starts[position] >= chart.tokens.ends[position - 1]:
        return False
    return chart.thing(position + 1) is not None and ":" not in following and AREA not in following


def _owner_after(chart: Chart, end: int) -> str | None:
    """As in `30 m² of terrace`, `80 m² habitable` or, where nouns may follow bare, `30 m² private terrace`."""
    if "@home_size" in chart.terms[end]:
        return HOME
    if "@of" in chart.terms[end]:
        positions = list(chart.after(end + 1, 2))
    elif chart.language.rules.nouns_follow_areas:
        positions = list(chart.after(end + _is_abbreviation_dot(chart, end), 4))
    else:
        return None
    for position in positions:
        terms = chart.terms[position]
        if "@home_size" in terms:
            return HOME
        if (thing := chart.thing(position)) and not chart.is_counted(position):
            return thing
        if terms & {"@and", "@turn", "@place", "@of"} or chart.words[position] in ("+", ":"):
            break
    return None
