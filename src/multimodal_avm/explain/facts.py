"""One home's facts, each with every claim about it."""

from dataclasses import dataclass, replace

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.evidence import carried
from multimodal_avm.explain.groups import GROUPS, group_of
from multimodal_avm.explain.passages import Piece, pieces
from multimodal_avm.explain.plain import Cell, plain, shown_cell
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.features.inputs import AS_WORDED, ENERGY, extras_of


@dataclass
class Source:
    origin: str  # as in the evidence table
    value: Cell
    confidence: float | None = None
    chosen: bool = True
    conflict: bool = False
    column: str | None = None
    start: int | None = None
    end: int | None = None
    words: str | None = None
    photo: str | None = None


@dataclass
class Fact:
    field: str
    value: Cell  # None where an appraiser rejected it
    group: str
    is_used: bool  # whether the model reads it
    sources: list[Source]  # the one that decided comes first


def facts_of(reading: Reading, featurizer: Featurizer) -> list[Fact]:
    """By group: the schema's facts, the file's other columns that the model reads, and the estimated energy class."""
    claims = reading.facts.evidence.sort_values(["chosen", "confidence"], ascending=False, kind="stable")
    sources: dict[str, list[Source]] = {field: [] for field in schema.FACTS}
    for claim in claims.drop(columns="row").to_dict("records"):
        field = claim.pop("field")
        source = Source(**{str(name): plain(cell) for name, cell in claim.items()})
        sources[field].append(replace(source, value=shown_cell(field, source.value)))

    cells, corrected = reading.cells.iloc[0], carried(reading.listings).get(0, {})
    used = {name.removesuffix(AS_WORDED) for name in (*featurizer.numeric, *featurizer.categorical)}
    for name in ("district", "postcode", *extras_of(reading.listings)):
        if name in used and pd.notna(cells.get(name)):
            sources[name] = [Source("appraiser" if name in corrected else "field", shown_cell(name, cells[name]))]
    facts = [
        Fact(name, of[0].value, group_of(name), name in used, of) for name, of in sources.items() if of and of[0].chosen
    ]
    estimate, has_prose = reading.energy["energy_proxy"].iloc[0], bool(reading.prose.texts[0])
    # On a table of plain columns the prior says nothing that the year does not.
    is_telling = has_prose or reading.energy["energy_proxy_basis"].iloc[0] == "learned"
    if pd.notna(estimate) and is_telling and not sources["energy_class"]:
        facts.append(Fact("energy_proxy", estimate, "energy", ENERGY in used, [Source("proxy", estimate)]))
    return sorted(facts, key=lambda fact: GROUPS.index(fact.group))


def marked_prose(reading: Reading, facts: list[Fact]) -> dict[str, list[Piece]]:
    """The title and the description, unless they were too long to read."""
    ad, spans = reading.listings.iloc[0], [(fact.field, source) for fact in facts for source in fact.sources]
    return {
        column: pieces(ad[column], [(s.start, s.end, field) for field, s in spans if s.column == column and s.end])  # type: ignore[misc]
        for column in schema.PROSE
        if pd.notna(ad.get(column)) and not reading.prose.refusals
    }
