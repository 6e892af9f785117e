"""The pages about the whole file: the queue and the sample's accuracy. And a user's own settings."""

import re
from collections.abc import Mapping
from dataclasses import asdict, fields
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Response

from multimodal_avm.model.scope import STATUSES
from multimodal_avm.review.accuracy import accuracy
from multimodal_avm.review.forms import MAX_CELL
from multimodal_avm.review.queue import ORDERS, PAGE, STATES, Queue, View
from multimodal_avm.review.survey import KINDS
from multimodal_avm.web.audit.visit import Context, Typed, redirect, with_cookie

router = APIRouter()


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
