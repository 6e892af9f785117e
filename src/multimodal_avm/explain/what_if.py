"""What the model would give a home after some works. That is what such homes ask, and not what the works would add.

A scenario changes all that goes with it: the facts, the energy proxy, the words that deny it, and the photos' look.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm import languages, schema
from multimodal_avm.explain.contributions import explainer_of
from multimodal_avm.explain.plain import Cell, plain
from multimodal_avm.explain.removal import copies_of, read_variants
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.features.featurizer import Features, Featurizer
from multimodal_avm.features.inputs import AS_WORDED, is_from
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.valuation import Valuation
from multimodal_avm.text import read_wording
from multimodal_avm.text.cleaning import Traced, merged
from multimodal_avm.text.rules.language import identify
from multimodal_avm.text.tokens import tokenize

CLASSES_UP = 2  # about what insulation and new heating together achieve
MODERN_FRAMES = ("aluminium", "pvc")

_WINDOW_LOOKS = ("photo_modern_frames", "photo_aluminium", "photo_double_glazing")


WELL_DONE = 0.9  # after the works, the photos look as good as this quantile of the market's


@dataclass
class Scenario:
    facts: dict[str, Cell]
    main_facts: set[str]  # the model must know one of these
    is_done: bool
    sentence: str = ""  # the key of what the ad would then say, in each language's `what_if.toml`
    look: str = ""  # the photos' cue that would show it
    changes_whole_look: bool = False
    energy_odds: float = 0  # added to the proxy's log odds, beyond what the facts do to it

    def moves(self, look: str) -> bool:
        return look in _WINDOW_LOOKS or (self.changes_whole_look and not look.endswith(("_share", "_count")))


def full_renovation(subject: Valuation) -> Scenario:
    facts, day = _facts(subject), subject.features.day[0]
    # An undated market has only the day that it was learned on.
    year = (pd.Timestamp(subject.pipeline.record.trained_at) if np.isnan(day) else pd.to_datetime(day, unit="D")).year
    changes: dict[str, Cell] = {"renovation": "full", "condition": "good", "renovation_year": float(year)}
    is_done = facts["renovation"] == "full" or facts["condition"] == "new"
    return Scenario(
        changes | new_windows(subject).facts, set(changes), is_done, "full_renovation", "photo_renovation", True
    )


def new_windows(subject: Valuation) -> Scenario:
    facts = _facts(subject)
    known = [name for level in subject.pipeline.featurizer.levels if level.column == "windows" for name in level.names]
    frames = next(name for name in (facts["windows"], *known, *MODERN_FRAMES) if name in MODERN_FRAMES)
    glazing = "triple" if facts["glazing"] == "triple" else "double"
    is_done = (facts["glazing"] == glazing and facts["windows"] != "wood") or facts["condition"] == "new"
    return Scenario(
        {"windows": frames, "glazing": glazing}, {"windows", "glazing"}, is_done, "new_windows", "photo_modern_frames"
    )


def better_energy_class(subject: Valuation) -> Scenario:
    """From the stated class, or else the estimated one, up to class A at best."""
    now = _facts(subject)["energy_class"] or plain(subject.reading.energy["energy_proxy"][0]) or "E"
    scale = schema.GREEK_ENERGY_SCALE if now in schema.GREEK_ENERGY_SCALE else schema.LATIN_ENERGY_SCALE
    proxy, rank = subject.pipeline.extractor.energy, scale.index(now) if now in scale else 0
    # Only classes that the market has: B- exists in Portugal alone.
    better = [known for known in sorted(proxy.ranks, reverse=True) if 0 < known < rank][:CLASSES_UP]
    odds = len(better) * float(np.median(np.diff(proxy.cuts))) if len(proxy.cuts) > 1 else 0.0
    return Scenario(
        {"energy_class": scale[better[-1] if better else rank]}, {"energy_class"}, not better, energy_odds=odds
    )


def _facts(subject: Valuation) -> dict[str, Cell]:
    return {str(name): plain(cell) for name, cell in subject.reading.facts.table.iloc[0].items()}


SCENARIOS = {make.__name__: make for make in (full_renovation, new_windows, better_energy_class)}


@dataclass
class WhatIf:
    name: str
    outcome: str  # valued; already, if the home is so now; unlearned, if the model reads nothing that would change
    changes: dict[str, tuple[Cell, Cell]]  # each fact, before and after
    value: float | None = None
    money: float | None = None
    margin: float | None = None  # of `money`, either way
    also: tuple[str, ...] = ()  # what else was changed with them: wording, photos


def what_ifs(subject: Valuation) -> list[WhatIf]:
    return (
        []
        if np.isnan(subject.value[0])
        else [_what_if(name, make(subject), subject) for name, make in SCENARIOS.items()]
    )


def _what_if(name: str, scenario: Scenario, subject: Valuation) -> WhatIf:
    now = float(subject.value[0])
    pipeline, featurizer, facts = subject.pipeline, subject.pipeline.featurizer, subject.reading.facts.table.iloc[0]
    # A fact that training never saw would reach the value only through the proxy, where it would pass for youth.
    learned = {field: new for field, new in scenario.facts.items() if _has_seen(featurizer, field, new)}
    has_photos = (
        scenario.look in featurizer.numeric and not subject.features.gaps[0, featurizer.numeric.index(scenario.look)]
    )
    if not (has_photos or learned.keys() & scenario.main_facts):
        return WhatIf(name, "unlearned", {})
    if scenario.is_done:
        return WhatIf(name, "already", {})

    changes = {field: (plain(facts[field]), new) for field, new in learned.items() if plain(facts[field]) != new}
    said = pd.DataFrame([(0, *fact) for fact in learned.items()], columns=["row", "field", "value"], dtype=object)
    reworded = _reworded(subject, scenario, list(changes)) if featurizer.ngrams else {}
    variant = read_variants(subject, with_corrections(copies_of(subject, 1).assign(**reworded), said))
    homes = _with_new_look(variant, scenario) if has_photos else variant.features
    if proxy := explainer_of(pipeline).proxy:
        homes = proxy.following(variant.features, homes, scenario.energy_odds)
    then = float(replace(variant, features=homes).value[0])
    also = ("wording",) * bool(reworded) + ("photos",) * has_photos
    return WhatIf(name, "valued", changes, then, then - now, now * _margin(subject.features, homes, pipeline), also)


def _has_seen(featurizer: Featurizer, field: str, new: Cell) -> bool:
    """Whether the model knows this value of the fact, as ours or in a portal's wording."""
    levels = {level.column: level for level in featurizer.levels}
    wordings = levels[field + AS_WORDED].names if field + AS_WORDED in levels else []
    is_level = field in levels and levels[field].codes(pd.Series([new]))[0] >= 0
    return (
        field in featurizer.numeric or is_level or any(read_wording(field, one).get(field) == new for one in wordings)
    )


