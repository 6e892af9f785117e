"""A place in an ad that states a fact, and the choice of one for each field."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from multimodal_avm.schema import DEFINITIONS, NUMERIC_FACTS, POSSIBLE, YES_OR_NO

Value = float | bool | str

# The values of `property_type`.
HOMES = ("apartment", "maisonette", "house", "building")
NOT_HOMES = ("land", "commercial", "garage", "storage")


class Mention(NamedTuple):
    field: str
    value: Value | None  # None where the words look like a statement, but are none
    start: int  # in tokens
    end: int
    confidence: float

    def is_type(self, kinds: tuple[str, ...]) -> bool:
        return self.field == "property_type" and self.value in kinds


def typed_value(field: str, written: str) -> Value:
    if field in NUMERIC_FACTS:
        return float(written)
    return written == "true" if field in YES_OR_NO else written


def written_value(value: Value) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else value


def same_value(field: str, ours: Any, theirs: Any) -> bool:
    if field in ("area_m2", "lot_m2"):  # ads round them
        return abs(ours - theirs) <= 0.03 * theirs
    return ours == theirs


def is_possible(field: str, value: Value) -> bool:
    low, high = POSSIBLE.get(field, (value, value))
    return low <= value <= high  # type: ignore[operator]


def best_mentions(mentions: Iterable[Mention]) -> dict[str, Mention]:
    """For each field the surest mention, then the one that says most, then the first."""
    best: dict[str, Mention] = {}
    for mention in sorted((mention for mention in mentions if mention.value is not None), key=_rank):
        best.setdefault(mention.field, mention)
    return best


def _rank(mention: Mention) -> tuple[float, int, int]:
    order: tuple[Value, ...] = DEFINITIONS[mention.field].precedence
    return -mention.confidence, order.index(mention.value) if mention.value in order else 0, mention.start
