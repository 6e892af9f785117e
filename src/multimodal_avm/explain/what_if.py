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
from multimodal_avm.explain.units import stated
from multimodal_avm.explain.variants import copies_of, read_variants
from multimodal_avm.explain.worth import worth_of
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.inputs import AS_WORDED, is_from
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, value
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
    read = {column.removesuffix(AS_WORDED) for column in (*describer.numeric, *describer.categorical)}
    has_photos = scenario.look in describer.numeric and pd.notna(stated(describer, subject.features)[scenario.look][0])
    if not (read & set(scenario.facts) or has_photos):
        return WhatIf(name, "unlearned", {})
    if scenario.is_done:
        return WhatIf(name, "already", {})

    changes = {field: (plain(facts[field]), new) for field, new in scenario.facts.items() if plain(facts[field]) != new}
    said = pd.DataFrame([(0, field, new) for field, new in scenario.facts.items()], columns=["row", "field", "value"])
    ad, is_reworded = (
        copies_of(subject, 1),
        bool(scenario.sentences and subject.reading.prose.texts[0] and describer.ngrams),
    )
    if is_reworded:
        ad = _reworded(ad, subject, scenario, list(changes))
    variant = read_variants(subject, with_corrections(ad, said), trained, encoders)
    homes = _with_new_look(variant, scenario, trained) if has_photos else variant.features
    if proxy := splitter_of(trained).proxy:
        homes = proxy.following(variant.features, homes, scenario.energy_odds)
    then = float(value(replace(variant, features=homes), trained, encoders.config)["value"].iloc[0])
    return WhatIf(name, "valued", changes, then, then - now, ("wording",) * is_reworded + ("photos",) * has_photos)


def _reworded(ad: pd.DataFrame, subject: Subjects, scenario: Scenario, changed: list[str]) -> pd.DataFrame:
    """Without the words that state what has changed, and with a sentence on the works."""
    claims = subject.reading.facts.evidence
    claims = claims[claims["field"].isin(changed) & claims["end"].notna()]
    cells = {column: ad[column].fillna("")[0] if column in ad else "" for column in schema.PROSE}
    for column, cell in cells.items():
        spans = merged(claims.loc[claims["column"] == column, ["start", "end"]].itertuples(index=False), cell)
        cells[column] = Traced(cell).edited((start, end, "") for start, end in spans).text
    language = identify(tokenize(subject.reading.prose.texts[0])).name
    cells["description"] += "\n" + scenario.sentences.get(language, scenario.sentences["en"])
    return ad.assign(**cells)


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