def _margin(before: Features, after: Features, pipeline: ValuationPipeline) -> float:
    """Two standard errors of the change in logs, by the jackknife over the fits that each left out a fold."""
    changes = pipeline.ensemble.predict_by_fold(after)[0] - pipeline.ensemble.predict_by_fold(before)[0]
    return 2 * float(np.sqrt(len(changes) - 1) * changes.std())


def _reworded(subject: Valuation, scenario: Scenario, changed: list[str]) -> dict[str, str]:
    """The prose without the words that state what has changed, and with a sentence on the works in its language."""
    reading, text = subject.reading, subject.reading.prose.texts[0]
    sentence = text and languages.tables("what_if").get(identify(tokenize(text)).name, {}).get(scenario.sentence)
    if not sentence:  # one in another language would only add noise
        return {}
    claims = reading.facts.evidence
    claims = claims[claims["field"].isin(changed) & claims["end"].notna()]
    cells = {column: plain(reading.listings.iloc[0].get(column)) or "" for column in schema.PROSE}
    for column, cell in cells.items():
        spans = merged(claims.loc[claims["column"] == column, ["start", "end"]].itertuples(index=False), cell)
        cells[column] = Traced(cell).edited((start, end, "") for start, end in spans).text
    return cells | {"description": f"{cells['description']}\n{sentence}"}


def _with_new_look(variant: Valuation, scenario: Scenario) -> Features:
    """The scenario's cue rises, and what else the photos give the model follows as it does across the market."""
    pipeline = variant.pipeline
    featurizer, homes, fit = pipeline.featurizer, variant.features, pipeline.ensemble.fold_models[variant.folds[0]]
    cue, market = featurizer.numeric.index(scenario.look), pipeline.ensemble.market
    rows = fit.comparables.homes[~market.gaps[fit.comparables.homes, cue]]
    looks = market.numbers[rows, cue].astype(float)
    if not len(rows) or not looks.var():
        return homes
    rise = (
        max(np.quantile(looks, WELL_DONE) - homes.numbers[0, cue], 0) * (looks - looks.mean()) / looks.var() / len(rows)
    )
    columns = [
        column for column, name in enumerate(featurizer.numeric) if is_from("photos", name) and scenario.moves(name)
    ]
    numbers, vectors = homes.numbers.copy(), dict(homes.vectors)
    numbers[:, columns] += rise @ market.numbers[np.ix_(rows, columns)]
    if scenario.changes_whole_look and (direction := fit.process.directions.get("photos")) is not None:
        vectors["photos"] = vectors["photos"] + rise @ fit.worth(rows)["photos"] * direction / (direction @ direction)
    return replace(homes, numbers=numbers, vectors=vectors)
