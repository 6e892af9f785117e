"""The works that a report asks about, as changes to one home."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.explain.plain import Cell, plain
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects

CLASSES_UP = 2  # about what insulation and new heating together achieve
MODERN_FRAMES = ("aluminium", "pvc")

# What the ad would then say. One in another language is left as it is: a foreign sentence would only add noise.
_RENOVATED = {
    "en": "Fully renovated.",
    "el": "Πλήρως ανακαινισμένο.",
    "fr": "Entièrement rénové.",
    "es": "Totalmente reformado.",
    "pt": "Totalmente remodelado.",
}
_NEW_WINDOWS = {
    "en": "New double-glazed windows.",
    "el": "Καινούργια κουφώματα με διπλά τζάμια.",
    "fr": "Fenêtres neuves en double vitrage.",
    "es": "Ventanas nuevas con doble acristalamiento.",
    "pt": "Janelas novas com vidros duplos.",
}
_WINDOW_LOOKS = ("photo_modern_frames", "photo_aluminium", "photo_double_glazing")


@dataclass
class Scenario:
    facts: dict[str, Cell]
    main_facts: set[str]  # the model must know one of these
    is_done: bool
    sentences: dict[str, str] = field(default_factory=dict)
    look: str = ""  # the photos' cue that would show it
    changes_whole_look: bool = False
    energy_odds: float = 0  # added to the proxy's log odds, beyond what the facts do to it

    def moves(self, look: str) -> bool:
        return look in _WINDOW_LOOKS or (self.changes_whole_look and not look.endswith(("_share", "_count")))


def full_renovation(subject: Subjects, trained: Trained) -> Scenario:
    facts, day = _facts(subject), subject.features.day[0]
    # An undated market has only the day that it was learned on.
    year = (pd.Timestamp(trained.record.trained_at) if np.isnan(day) else pd.to_datetime(day, unit="D")).year
    changes: dict[str, Cell] = {"renovation": "full", "condition": "good", "renovation_year": float(year)}
    is_done = facts["renovation"] == "full" or facts["condition"] == "new"
    return Scenario(
        changes | new_windows(subject, trained).facts, set(changes), is_done, _RENOVATED, "photo_renovation", True
    )


def new_windows(subject: Subjects, trained: Trained) -> Scenario:
    facts = _facts(subject)
    known = [name for level in trained.describer.levels if level.column == "windows" for name in level.names]
    frames = next(name for name in (facts["windows"], *known, *MODERN_FRAMES) if name in MODERN_FRAMES)
    glazing = "triple" if facts["glazing"] == "triple" else "double"
    is_done = (facts["glazing"] == glazing and facts["windows"] != "wood") or facts["condition"] == "new"
    return Scenario(
        {"windows": frames, "glazing": glazing}, {"windows", "glazing"}, is_done, _NEW_WINDOWS, "photo_modern_frames"
    )


def better_energy_class(subject: Subjects, trained: Trained) -> Scenario:
    """From the stated class, or else the estimated one, up to class A at best."""
    now = _facts(subject)["energy_class"] or plain(subject.reading.energy["energy_proxy"][0]) or "E"
    scale = schema.GREEK_ENERGY_SCALE if now in schema.GREEK_ENERGY_SCALE else schema.LATIN_ENERGY_SCALE
    proxy, rank = trained.reader.energy, scale.index(now) if now in scale else 0
    # Only classes that the market has: B- exists in Portugal alone.
    better = [known for known in sorted(proxy.ranks, reverse=True) if 0 < known < rank][:CLASSES_UP]
    odds = len(better) * float(np.median(np.diff(proxy.cuts))) if len(proxy.cuts) > 1 else 0.0
    return Scenario(
        {"energy_class": scale[better[-1] if better else rank]}, {"energy_class"}, not better, energy_odds=odds
    )


def _facts(subject: Subjects) -> dict[str, Cell]:
    return {str(name): plain(cell) for name, cell in subject.reading.facts.table.iloc[0].items()}


SCENARIOS = {make.__name__: make for make in (full_renovation, new_windows, better_energy_class)}
