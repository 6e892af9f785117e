"""One home's valuation report: a page that needs nothing else, and prints on A4."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
from markupsafe import Markup

from multimodal_avm import schema
from multimodal_avm.explain.explanation import Effect, Explanation, Signed
from multimodal_avm.explain.facts import Fact
from multimodal_avm.features.inputs import ENERGY, PROSE_AREA, VECTORS
from multimodal_avm.report.page import render
from multimodal_avm.report.words import Words, words_in

WIDTH, HEIGHT, MARGIN = 400, 260, 32
LEAST_KM = 0.15  # from top to bottom
APART = 21  # between two markers' centres
NAMED_INPUTS, LEAST_INPUT = 3, 0.002  # beside an effect: how many, and from what share of the value
_NO_FACTS = ("place", "address", "building_id", "source", "doubt", "correction", ENERGY, PROSE_AREA, *schema.FLAGS)
# Portals break lines with these. All other markup is shown as the text that it is.
_BREAKS = re.compile(r"(?:\s*(?:</?(?:br|p|div|li|ul)\s*/?>|\n))+\s*", re.IGNORECASE)


def comparables_map(explanation: Explanation, language: str = "en") -> Markup:
    """An SVG, or nothing if the home or all its comparables have no place. Markers are numbered as in the report."""
    placed = {number: (c.east, c.north) for number, c in enumerate(explanation.comparables, 1) if c.east is not None}
    if not placed:
        return Markup()
    size, km = np.array([WIDTH, HEIGHT]), np.array([(0, 0), *placed.values()], float)
    per_km = float(((size - 2 * MARGIN) / np.ptp(km, axis=0).clip(min=LEAST_KM)).min())

    def drawn(points: np.ndarray) -> np.ndarray:
        return ((points - (km.min(0) + km.max(0)) / 2) * [per_km, -per_km] + size / 2).round(1)

    spots, around = drawn(km), drawn(np.reshape(explanation.around, (-1, 2)))
    bar_km = _round_below(WIDTH / 4 / per_km)
    return Markup(
        render(
            "home/map.svg",
            language,
            size=(WIDTH, HEIGHT),
            subject=spots[0],
            markers=list(zip(placed, spots[1:], _set_apart(spots)[1:], strict=True)),
            around=around[((around > 0) & (around < size)).all(axis=1)],
            bar_km=bar_km,
            bar=round(bar_km * per_km, 1),
        )
    )


def _set_apart(spots: np.ndarray) -> list[np.ndarray]:
    """Each marker on its spot, or if that is taken, as in one building, on the nearest free place round it."""
    turns = np.arange(0, 2 * np.pi, np.pi / 6)
    steps = np.vstack([(0, 0), *(ring * np.column_stack([np.cos(turns), np.sin(turns)]) for ring in (0.6, 1.2, 2.4))])
    markers = [spots[0]]
    for spot in spots[1:]:
        tried = spot + APART * steps
        room = np.linalg.norm(tried[:, None] - markers, axis=2).min(1)
        markers.append(tried[room.clip(max=APART).argmax()].round(1))
    return markers


def _round_below(number: float) -> float:
    power = 10.0 ** math.floor(math.log10(number))
    return power * max(step for step in (1, 2, 5) if step * power <= number * (1 + 1e-9))


@dataclass
class Step:
    """A row of the waterfall. Its bar's ends are shares of the chart's width."""

    effect: Effect
    money: float  # rounded
    start: float
    end: float
    evidence: list[tuple[str, float]]


def home_report(
    explanation: Explanation, language: str = "en", signed: Signed | None = None, purpose: str | None = None
) -> str:
    words, unit = words_in(language), explanation.unit
    photo_numbers = {picture.path: number for number, picture in enumerate(explanation.pictures, 1)}
    return render(
        "home.html",
        language,
        home=explanation,
        signed=signed,
        purpose=purpose,
        facts={fact.field: fact.value for fact in explanation.facts},
        rounded=explanation.rounded,
        bare_facts=[fact for fact in explanation.facts if [source.origin for source in fact.sources] == ["field"]],
        adjusted=[c.price + explanation.rounded(c.adjusted_price - c.price) for c in explanation.comparables],
        gross=[None if c.added else sum(map(abs, c.adjustments.values())) / c.price for c in explanation.comparables],
        adjustments=_adjustments(explanation, unit),
        steps=_waterfall(explanation, unit, words),
        scale=_scale(explanation, signed),
        named=lambda fields: ", ".join(map(words.fact, fields)),
        map=comparables_map(explanation, language),
        lines=lines_of,
        css_text=lambda text: "".join(f"\\{ord(char):06x}" for char in text),
        photo_name=lambda path: photo_numbers.get(path) or PurePath(path).name,
    )


def lines_of(text: str) -> str:
    return _BREAKS.sub("\n", text)


def _adding_up(amounts: list[float], total: float, unit: float) -> list[float]:
    """Rounded so that they add up to the rounded total, as a reader will check."""
    exact = np.array(amounts) / unit
    whole = exact.round()
    missing = int(round(total / unit) - whole.sum())
    # Those that rounding moved furthest the wrong way take it up, but not one that is next to nothing.
    whole[np.lexsort((np.sign(missing) * (whole - exact), whole == 0))[: abs(missing)]] += np.sign(missing)
    return (unit * whole).tolist()


def _adjustments(home: Explanation, unit: float) -> dict[str, tuple[float, ...]]:
    """The grid's rows: each group that adjusts any comparable."""
    if not (own := [other for other in home.comparables if not other.added]):
        return {}
    columns = [_adding_up([*other.adjustments.values()], other.adjusted_price - other.price, unit) for other in own]
    rows = zip(own[0].adjustments, zip(*columns, strict=True), strict=True)
    return {group: amounts for group, amounts in rows if any(amounts)}


