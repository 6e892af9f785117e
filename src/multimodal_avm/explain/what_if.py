"""What the model would give a home after some works. That is what such homes ask, and not what the works would add.

A scenario changes all that goes with it: the facts, the energy proxy, the words that deny it, and the photos' look.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.encoders import Encoders
from multimodal_avm.explain.blend import splitter_of
from multimodal_avm.explain.plain import Cell, plain
from multimodal_avm.explain.scenarios import SCENARIOS, Scenario
from multimodal_avm.explain.variants import copies_of, read_variants
from multimodal_avm.explain.worth import worth_of
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import Describer
from multimodal_avm.features.inputs import AS_WORDED, is_from
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, value
from multimodal_avm.model.valuer import one_blas_thread
from multimodal_avm.text import read_wording
from multimodal_avm.text.rules.language import identify
from multimodal_avm.text.tokens import tokenize
from multimodal_avm.text.traced import Traced, merged

WELL_DONE = 0.9  # after the works, the photos look as good as this quantile of the market's


@dataclass
class WhatIf:
    name: str
    outcome: str  # valued; already, if the home is so now; unlearned, if the model reads nothing that would change
    changes: dict[str, tuple[Cell, Cell]]  # each fact, before and after
    value: float | None = None
    money: float | None = None
    margin: float | None = None  # of `money`, either way
    also: tuple[str, ...] = ()  # what else was changed with them: wording, photos


def what_ifs(subject: Subjects, trained: Trained, encoders: Encoders) -> list[WhatIf]:
    now = float(value(subject, trained, encoders.config)["value"].iloc[0])
    if np.isnan(now):
        return []
    return [_what_if(name, make(subject, trained), now, subject, trained, encoders) for name, make in SCENARIOS.items()]


def _what_if(
    name: str, scenario: Scenario, now: float, subject: Subjects, trained: Trained, encoders: Encoders
) -> WhatIf:
    describer, facts = trained.describer, subject.reading.facts.table.iloc[0]
    # A fact that training never saw would reach the value only through the proxy, where it would pass for youth.
    learned = {field: new for field, new in scenario.facts.items() if _has_seen(describer, field, new)}
    has_photos = (
        scenario.look in describer.numeric and not subject.features.gaps[0, describer.numeric.index(scenario.look)]
    )
    if not (has_photos or learned.keys() & scenario.main_facts):
        return WhatIf(name, "unlearned", {})
    if scenario.is_done:
        return WhatIf(name, "already", {})

    changes = {field: (plain(facts[field]), new) for field, new in learned.items() if plain(facts[field]) != new}
    said = pd.DataFrame([(0, *fact) for fact in learned.items()], columns=["row", "field", "value"], dtype=object)
    reworded = _reworded(subject, scenario, list(changes)) if describer.ngrams else {}
    variant = read_variants(
        subject, with_corrections(copies_of(subject, 1).assign(**reworded), said), trained, encoders
    )
    homes = _with_new_look(variant, scenario, trained) if has_photos else variant.features
    if proxy := splitter_of(trained).proxy:
        homes = proxy.following(variant.features, homes, scenario.energy_odds)
    then = float(value(replace(variant, features=homes), trained, encoders.config)["value"].iloc[0])
    also = ("wording",) * bool(reworded) + ("photos",) * has_photos
    return WhatIf(name, "valued", changes, then, then - now, now * _margin(subject.features, homes, trained), also)


def _has_seen(describer: Describer, field: str, new: Cell) -> bool:
    """Whether the model knows this value of the fact, as ours or in a portal's wording."""
    levels = {level.column: level for level in describer.levels}
    wordings = levels[field + AS_WORDED].names if field + AS_WORDED in levels else []
    is_level = field in levels and levels[field].codes(pd.Series([new]))[0] >= 0
    return field in describer.numeric or is_level or any(read_wording(field, one).get(field) == new for one in wordings)


def _margin(before: Features, after: Features, trained: Trained) -> float:
    """Two standard errors of the change in logs, by the jackknife over the fits that each left out a fold."""
    valuer = trained.valuer
    with one_blas_thread():
        members = [
            [fit.estimate(valuer.market, homes).members[0] for homes in (before, after)] for fit in valuer.fits[:-1]
        ]
    changes = np.diff(np.array(members) @ valuer.blend)
    return 2 * float(np.sqrt(len(changes) - 1) * changes.std())


def _reworded(subject: Subjects, scenario: Scenario, changed: list[str]) -> dict[str, str]:
    """The prose without the words that state what has changed, and with a sentence on the works in its language."""
    reading, text = subject.reading, subject.reading.prose.texts[0]
    if not text or not (sentence := scenario.sentences.get(identify(tokenize(text)).name)):
        return {}
    claims = reading.facts.evidence
    claims = claims[claims["field"].isin(changed) & claims["end"].notna()]
    cells = {column: plain(reading.listings.iloc[0].get(column)) or "" for column in schema.PROSE}
    for column, cell in cells.items():
        spans = merged(claims.loc[claims["column"] == column, ["start", "end"]].itertuples(index=False), cell)
        cells[column] = Traced(cell).edited((start, end, "") for start, end in spans).text
    return cells | {"description": f"{cells['description']}\n{sentence}"}


def _with_new_look(variant: Subjects, scenario: Scenario, trained: Trained) -> Features:
    """The scenario's cue rises, and what else the photos give the model follows as it does across the market."""
    describer, homes, fit = trained.describer, variant.features, trained.valuer.fits[variant.folds[0]]
    cue, market = describer.numeric.index(scenario.look), trained.valuer.market
    rows = fit.comparables.homes[~market.gaps[fit.comparables.homes, cue]]
    looks = market.numbers[rows, cue].astype(float)
    if not len(rows) or not looks.var():
        return homes
    rise = (
        max(np.quantile(looks, WELL_DONE) - homes.numbers[0, cue], 0) * (looks - looks.mean()) / looks.var() / len(rows)
    )
    columns = [
        column for column, name in enumerate(describer.numeric) if is_from("photos", name) and scenario.moves(name)
    ]
    numbers, vectors = homes.numbers.copy(), dict(homes.vectors)
    numbers[:, columns] += rise @ market.numbers[np.ix_(rows, columns)]
    if scenario.changes_whole_look and (direction := fit.process.directions.get("photos")) is not None:
        vectors["photos"] = vectors["photos"] + rise @ worth_of(fit, rows)["photos"] * direction / (
            direction @ direction
        )
    return replace(homes, numbers=numbers, vectors=vectors)
