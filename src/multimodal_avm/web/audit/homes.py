"""The page of one home, what is posted from it, and its photos, what-ifs and report."""

import logging
import math
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Response

from multimodal_avm.errors import MavmError, PhotoError
from multimodal_avm.explain.what_if import what_ifs
from multimodal_avm.facts.corrections import Value
from multimodal_avm.report.home import comparables_map, lines_of
from multimodal_avm.review.corrections import signature_of
from multimodal_avm.review.forms import Refusal
from multimodal_avm.review.home import SIDE_BY_SIDE, HomePage, photos_of
from multimodal_avm.review.steps import ACTIONS, OF_A_COMPARABLE, take_step
from multimodal_avm.web.audit.visit import Context, RequestContext, Typed, redirect

TRY = "try."

log = logging.getLogger(__name__)
router = APIRouter()


def _row(context: Context, row: int) -> int:
    context.session.catch_up()
    if not 0 <= row < len(context.session.listings) or context.session.is_erased[row]:
        raise HTTPException(404)
    return row


Row = Annotated[int, Depends(_row)]


@router.get("/home/{row}")
def home(context: Context, at: Row, before: float | None = None) -> Response:
    """`before` was the value before the step just taken: NaN if there was none."""
    return _page(context, at, before=before)


@router.post("/home/{row}")
def step(context: Context, at: Row, typed: Typed) -> Response:
    action, session, trying = typed.get("action", ""), context.session, _trying(context)
    if action not in (*ACTIONS, "try") or not (seen := typed.get("seen", "")).isdecimal() or len(seen) > 18:
        raise HTTPException(400)
    try:
        if typed.get("key") != str(session.journal.identities.keys[at]):
            raise Refusal("moved")
        if action == "try":
            session.fields.read(field := typed.get("field", ""), typed.get("value", ""))
            return redirect(f"/home/{at}?{urlencode(trying | {TRY + field: typed['value']})}")
        take_step(session, at, action, typed, context.who, int(seen))
    except MavmError as error:
        status = 503 if not isinstance(error, Refusal) else 409 if error.key in ("stale", "moved") else 422
        return _page(context, at, status, form=typed.get("form", ""), typed=typed, errors=context.errors(error))
    if action == "finish":
        return redirect(f"/next?leaving={at}")
    trying.pop(TRY + typed.get("field", ""), None)
    return redirect(f"/home/{at}?{urlencode(trying | {'before': typed.get('before') or 'nan'})}")


@router.get("/home/{row}/photo/{number}")
def photo(context: Context, at: Row, number: int, heat: str = "") -> Response:
    """By its place in the ad: no path ever comes from a request."""
    paths, viewer = photos_of(context.session, at), context.state.viewer
    if not 0 <= number < len(paths) or heat not in ("", *viewer.heats):
        raise HTTPException(404)
    try:
        return Response(viewer.picture(at, paths[number], heat), media_type="image/jpeg")
    except PhotoError as error:
        raise HTTPException(404) from error
    except MavmError as error:
        log.warning("a photo is withheld: %s", error)
        raise


@router.get("/home/{row}/what-ifs")
def scenarios(context: Context, at: Row) -> Response:
    return context.page("home/what_ifs.html", what_ifs=what_ifs(context.session.appraise([at])))


@router.get("/home/{row}/report")
def report(context: Context, at: Row) -> Response:
    found = context.session.appraise([at]).explanation()
    return context.report(found, signature_of(context.session.journal.latest(at, "sign")))


def _trying(context: RequestContext) -> dict[str, str]:
    return {name: cell for name, cell in context.request.query_params.items() if name.startswith(TRY)}


def _page(
    context: RequestContext, row: int, status: int = 200, before: float | None = None, **refused: Any
) -> Response:
    tried: dict[str, Value] = {}
    for name, cell in _trying(context).items():
        try:
            tried[name.removeprefix(TRY)] = context.session.fields.read(name.removeprefix(TRY), cell)
        except Refusal as error:
            raise HTTPException(400, str(error)) from error
    shown = HomePage(context.session, row, tried)
    return context.page(
        "home.html",
        status,
        home=shown,
        d=shown.explanation,
        tried=tried,
        here=f"/home/{row}?{urlencode(_trying(context))}".rstrip("?"),
        is_saved=before is not None,
        moved=shown.saved - before if shown.saved and before and math.isfinite(before) else 0,
        others=context.state.turns.enter(context.who, row),
        heats=context.state.viewer.heats,
        map=comparables_map(shown.explanation, context.language),
        lines_of=lines_of,
        compared=SIDE_BY_SIDE,
        of_a_comparable=[name for name in OF_A_COMPARABLE if name in context.session.fields.used],
        **refused,
    )
