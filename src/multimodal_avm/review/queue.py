"""The homes to review, in order: by the money at stake, or at random."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.explain.plain import plain
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.text.cleaning import fold

ORDERS = ("money", "share", "sample")
STATES = ("open", "started", "done", "all")
PAGE, DOUBTS_SHOWN, MOST_TERMS = 50, 3, 8
HELD_SECONDS = 300


@dataclass(frozen=True)
class View:
    """A random sample takes no search and no filter, as it would then be no sample of the file."""

    order: str = "money"
    state: str = "open"
    search: str = ""
    kind: str = ""
    field: str = ""
    status: str = ""


@dataclass
class Queue:
    rows: np.ndarray
    stakes: np.ndarray  # by the file's row: its largest doubt among those in view
    doubts: pd.DataFrame

    @classmethod
    def of(cls, session: ReviewSession, view: View) -> "Queue":
        count, survey, is_sample = len(session.listings), session.survey, view.order == "sample"
        if survey is None:
            return cls(np.zeros(0, int), np.zeros(count), pd.DataFrame(columns=["row", "money"]))
        ads, doubts = survey.ads, survey.doubts
        if session.reposts:
            doubts = pd.concat([doubts, session.reposts.doubts(ads["_value"])], ignore_index=True)
        wanted = np.ones(len(ads), bool)
        if not is_sample:
            for column, chosen in (("kind", view.kind), ("field", view.field)):
                doubts = doubts[doubts[column] == chosen] if chosen else doubts
            wanted &= ads.index.isin(doubts["row"]) if view.kind or view.field else True
            wanted &= (ads["_status"] == view.status).to_numpy() if view.status else True
            for term in fold(view.search).split()[:MOST_TERMS]:
                words = ads["_words"] if wanted.all() else ads["_words"][wanted]
                wanted[wanted] = words.str.contains(term, regex=False).to_numpy()
        stakes, values, shown = np.zeros(count), np.full(count, session.usual_price), np.zeros(count, bool)
        np.maximum.at(stakes, doubts["row"].to_numpy(int), doubts["money"].to_numpy(float))
        values[ads.index], shown[ads.index] = ads["_value"].fillna(session.usual_price), wanted
        states = {"open": ~session.is_done, "started": session.is_started & ~session.is_done, "done": session.is_done}
        shown = (shown | is_sample) & states.get(view.state, True) & ~session.is_erased
        if is_sample:
            order = session.journal.identities.shuffled
        else:
            order = np.argsort(-stakes / (values if view.order == "share" else 1), kind="stable")
        return cls(order[shown[order]], stakes, doubts)

    def lines(self, session: ReviewSession, page: int) -> list[dict[str, Any]]:
        rows = self.rows[page * PAGE : (page + 1) * PAGE]
        if session.survey is None or not len(rows):
            return []
        doubts, on_page = defaultdict(list), self.doubts[self.doubts["row"].isin(rows)]
        for doubt in on_page.sort_values("money", ascending=False).to_dict("records"):
            doubts[doubt["row"]].append({name: plain(cell) for name, cell in doubt.items()})
        shown = ["_value", "_status", "_reasons", "property_type", "area_m2"]
        ads = session.survey.ads[shown].reindex(rows).rename(columns=lambda name: name.lstrip("_"))
        ads = ads.join(session.listings.reindex(columns=["listing_id", "district", "price"]).take(rows))
        return [
            {name: plain(cell) for name, cell in ad.items()}
            | {
                "row": row,
                "stake": self.stakes[row],
                "doubts": doubts[row][:DOUBTS_SHOWN],
                "more": len(doubts[row][DOUBTS_SHOWN:]),
                "state": "done" if session.is_done[row] else "started" if session.is_started[row] else "open",
            }
            for row, ad in zip(rows.tolist(), ads.to_dict("records"), strict=True)
        ]


class Turns:
    """Who has which home open, and which homes each has passed, so that `next` gives two people two homes."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[int, float]] = {}
        self._passed: dict[str, set[int]] = defaultdict(set)
        self._lock = threading.Lock()

    def enter(self, who: str, row: int) -> list[str]:
        """Gives the others who are there."""
        with self._lock:
            self._open[who] = row, time.monotonic()
            return [name for name, held in self._held(who).items() if held == row]

    def next(self, who: str, rows: np.ndarray, leaving: int | None) -> int | None:
        """Once all have been passed, there is none, and the round starts again."""
        with self._lock:
            self._passed[who] = set() if leaving is None else self._passed[who] | {leaving}
            left = rows[~np.isin(rows, [*self._passed[who], *self._held(who).values()])]
            return int(left[0]) if len(left) else None

    def _held(self, but: str) -> dict[str, int]:
        now = time.monotonic()
        return {name: row for name, (row, since) in self._open.items() if name != but and now - since < HELD_SECONDS}
