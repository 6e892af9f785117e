"""Each thing that an appraiser can do to a home: checked, and made into entries for the journal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.explain.comparables import most_alike
from multimodal_avm.explain.plain import plain
from multimodal_avm.facts.corrections import Value, wording_of
from multimodal_avm.link.hashing import components
from multimodal_avm.link.linker import property_ids
from multimodal_avm.model.comparables import COUNT
from multimodal_avm.model.overrides import MOST_ADDED
from multimodal_avm.review.forms import YEARS, Refusal, check_place, check_years, date_in, money_in, reason_in, text_in
from multimodal_avm.review.journal import ON_FACTS, Entry, Read, check_seen, fact_entry, finishing, readings, undoing
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.store.decisions import follow_reviews

NEED_NO_REASON = ("accept", "finish", "undo")
OF_A_COMPARABLE = ("area_m2", "floor", "year_built", "rooms", "bedrooms", "condition", "district", "lat", "lon")


def take_step(session: ReviewSession, row: int, action: str, typed: Mapping[str, str], who: str, seen: int) -> None:
    """`seen` is the home's version on the page that the appraiser had before them."""
    step = _Step(session, row, typed)
    if not (who := text_in(who, "who")):
        raise Refusal("who")
    with session.writing() as store:
        if session.is_erased[row]:
            raise Refusal("moved")
        entries = ACTIONS[action](step)
        why = reason_in(typed.get("why", ""), action not in NEED_NO_REASON)
        check_seen(session.journal.entries.get(row, []), entries, seen)
        session.journal.append(store, row, entries, who, why, step.other_row)
        follow_reviews(store)


