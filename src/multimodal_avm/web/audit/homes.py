"""The page of one home, what is posted from it, and its photos, what-ifs and report."""

import logging
import math
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Response

from multimodal_avm.errors import MavmError, PhotoError
from multimodal_avm.explain.what_if import what_ifs
from multimodal_avm.facts.corrections import Value
from multimodal_avm.report.home import comparables_map, home_report, lines_of
from multimodal_avm.review.corrections import signature_of
from multimodal_avm.review.forms import Refusal
from multimodal_avm.review.home import SIDE_BY_SIDE, Home, photos_of
from multimodal_avm.review.steps import ACTIONS, OF_A_COMPARABLE, take_step
from multimodal_avm.web.audit.visit import Typed, Visit, Visiting

TRY = "try."

log = logging.getLogger(__name__)
router = APIRouter(prefix="/home/{row}")


def _row(visit: Visiting, row: int) -> int:
    visit.session.catch_up()
    if not 0 <= row < len(visit.session.listings) or visit.session.is_erased[row]:
        raise HTTPException(404)
    return row


Row = Annotated[int, Depends(_row)]


@router.get("")
def home(visit: Visiting, at: Row, before: float | None = None) -> Response:
    """`before` was the value before the step just taken: NaN if there was none."""
    return _page(visit, at, before=before)


@router.post("")
def step(visit: Visiting, at: Row, typed: Typed) -> Response:
    action, session, trying = typed.get("action", ""), visit.session, _trying(visit)
    if action not in (*ACTIONS, "try") or not (seen := typed.get("seen", "")).isdecimal() or len(seen) > 18:
        raise HTTPException(400)
    try:
        if typed.get("key") != str(session.journal.identities.keys[at]):
            raise Refusal("moved")
        if action == "try":
            session.fields.read(field := typed.get("field", ""), typed.get("value", ""))
            return visit.go(f"/home/{at}?{urlencode(trying | {TRY + field: typed['value']})}")
        take_step(session, at, action, typed, visit.who, int(seen))
    except MavmError as error:
        status = 503 if not isinstance(error, Refusal) else 409 if error.key in ("stale", "moved") else 422
        return _page(visit, at, status, form=typed.get("form", ""), typed=typed, errors=visit.explain(error))
    if action == "finish":
        return visit.go(f"/next?leaving={at}")
    trying.pop(TRY + typed.get("field", ""), None)
    return visit.go(f"/home/{at}?{urlencode(trying | {'before': typed.get('before') or 'nan'})}")


@router.get("/photo/{number}")
def photo(visit: Visiting, at: Row, number: int, heat: str = "") -> Response:
    """By its place in the ad: no path ever comes from a request."""
    paths, gallery = photos_of(visit.session, at), visit.state.gallery
    if not 0 <= number < len(paths) or heat not in ("", *gallery.heats):
        raise HTTPException(404)
    try:
        return Response(gallery.picture(at, paths[number], heat), media_type="image/jpeg")
    except PhotoError as error:
        raise HTTPException(404) from error
    except MavmError as error:
        log.warning("a photo is withheld: %s", error)
        raise


@router.get("/what-ifs")
def scenarios(visit: Visiting, at: Row) -> Response:
    return visit.page("home/what_ifs.html", what_ifs=what_ifs(visit.session.appraise([at])))


@router.get("/report")
def report(visit: Visiting, at: Row) -> Response:
    session, found = visit.session, visit.session.appraise([at]).explanation()
    return visit.report(home_report(found, visit.language, signature_of(session.journal.latest(at, "sign"))))


def _trying(visit: Visit) -> dict[str, str]:
    return {name: cell for name, cell in visit.request.query_params.items() if name.startswith(TRY)}


def _page(visit: Visit, row: int, status: int = 200, before: float | None = None, **refused: Any) -> Response:
    tried: dict[str, Value] = {}
    for name, cell in _trying(visit).items():
        try:
            tried[name.removeprefix(TRY)] = visit.session.fields.read(name.removeprefix(TRY), cell)
        except Refusal as error:
            raise HTTPException(400, str(error)) from error
    shown = Home.of(visit.session, row, tried)
    return visit.page(
        "home.html",
        status,
        home=shown,
        d=shown.explanation,
        tried=tried,
        here=f"/home/{row}?{urlencode(_trying(visit))}".rstrip("?"),
        is_saved=before is not None,
        moved=shown.saved - before if shown.saved and before and math.isfinite(before) else 0,
        others=visit.state.turns.enter(visit.who, row),
        heats=visit.state.gallery.heats,
        map=comparables_map(shown.explanation, visit.language),
        lines_of=lines_of,
        compared=SIDE_BY_SIDE,
        of_a_comparable=[name for name in OF_A_COMPARABLE if name in visit.session.fields.used],
        **refused,
    )