def _waterfall(home: Explanation, unit: float, words: Words) -> list[Step]:
    if home.value is None or home.base_value is None:
        return []
    amounts = [effect.money for effect in home.effects]
    levels = np.cumsum([0, *amounts])
    ends = (levels - levels.min()) / (np.ptp(levels) or 1)
    rounded = _adding_up(amounts, home.value - home.rounded(home.base_value), unit)
    facts = {fact.field: fact for fact in home.facts}
    return [
        Step(effect, money, start, end, _evidence(effect, facts, LEAST_INPUT * home.value, words))
        for effect, money, start, end in zip(home.effects, rounded, ends, ends[1:], strict=False)
        if money
    ]


def _evidence(effect: Effect, facts: dict[str, Fact], least: float, words: Words) -> list[tuple[str, float]]:
    """The inputs that made an effect. The wording, the photos and the rest have sections of their own."""
    if effect.group in ("wording", "photos", "market_date"):
        return []

    def named(column: str) -> str:
        if column in facts:
            return f"{words.fact(column)}: {words.value(column, facts[column].value)}"
        is_derived = column in _NO_FACTS or column.startswith("space_") or column.endswith(VECTORS)
        return words.fact(column) if is_derived else f"{words.fact(column)}: {words('home.not_stated')}"

    largest = list(effect.inputs.items())[:NAMED_INPUTS]
    return [(named(column), money) for rank, (column, money) in enumerate(largest) if not rank or abs(money) >= least]


def _scale(home: Explanation, signed: Signed | None) -> dict[str, float]:
    """Where each amount lies on the interval's bar, in percent. An absurd asking price stays at the edge."""
    if home.low is None or home.high is None:
        return {}
    marks = {"low": home.low, "value": home.value, "high": home.high, "asking": home.asking}
    marks["signed"] = signed.value if signed else None
    marks |= {f"c{n}": c.adjusted_price for n, c in enumerate(home.comparables)}
    width = home.high - home.low or 1
    shares = {name: min(max((at - home.low) / width, -0.3), 1.3) for name, at in marks.items() if at}
    least, most = min(shares.values()), max(shares.values())
    return {name: round(100 * (share - least) / (most - least or 1), 2) for name, share in shares.items()}
