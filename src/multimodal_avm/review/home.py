"""All that the page of one home shows. Its photos are blurred first, and kept only in memory."""

import io
import threading
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from PIL import Image

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.encoders.pixels import photo_bytes
from multimodal_avm.explain.explanation import Explanation
from multimodal_avm.explain.facts import Fact
from multimodal_avm.explain.pictures import under_heat
from multimodal_avm.explain.plain import plain
from multimodal_avm.facts.corrections import Value
from multimodal_avm.photos.heads import OUTPUTS
from multimodal_avm.photos.overlays import shown_photo
from multimodal_avm.review.journal import Entry, Read, readings
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.text.masking.contacts import redact

COMPARABLES, REPOSTS, PHOTOS, EXCERPT = 6, 5, 60, 240
SIDE_BY_SIDE = ("area_m2", "floor", "rooms", "bedrooms", "bathrooms", "year_built", "lot_m2", "address", "district")
CUES = ("renovation", "damage", "modern_frames", "lighting")
KEPT = 1000  # photos, of about 60 KB each


@dataclass
class Line:
    """One field of the home."""

    field: str
    read: Read
    fact: Fact | None  # with its sources; None if nothing was read
    entry: Entry | None  # the appraiser's last on it
    is_used: bool
    is_outdated: bool  # the ad has come to state something else since that entry
    is_unreadable: bool
    stake: float  # of the doubt about it


class HomePage:
    def __init__(self, session: ReviewSession, row: int, tried: dict[str, Value]) -> None:
        # Taken first: were an entry to arrive meanwhile, the page must not claim to have shown it.
        journal, trail = session.journal, session.journal.entries.get(row, [])
        self.row, self.version = row, trail[-1].number if trail else 0
        self.steps = [list(step) for _, step in groupby(trail, lambda entry: entry.step)][::-1]
        self.live, self.signed, self.is_done = journal.live(row), journal.latest(row, "sign"), journal.is_done(row)

        listings = session.corrected([row], tried)
        appraisal = session.model.appraise(listings, parsed=True)
        self.explanation = found = appraisal.explanation(experiments=False, count=COMPARABLES)
        if schema.CORRECTED not in listings:
            session.as_read[row] = found.value
        elif row not in session.as_read:
            session.as_read[row] = plain(session.appraise_as_read([row]).value[0])
        # The values without any correction, and without what is being tried.
        self.as_read = session.as_read[row]
        self.saved = plain(session.appraise([row]).value[0]) if tried else found.value
        self.lines = _lines(session, row, appraisal, found)
        self.photos = _photos(session, row, appraisal)
        self.reposts = _reposts(session, row, found)


def photos_of(session: ReviewSession, row: int) -> list[str]:
    return list(dict.fromkeys(session.listings["photos"].iat[row]))[:PHOTOS] if "photos" in session.listings else []


def _lines(session: ReviewSession, row: int, appraisal: Appraisal, found: Explanation) -> list[Line]:
    """The doubts with the most at stake first; a verdict does not move a line from under the appraiser's hand."""
    facts, said = {fact.field: fact for fact in found.facts}, session.journal.facts(row)
    stakes = session.first_stakes(row)
    lines = [
        Line(
            field,
            Read(*(redact(cell) if isinstance(cell, str) else cell for cell in read)),  # type: ignore[arg-type]
            facts.get(field),
            said.get(field),
            field in session.fields.used,
            field in said and session.journal.is_outdated(row, said[field]),
            session.is_unreadable(row, field),
            stakes.get(field, 0.0),
        )
        for field, read in readings(appraisal.reading, session.fields.names)[0].items()
    ]
    return sorted(lines, key=lambda line: -line.stake)


def _photos(session: ReviewSession, row: int, appraisal: Appraisal) -> list[dict[str, Any]]:
    columns = ["path", "room", "renovation_score"]
    verdicts = {photo["path"]: photo for photo in appraisal.reading.photo_results.photos[columns].to_dict("records")}
    return [
        {name: plain(verdicts.get(path, {"path": path}).get(name)) for name in columns}
        for path in photos_of(session, row)
    ]


def _reposts(session: ReviewSession, row: int, found: Explanation) -> list[dict[str, Any]] | None:
    """This ad first; None while the ads are being matched."""
    if session.reposts is None or session.survey is None:
        return None
    others = session.reposts.others(row)
    if (others := others[~session.is_erased[others.index]][:REPOSTS]).empty:
        return []
    rows = [row, *others.index.tolist()]
    own = ["listing_id", "source", "date", "price", "address", "district", *schema.PROSE]
    read = session.survey.ads.loc[rows, [name for name in ("_value", *SIDE_BY_SIDE) if name in session.survey.ads]]
    ads = session.listings.take(rows).reindex(columns=own).assign(**read).join(others)
    shown = []
    for number, cells in zip(rows, ads.to_dict("records"), strict=True):
        ad = {name: plain(cell) for name, cell in cells.items()}
        ad["text"] = " ".join(ad.pop(name) or "" for name in schema.PROSE)[: 8 * EXCERPT]
        ad |= {name: redact(ad[name]).strip()[:EXCERPT] or None for name in ("text", "address", "district") if ad[name]}
        shown.append(ad | {"row": number, "value": ad.pop("_value"), "has_photo": bool(photos_of(session, number))})
    shown[0] |= {fact.field: fact.value for fact in found.facts if fact.field in SIDE_BY_SIDE} | {"value": found.value}
    return shown


class PhotoViewer:
    def __init__(self, session: ReviewSession) -> None:
        self.session, self._blurring = session, threading.Lock()
        self._blurred = lru_cache(KEPT)(self._blur)
        self.picture = lru_cache(KEPT)(self._picture)
        pipeline = session.model.pipeline
        self.heats = [
            *["value"] * ("photos" in pipeline.featurizer.centrings),
            *(CUES if pipeline.extractor.photos else ()),
        ]

    def _picture(self, row: int, path: str, heat: str) -> bytes:
        """A JPEG. `heat` is one of `heats`, or nothing."""
        with self._blurring:  # the detector takes all the cores, and a second call may find its photo done
            blurred = self._blurred(path)
        if not heat:
            return blurred
        photo, direction = Image.open(io.BytesIO(blurred)), self._direction(row, heat)
        return _jpeg(under_heat(photo, photo_bytes(path), direction, self.session.model.encoders))

    def _blur(self, path: str) -> bytes:
        return _jpeg(shown_photo(photo_bytes(path), self.session.model.settings.read.detector))

    def _direction(self, row: int, heat: str) -> np.ndarray:
        model = self.session.model
        if heat == "value":
            return model.photo_direction(self.session.corrected([row]))[0]
        assert model.pipeline.extractor.photos is not None
        return model.pipeline.extractor.photos.directions[OUTPUTS.index(heat)]


def _jpeg(image: Image.Image) -> bytes:
    image.save(saved := io.BytesIO(), "JPEG", quality=85)
    return saved.getvalue()
