"""The trail: everything that appraisers have done, in order. Entries are only ever added; an undo is one too."""

import json
from collections import defaultdict
from dataclasses import astuple, dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.explain.plain import plain
from multimodal_avm.facts.corrections import Value, wording_of
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.facts.resolve import RANKS
from multimodal_avm.review.forms import Refusal
from multimodal_avm.review.identity import Identities
from multimodal_avm.store.database import Store
from multimodal_avm.text.masking.contacts import redact

Action = Literal["accept", "correct", "reject", "strike", "add", "join", "split", "sign", "finish", "undo"]
ON_FACTS, ON_PAIRS = ("accept", "correct", "reject"), ("join", "split")


@dataclass(frozen=True)
class Entry:
    action: Action
    field: str = ""
    value: Any = None
    was: Any = None  # what the program had read, or valued the home at
    origin: str = ""  # of that reading; for a join, the training home that one of the ads is
    stated: str | None = None  # the ad's own cell at the time
    other_id: str | None = None  # the comparable or the repost that it is about
    undoes: int | None = None  # a step
    # The journal fills in the rest.
    who: str = ""
    at: str = ""
    why: str = ""
    ad: int = 0
    other: int | None = None
    step: int = 0  # shared by what was done at one go, and is undone at one go
    number: int = 0


_COLUMNS = [field.name for field in fields(Entry)]


def now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def check_seen(trail: list[Entry], entries: list[Entry], seen: int) -> None:
    """Two people may work on one home, but not on one thing. Signing or finishing speaks for all of it."""
    for newer in (entry for entry in reversed(trail) if entry.number > seen):
        if any(
            e.action in ("sign", "finish") or (e.field, e.other_id) == (newer.field, newer.other_id) for e in entries
        ):
            raise Refusal("stale", who=newer.who, at=newer.at[:16].replace("T", " ") + " UTC")


def undoing(step: list[Entry]) -> list[Entry]:
    """The undoing of a join or a split says what the pair goes back to."""
    return [
        replace(
            entry, action="undo", undoes=entry.step, value=entry.was if entry.action in ON_PAIRS else None, was=None
        )
        for entry in step
    ]


class Journal:
    """The entries about one file's ads, by row."""

    def __init__(self, listings: pd.DataFrame) -> None:
        self.listings, self.identities = listings, Identities(listings)
        self.entries: dict[int, list[Entry]] = {}
        self.rows_of: dict[int, list[int]] = defaultdict(list)
        self._last = self._last_ad = self._erasures = 0

    def catch_up(self, store: Store) -> set[int]:
        """Read what is new in the store, from any process, and give the rows that it is about."""
        (erasures,) = store.database.execute("SELECT count(*) FROM erased").fetchone()
        touched = set()
        if erasures != self._erasures:
            touched = set(self.entries)
            self.entries, self.rows_of = {}, defaultdict(list)
            self._last, self._last_ad, self._erasures = 0, 0, erasures
        for ad, row in self.identities.find(store, self._last_ad):
            self.rows_of[ad].append(row)
        (self._last_ad,) = store.database.execute("SELECT coalesce(max(number), 0) FROM reviewed").fetchone()
        query = f"SELECT {', '.join(_COLUMNS)} FROM correction WHERE number > ? ORDER BY number"
        for action, field, value, was, *rest in store.database.execute(query, (self._last,)):
            entry = Entry(action, field, json.loads(value), json.loads(was), *rest)
            self._last = entry.number
            for row in {*self.rows_of.get(entry.ad, ()), *self.rows_of.get(entry.other or 0, ())}:
                self.entries[row] = [*self.entries.get(row, ()), entry]
                touched.add(row)
        return touched

    def append(
        self, store: Store, row: int, entries: list[Entry], who: str, why: str, other_row: int | None = None
    ) -> None:
        """One step. Call `catch_up` once the store has kept it."""
        (step,) = store.database.execute(
            "SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'correction'"
        ).fetchone()
        ad, at, why = self.identities.keep(store, row), now(), redact(why)
        other = None if other_row is None else self.identities.keep(store, other_row)
        insert = f"INSERT INTO correction ({', '.join(_COLUMNS[:-1])}) VALUES ({', '.join('?' * (len(_COLUMNS) - 1))})"
        for entry in entries:
            entry = replace(entry, ad=entry.ad or ad, other=entry.other or other, step=step, who=who, at=at, why=why)
            packed = replace(entry, value=json.dumps(entry.value), was=json.dumps(entry.was))
            store.database.execute(insert, astuple(packed)[:-1])

    def live(self, row: int) -> list[Entry]:
        entries = self.entries.get(row, ())
        undone = {entry.undoes for entry in entries}
        return [entry for entry in entries if entry.action != "undo" and entry.step not in undone]

    def facts(self, row: int) -> dict[str, Entry]:
        """The last entry on each field. An acceptance lapses if the ad has since come to state something else."""
        last = {entry.field: entry for entry in self.live(row) if entry.action in ON_FACTS}
        return {field: e for field, e in last.items() if e.action != "accept" or not self.is_outdated(row, e)}

    def is_outdated(self, row: int, entry: Entry) -> bool:
        return self.stated(row, entry.field) not in (entry.stated, None)

    def stated(self, row: int, field: str) -> str | None:
        cell = self.listings[field].iat[row] if field in self.listings else None
        return None if pd.isna(cell) else wording_of(cell)

    def latest(self, row: int, action: Action) -> Entry | None:
        return next((entry for entry in reversed(self.live(row)) if entry.action == action), None)

    def is_done(self, row: int) -> bool:
        """A finished review is open again once the ad states something else than was accepted."""
        spoken_of = {entry.field for entry in self.live(row) if entry.action in ON_FACTS}
        return self.latest(row, "finish") is not None and spoken_of == self.facts(row).keys()

    def own_id(self, entry: Entry) -> str:
        """Of the ad that the entry was made on, for the trail of its repost."""
        rows = self.rows_of.get(entry.ad)
        return self.listings["listing_id"].iat[rows[0]] if rows else "…"

    def version(self, row: int) -> int:
        """It grows with every entry about the row."""
        return self.entries[row][-1].number if row in self.entries else 0

    def corrections(self, row: int) -> dict[str, Any]:
        """Facts and comparables, as `with_corrections` takes them."""
        said = {field: entry.value for field, entry in self.facts(row).items()}
        for action, key in (("strike", schema.STRUCK), ("add", schema.ADDED)):
            if values := [entry.value for entry in self.live(row) if entry.action == action]:
                said[key] = values
        return said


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
