"""Settles each column's decimal mark: by its own cells, the config, the rest of the file, then what training saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from multimodal_avm.ingest.cells import sole
from multimodal_avm.ingest.numbers import OTHER_MARK, Figures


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


def settle_marks(
    columns: Mapping[str, Figures | MarkEvidence], given: str | None, known: dict[str, str] | None
) -> dict[str, str | None]:
    shown = {name: mark for name, figures in columns.items() if (mark := sole(figures.proven))}
    if known is not None:
        shown.pop("price", None)  # A price must not change how the rest of a scored ad is read.
    elif "price" in columns and (grouping := sole(columns["price"].unsure)):
        shown.setdefault("price", OTHER_MARK[grouping])  # Money has no third decimal.
    learned = known or {}
    # Neighbouring columns overrule training only by showing that this file is written another way.
    changed = _agreed({name: mark for name, mark in shown.items() if learned.get(name, mark) != mark})
    return {
        name: sole(figures.proven)
        or given
        or changed
        or learned.get(name)
        or _agreed(shown)
        or _agreed(learned)
        # A column that writes 1500 does not write 12.500 for 12500.
        or (sole(figures.unsure) if figures.has_thousands and not figures.proven else None)
        for name, figures in columns.items()
    }


def _agreed(marks: dict[str, str]) -> str | None:
    # Coordinates often keep their point in a file of decimal commas, so they speak last.
    return sole({mark for name, mark in marks.items() if name not in ("lat", "lon")} or set(marks.values()))