@dataclass
class _Step:
    session: ReviewSession
    row: int
    typed: Mapping[str, str]
    other_row: int | None = None

    @cached_property
    def appraisal(self) -> Appraisal:
        return self.session.appraise([self.row])

    @cached_property
    def read(self) -> dict[str, Read]:
        return readings(self.appraisal.reading, self.session.fields.names)[0]

    @cached_property
    def worth(self) -> float | None:
        return plain(self.appraisal.value[0])

    def on_fact(self, action: str) -> list[Entry]:
        if (field := self.typed.get("field", "")) not in self.read:
            raise Refusal("field")
        said: Value = None
        if action == "correct":
            said = self.session.fields.read(field, self.typed.get("value", ""))
            if field in YEARS:
                check_years({name: read.now for name, read in self.read.items()} | {field: said}, "value")
        elif self.read[field].now is None and (action == "accept" or not self.session.is_unreadable(self.row, field)):
            raise Refusal("unread", "value")
        elif action == "accept":
            said = self.read[field].now
        return [fact_entry(self.session.journal, self.row, field, said, self.read[field])]

    def finish(self) -> list[Entry]:
        return finishing(self.session.journal, self.row, self.read)

    def sign(self) -> list[Entry]:
        signed = money_in(self.typed.get("value", ""), self.worth or self.session.usual_price, "value")
        return [Entry("sign", "value", signed, self.worth)]

    def strike(self) -> list[Entry]:
        near = most_alike(self.appraisal, COUNT)
        if (near := near[near["property_id"] == self.typed.get("property_id")]).empty:
            raise Refusal("no_comparable")
        named = near.iloc[0][["listing_id", "property_id"]].to_dict()
        return [Entry("strike", "comparable", named, other_id=named["listing_id"])]

    def add(self) -> list[Entry]:
        """Another ad of the file, or a sale that is like this home in all that is not typed."""
        session, typed = self.session, {name: cell for name, cell in self.typed.items() if cell.strip()}
        if not (name := text_in(typed.get("listing_id", ""), "listing_id")):
            raise Refusal("empty", "listing_id")
        added = [entry.other_id for entry in session.journal.live(self.row) if entry.action == "add"]
        if name in added or name in most_alike(self.appraisal, COUNT)["listing_id"].tolist():
            raise Refusal("comparable_already", "listing_id")
        if len(added) >= MOST_ADDED:
            raise Refusal("too_many", "listing_id", most=MOST_ADDED)
        if name in self.own_ids():
            raise Refusal("same_ad", "listing_id")
        sale, read = dict[str, Value](listing_id=name), self.read
        if is_listed := bool((session.listings["listing_id"] == name).any()):
            other = session.appraise([row := self.row_named(name)])
            read = readings(other.reading, session.fields.names)[0]
            sale |= {key: plain(session.listings[key].iat[row]) for key in ("price", "date") if key in session.listings}
        facts = {field: of.now for field, of in read.items() if field not in schema.FLAGS}
        facts |= {field: session.fields.read(field, typed[field], field) for field in OF_A_COMPARABLE if field in typed}
        check_place(typed)
        if is_listed and "price" not in typed and not sale.get("price"):
            raise Refusal("no_price", "price")
        price = typed.get("price") or wording_of(sale.get("price")) or ""
        cells = {field: said if isinstance(said, float) else wording_of(said) for field, said in facts.items()}
        cells["price"] = money_in(price, self.worth or session.usual_price, "price")
        cells |= {"date": date_in(typed["date"], "date")} if "date" in typed else {}
        sale = {key: cell for key, cell in (sale | cells).items() if cell is not None}
        return [Entry("add", "comparable", sale, other_id=name)]

    def on_pair(self, same: bool) -> list[Entry]:
        session = self.session
        if session.reposts is None:
            raise Refusal("unlinked")
        keys = session.journal.identities.keys
        if (key := self.typed.get("other", "")).isdecimal() and int(key) < 2**64:
            if not len(rows := np.flatnonzero((keys == np.uint64(key)) & ~session.is_erased)):
                raise Refusal("moved")
            self.other_row = other = int(rows[0])
        else:
            self.other_row = other = self.row_named(text_in(self.typed.get("listing_id", ""), "listing_id"))
        if keys[other] == keys[self.row]:
            raise Refusal("same_ad", "listing_id")
        decided = session.decided | {(min(self.row, other), max(self.row, other)): same}
        ends, is_same = np.array(list(decided)), np.array(list(decided.values()))
        tied = components(len(keys), *ends[is_same].T)
        if ((tied[ends[:, 0]] == tied[ends[:, 1]]) & ~is_same & (tied[ends[:, 0]] == tied[self.row])).any():
            raise Refusal("contradiction")
        was = bool(session.reposts.homes[self.row] == session.reposts.homes[other])
        name = session.listings["listing_id"].iat[other]
        numbers = session.appraise([self.row, other]).numbers
        trained = property_ids(session.model.pipeline.matcher.home_ids[numbers[numbers >= 0]]).tolist()
        return [Entry("join" if same else "split", "repost", same, was, "".join(trained[:same]), other_id=name)]

    def undo(self) -> list[Entry]:
        undone = [entry for entry in self.session.journal.live(self.row) if str(entry.step) == self.typed.get("step")]
        if not undone:
            raise Refusal("no_step")
        return undoing(undone)

    def own_ids(self) -> set[str]:
        """Of this ad and its reposts, here and in training."""
        session, ads = self.session, self.session.model.pipeline.ads
        others = session.reposts.others(self.row) if session.reposts else pd.DataFrame({"same": []}, dtype=bool)
        here = session.listings["listing_id"].take([self.row, *others.index[others["same"]]])
        return {*here, *ads["listing_id"][ads["home"] == self.appraisal.numbers[0]]}

    def row_named(self, name: str) -> int:
        rows = np.flatnonzero((self.session.listings["listing_id"] == name) & ~self.session.is_erased)
        if len(rows) != 1:
            raise Refusal("several_ads" if len(rows) else "no_ad", "listing_id")
        return int(rows[0])


ACTIONS: dict[str, Callable[[_Step], list[Entry]]] = {
    **{action: partial(_Step.on_fact, action=action) for action in ON_FACTS},
    "join": lambda step: step.on_pair(True),
    "split": lambda step: step.on_pair(False),
    "strike": _Step.strike,
    "add": _Step.add,
    "sign": _Step.sign,
    "finish": _Step.finish,
    "undo": _Step.undo,
}
