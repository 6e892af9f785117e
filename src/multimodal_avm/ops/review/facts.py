"""Each fact of a home as the program read it and as it now stands, and the entries that a verdict on it makes."""

from typing import NamedTuple

from multimodal_avm import schema
from multimodal_avm.explain.plain import plain
from multimodal_avm.facts.corrections import Value
from multimodal_avm.facts.reading import Reading
from multimodal_avm.facts.resolve import RANKS
from multimodal_avm.ops.review.journal import Entry, Journal


class Read(NamedTuple):
    now: Value = None
    was: Value = None  # without any appraiser
    origin: str = ""


def readings(reading: Reading, fields: list[str]) -> list[dict[str, Read]]:
    """For each ad, by field."""
    found = [dict.fromkeys(fields, Read()) for _ in range(len(reading.listings))]
    evidence = reading.facts.evidence
    claims = zip(*(evidence[name].tolist() for name in ("row", "field", "value", "origin", "confidence")), strict=True)
    best_first = sorted(claims, key=lambda claim: (-RANKS[claim[3]], -claim[4]))  # as the resolver has them
    for row, field, value, origin, _ in reversed(best_first):
        value = plain(value)
        found[row][field] = (
            found[row][field]._replace(now=value) if origin == "appraiser" else Read(value, value, origin)
        )
    cells = reading.cells
    for field in (field for field in fields if field not in schema.FACTS and field in cells):
        own = reading.listings[field].tolist() if field in reading.listings else [None] * len(found)
        for row, (now, was) in enumerate(zip(cells[field].tolist(), own, strict=True)):
            found[row][field] = Read(plain(now), plain(was), "field" * (plain(was) is not None))
    return found


def fact_entry(journal: Journal, row: int, field: str, said: Value, read: Read) -> Entry:
    """To type what was read is to accept it."""
    action = "reject" if said is None else "accept" if said == read.was else "correct"
    return Entry(action, field, said, read.was, read.origin, journal.stated(row, field))  # type: ignore[arg-type]


def finishing(journal: Journal, row: int, read: dict[str, Read], but: frozenset[str] = frozenset()) -> list[Entry]:
    """Accept every fact that nobody has spoken of, and mark the review as whole."""
    spoken_of = journal.facts(row).keys() | but
    rest = [field for field in schema.FACTS if read[field].now is not None and field not in spoken_of]
    return [*(fact_entry(journal, row, field, read[field].now, read[field]) for field in rest), Entry("finish", "home")]
