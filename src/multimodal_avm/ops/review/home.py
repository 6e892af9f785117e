"""All that the page of one home shows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.explain.dossier import Dossier, dossier
from multimodal_avm.explain.facts import Fact
from multimodal_avm.explain.plain import plain
from multimodal_avm.facts.corrections import Value
from multimodal_avm.model.valuation import Subjects, value
from multimodal_avm.ops.review.desk import Desk
from multimodal_avm.ops.review.facts import Read, readings
from multimodal_avm.ops.review.journal import Entry
from multimodal_avm.text.privacy import redact

COMPARABLES, REPOSTS, PHOTOS, EXCERPT = 6, 5, 60, 240
SIDE_BY_SIDE = ("area_m2", "floor", "rooms", "bedrooms", "bathrooms", "year_built", "lot_m2", "address", "district")


@dataclass
class Line:
    """One field of the home."""

    field: str
    read: Read
    fact: Fact | None  # with its sources; None if nothing was read
    entry: Entry | None  # the appraiser's word
    is_used: bool
    is_outdated: bool  # the ad has come to state something else since that word
    is_unreadable: bool
    stake: float  # of the doubt about it


@dataclass
class Home:
    row: int
    version: int
    dossier: Dossier
    as_read: float | None  # the value without any appraiser's word
    saved: float | None  # the value without what is being tried
    lines: list[Line]
    photos: list[dict[str, Any]]  # path, room, renovation_score
    reposts: list[dict[str, Any]] | None  # this ad first; None while the ads are being matched
    live: list[Entry]
    steps: list[list[Entry]]  # the latest first
    signed: Entry | None
    is_done: bool

    @classmethod
    def of(cls, desk: Desk, row: int, tried: dict[str, Value]) -> "Home":
        # Taken first: were an entry to arrive meanwhile, the page must not claim to have shown it.
        journal, trail = desk.journal, desk.journal.entries.get(row, [])
        listings = desk.corrected([row], tried)
        subject = desk.subjects(listings)
        found = dossier(subject, desk.model.trained, desk.model.config, asking(desk, row), COMPARABLES)
        if schema.CORRECTED not in listings:
            desk.as_read[row] = found.value
        elif row not in desk.as_read:
            desk.as_read[row] = _worth(desk, desk.listings.take([row]).reset_index(drop=True))
        steps: dict[int, list[Entry]] = {}
        for entry in reversed(trail):
            steps.setdefault(entry.step, []).insert(0, entry)
        return cls(
            row=row,
            version=trail[-1].number if trail else 0,
            dossier=found,
            as_read=desk.as_read[row],
            saved=_worth(desk, desk.corrected([row])) if tried else found.value,
            lines=_lines(desk, row, subject, found),
            photos=_photos(desk, row, subject),
            reposts=_reposts(desk, row, found),
            live=journal.live(row),
            steps=list(steps.values()),
            signed=journal.latest(row, "sign"),
            is_done=journal.is_done(row),
        )


def asking(desk: Desk, row: int) -> float | None:
    return plain(desk.listings["price"].iat[row]) if "price" in desk.listings else None


def photos_of(desk: Desk, row: int) -> list[str]:
    return list(dict.fromkeys(desk.listings["photos"].iat[row]))[:PHOTOS] if "photos" in desk.listings else []


def _worth(desk: Desk, listings: pd.DataFrame) -> float | None:
    return plain(value(desk.subjects(listings), desk.model.trained, desk.model.config)["value"][0])


def _lines(desk: Desk, row: int, subject: Subjects, found: Dossier) -> list[Line]:
    """The doubts with the most at stake first; a verdict does not move a line from under the appraiser's hand."""
    facts, said = {fact.field: fact for fact in found.facts}, desk.journal.facts(row)
    stakes = desk.first_stakes(row)
    lines = [
        Line(
            field,
            Read(*(redact(cell) if isinstance(cell, str) else cell for cell in read)),  # type: ignore[arg-type]
            facts.get(field),
            said.get(field),
            field in desk.fields.used,
            field in said and desk.journal.is_outdated(row, said[field]),
            desk.is_unreadable(row, field),
            stakes.get(field, 0.0),
        )
        for field, read in readings(subject.reading, desk.fields.names)[0].items()
    ]
    return sorted(lines, key=lambda line: -line.stake)


def _photos(desk: Desk, row: int, subject: Subjects) -> list[dict[str, Any]]:
    columns = ["path", "room", "renovation_score"]
    verdicts = {photo["path"]: photo for photo in subject.reading.album.photos[columns].to_dict("records")}
    return [
        {name: plain(verdicts.get(path, {"path": path}).get(name)) for name in columns} for path in photos_of(desk, row)
    ]


def _reposts(desk: Desk, row: int, found: Dossier) -> list[dict[str, Any]] | None:
    if desk.reposts is None or desk.survey is None:
        return None
    others = desk.reposts.others(row)
    if (others := others[~desk.is_erased[others.index]][:REPOSTS]).empty:
        return []
    rows, own = (
        [row, *others.index.tolist()],
        ["listing_id", "source", "date", "price", "address", "district", *schema.PROSE],
    )
    read = desk.survey.ads.loc[rows, [name for name in ("_value", *SIDE_BY_SIDE) if name in desk.survey.ads]]
    ads = desk.listings.take(rows).reindex(columns=own).assign(**read).join(others)
    shown = []
    for number, cells in zip(rows, ads.to_dict("records"), strict=True):
        ad = {name: plain(cell) for name, cell in cells.items()}
        ad["text"] = " ".join(ad.pop(name) or "" for name in schema.PROSE)[: 8 * EXCERPT]
        ad |= {name: redact(ad[name]).strip()[:EXCERPT] or None for name in ("text", "address", "district") if ad[name]}
        shown.append(ad | {"row": number, "value": ad.pop("_value"), "has_photo": bool(photos_of(desk, number))})
    shown[0] |= {fact.field: fact.value for fact in found.facts if fact.field in SIDE_BY_SIDE} | {"value": found.value}
    return shown
