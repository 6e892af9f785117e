"""What the model would give a home after some works. That is what such homes ask, and not what the works would add.

A scenario changes only what is ordered, so it never lowers a value: some facts, and the look of the photos.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.explain.plain import Cell, plain
from multimodal_avm.explain.removal import copies_of, read_variants
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.valuation import Valuation

CLASSES_UP = 2  # about what insulation and new heating together achieve
WELL_DONE = 0.9  # after the works, the photos look as good as this quantile of the market's
LEAST_GAIN = 0.002  # of the value


@dataclass
class Scenario:
    facts: dict[str, Cell]  # the least that each would then be
    is_done: bool
    looks: tuple[str, ...] = ()  # the photos' cues that would show it
    changes_whole_look: bool = False  # with the first of those


def full_renovation(subject: Valuation) -> Scenario:
    facts, windows = _facts(subject), new_windows(subject)
    is_done = facts["renovation"] == "full" or facts["condition"] == "new"
    changes: dict[str, Cell] = {"renovation": "full", "condition": "good"}
    return Scenario(changes | windows.facts, is_done, ("photo_renovation", *windows.looks), changes_whole_look=True)


def new_windows(subject: Valuation) -> Scenario:
    facts = _facts(subject)
    glazing = "triple" if facts["glazing"] == "triple" else "double"
    is_done = facts["glazing"] == glazing or facts["condition"] == "new"
    return Scenario({"glazing": glazing}, is_done, ("photo_modern_frames",))


def better_energy_class(subject: Valuation) -> Scenario:
    """From the stated class, or else the estimated one, up to class A at best."""
    now = _facts(subject)["energy_class"] or plain(subject.reading.energy["energy_proxy"][0]) or "E"
    scale = schema.GREEK_ENERGY_SCALE if now in schema.GREEK_ENERGY_SCALE else schema.LATIN_ENERGY_SCALE
    proxy, rank = subject.pipeline.extractor.energy, scale.index(now) if now in scale else 0
    # Only classes that the market has: B- exists in Portugal alone.
    better = [known for known in sorted(proxy.ranks, reverse=True) if 0 < known < rank][:CLASSES_UP]
    return Scenario({"energy_class": scale[better[-1] if better else rank]}, not better)


def _facts(subject: Valuation) -> dict[str, Cell]:
    return {str(name): plain(cell) for name, cell in subject.reading.facts.table.iloc[0].items()}


SCENARIOS = {make.__name__: make for make in (full_renovation, new_windows, better_energy_class)}


@dataclass
class WhatIf:
    name: str
    # valued; unclear, if the gain is within its margin; already, if the home is so now; unlearned, if the model reads
    # nothing that would change
    outcome: str
    changes: dict[str, tuple[Cell, Cell]]  # each fact, before and after
    value: float | None = None
    money: float | None = None
    margin: float | None = None  # of `money`, either way
    also: tuple[str, ...] = ()  # what else was changed with them: photos


def what_ifs(subject: Valuation) -> list[WhatIf]:
    if np.isnan(subject.value[0]):
        return []
    return [_what_if(name, make(subject), subject) for name, make in SCENARIOS.items()]


def _what_if(name: str, scenario: Scenario, subject: Valuation) -> WhatIf:
    now, facts, featurizer = float(subject.value[0]), _facts(subject), subject.pipeline.featurizer
    learned = {field: new for field, new in scenario.facts.items() if field in featurizer.columns}
    cues = [featurizer.numeric.index(look) for look in scenario.looks if look in featurizer.numeric]
    cues = [cue for cue in cues if not subject.features.gaps[0, cue]]
    if not (cues or learned):
        return WhatIf(name, "unlearned", {})
    if scenario.is_done:
        return WhatIf(name, "already", {})

    changes = {field: (facts[field], new) for field, new in learned.items() if facts[field] != new}
    said = pd.DataFrame([(0, *fact) for fact in learned.items()], columns=["row", "field", "value"], dtype=object)
    variant = read_variants(subject, with_corrections(copies_of(subject, 1), said))
    homes, of_look = _with_new_look(variant, cues, scenario.changes_whole_look)
    then = float(replace(variant, features=homes).value[0] * np.exp(of_look))
    margin, also = now * _margin(subject.features, homes, subject.pipeline), ("photos",) * bool(cues)
    if then - now <= max(margin, LEAST_GAIN * now):
        return WhatIf(name, "unclear", changes, also=also)
    return WhatIf(name, "valued", changes, then, then - now, margin, also)


def _margin(before: Features, after: Features, pipeline: ValuationPipeline) -> float:
    """Two standard errors of the change in logs, by the jackknife over the fits that each left out a fold."""
    changes = pipeline.ensemble.predict_by_fold(after)[0] - pipeline.ensemble.predict_by_fold(before)[0]
    return 2 * float(np.sqrt(len(changes) - 1) * changes.std())


def _with_new_look(variant: Valuation, cues: list[int], changes_whole_look: bool) -> tuple[Features, float]:
    """With the cues raised, and what photos with the first of them so high add to a log price across the market."""
    market, fit = variant.pipeline.ensemble.market, variant.pipeline.ensemble.fold_models[variant.folds[0]]
    numbers, of_look = variant.features.numbers.copy(), 0.0
    for cue in cues:
        rows = fit.comparables.homes[~market.gaps[fit.comparables.homes, cue]]
        looks = market.numbers[rows, cue].astype(float)
        if not len(rows) or not looks.var():
            continue
        rise = max(np.quantile(looks, WELL_DONE) - numbers[0, cue], 0)
        numbers[0, cue] += rise
        if changes_whole_look and cue == cues[0] and "photos" in fit.process.directions:
            of_look = rise * max(np.polyfit(looks, fit.worth(rows)["photos"], 1)[0], 0)
    return replace(variant.features, numbers=numbers), of_look
