"""The app's pages: the queue and its sample, one home, and the form for a home that has no ad."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from multimodal_avm.errors import MavmError, PhotoError
from multimodal_avm.explain.what_if import what_ifs
from multimodal_avm.facts.corrections import Value
from multimodal_avm.model.scope import STATUSES
from multimodal_avm.report.home import comparables_map, lines_of
from multimodal_avm.review.accuracy import accuracy
from multimodal_avm.review.corrections import signature_of
from multimodal_avm.review.forms import MAX_CELL, Refusal
from multimodal_avm.review.home import SIDE_BY_SIDE, HomePage, photos_of
from multimodal_avm.review.queue import ORDERS, PAGE, STATES, Queue, View
from multimodal_avm.review.steps import ACTIONS, OF_A_COMPARABLE, take_step
from multimodal_avm.review.survey import KINDS
from multimodal_avm.review.walk_in import signature, typed_home
from multimodal_avm.web.audit.context import Context, RequestContext, Typed, redirect, with_cookie

router = APIRouter()


TRY = "try."

log = logging.getLogger(__name__)


Posted = tuple[dict[str, str], list[tuple[str, bytes]]]


@router.get("/")
def queue(context: Context, page: int = 1) -> Response:
    context.session.catch_up()
    context.session.refresh()
    view = _view(context.request.query_params)
    found, query = Queue.of(context.session, view), _query(view)
    pages = max(1, -(-len(found.rows) // PAGE))
    page = min(max(page, 1), pages)
    response = context.page(
        "queue.html",
        view=view,
        query=query,
        count=len(found.rows),
        lines=found.lines(context.session, page - 1),
        page=page,
        pages=pages,
        progress=context.session.progress(),
        options={"order": ORDERS[:-1], "state": STATES, "kind": KINDS, "status": STATUSES},
    )
    return with_cookie(response, "view", query)


@router.get("/next")
def next_home(context: Context, leaving: int | None = None) -> Response:
    """Of the queue as the user last saw it."""
    context.session.catch_up()
    view = _view(dict(parse_qsl(context.cookie("view"))))
    row = context.state.turns.next(context.who, Queue.of(context.session, view).rows, leaving)
    return redirect(f"/?{_query(view)}" if row is None else f"/home/{row}")


@router.get("/queue")
def last_queue(context: Context) -> Response:
    return redirect(f"/?{_query(_view(dict(parse_qsl(context.cookie('view')))))}")


@router.get("/accuracy")
def sample_accuracy(context: Context) -> Response:
    context.session.catch_up()
    return with_cookie(context.page("accuracy.html", found=accuracy(context.session)), "view", "order=sample")


@router.post("/settings")
def settings(context: Context, typed: Typed) -> Response:
    back = typed.get("back", "")
    response = redirect(back if re.fullmatch(r"/(?![/\\])[!-~]*", back) else "/")
    for name in typed.keys() & {"who", "language"}:
        with_cookie(response, name, typed[name].strip()[:MAX_CELL])
    return response


def _view(given: Mapping[str, str]) -> View:
    chosen = {one.name: given[one.name][:MAX_CELL] for one in fields(View) if given.get(one.name)}
    known = {"order": ORDERS, "state": STATES}
    return View(**{name: cell for name, cell in chosen.items() if cell in known.get(name, [cell])})


def _query(view: View) -> str:
    return urlencode({name: cell for name, cell in asdict(view).items() if cell != getattr(View, name)})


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


async def _posted(request: Request) -> Posted:
    async with request.form(max_fields=2000) as form:
        files = [file for file in form.getlist("photos") if not isinstance(file, str)]
        photos = [(file.filename, await file.read()) for file in files if file.filename]
        return {name: cell for name, cell in form.items() if isinstance(cell, str)}, photos


@router.get("/new")
def blank(context: Context) -> Response:
    return context.page("new.html", d=None, form="new")


@router.post("/new")
def valued(context: Context, posted: Annotated[Posted, Depends(_posted)]) -> Response:
    typed, photos = posted
    try:
        with typed_home(context.session, typed, photos) as appraisal:
            found = appraisal.explanation(experiments=False)
            signed = signature(typed, context.who, found.value or context.session.usual_price)
            if typed.get("action") == "report":
                return context.report(appraisal.explanation(), signed)
    except (Refusal, ExceptionGroup) as refused:
        errors = context.errors(*getattr(refused, "exceptions", [refused]))
        return context.page("new.html", 422, d=None, form="new", typed=typed, errors=errors)
    return context.page("new.html", d=found, form="new", typed=typed, map=comparables_map(found, context.language))
