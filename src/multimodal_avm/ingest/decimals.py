"""Settles each column's decimal mark: by its own cells, the config, the rest of the file, then what training saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from multimodal_avm.ingest.numbers import OTHER_MARK, Figures

_COORDINATES = ("lat", "lon")


@dataclass
class MarkEvidence:
    """What a column of numbers has shown, in all its pieces so far."""

    proven: set[str] = field(default_factory=set)
    unsure: set[str] = field(default_factory=set)
    has_thousands: bool = False

    def add(self, figures: Figures) -> None:
        self.proven |= figures.proven
        self.unsure |= figures.unsure.keys()
        self.has_thousands = self.has_thousands or figures.has_thousands

    @property
    def mark(self) -> str | None:
        return next(iter(self.proven)) if len(self.proven) == 1 else None


def settle_marks(
    columns: Mapping[str, Figures | MarkEvidence], given: str | None, known: dict[str, str] | None
) -> dict[str, str | None]:
    shown = {name: figures.mark for name, figures in columns.items() if figures.mark}
    if known is not None:
        shown.pop("price", None)  # A price must not change how the rest of a scored ad is read.
    elif "price" in columns and len(columns["price"].unsure) == 1:
        shown.setdefault("price", OTHER_MARK[next(iter(columns["price"].unsure))])  # Money has no third decimal.
    learned = known or {}
    # Neighbouring columns overrule training only by showing that this file is written another way.
    changed = _agreed({name: mark for name, mark in shown.items() if learned.get(name, mark) != mark})
    return {
        name: figures.mark
        or given
        or changed
        or learned.get(name)
        or _agreed(shown)
        or _agreed(learned)
        or _ungrouped(figures)
        for name, figures in columns.items()
    }


def _ungrouped(figures: Figures | MarkEvidence) -> str | None:
    """A column that writes 1500 does not write 12.500 for 12500."""
    if len(figures.unsure) == 1 and not figures.proven and figures.has_thousands:
        return next(iter(figures.unsure))
    return None


def _agreed(marks: dict[str, str]) -> str | None:
    # Coordinates often keep their point in a file of decimal commas, so they speak last.
    votes = {mark for name, mark in marks.items() if name not in _COORDINATES} or set(marks.values())
    return votes.pop() if len(votes) == 1 else None
