"""Settles each column's decimal mark: by its own cells, the config, the rest of the file, then what training saw."""

from multimodal_avm.ingest.numbers import Figures

_COORDINATES = ("lat", "lon")


def settle_marks(columns: dict[str, Figures], given: str | None, known: dict[str, str] | None) -> dict[str, str | None]:
    # A price must not change how the rest of a scored ad is read.
    shown = {name: f.mark for name, f in columns.items() if f.mark and not (known is not None and name == "price")}
    learned = known or {}
    # Neighbouring columns overrule training only by showing that this file is written another way.
    changed = _agreed({name: mark for name, mark in shown.items() if learned.get(name, mark) != mark})
    return {
        name: figures.mark or given or changed or learned.get(name) or _agreed(shown) or _agreed(learned)
        for name, figures in columns.items()
    }


def _agreed(marks: dict[str, str]) -> str | None:
    # Coordinates often keep their point in a file of decimal commas, so they speak last.
    votes = {mark for name, mark in marks.items() if name not in _COORDINATES} or set(marks.values())
    return votes.pop() if len(votes) == 1 else None
