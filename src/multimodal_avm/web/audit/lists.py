"""The pages about the whole file: the queue and the sample's accuracy. And a visitor's own settings."""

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
from multimodal_avm.web.audit.visit import Typed, Visiting

router = APIRouter()


@router.get("/")
def queue(visit: Visiting, page: int = 1) -> Response:
    visit.session.catch_up()
    visit.session.refresh()
    view = _view(visit.request.query_params)
    found, query = Queue.of(visit.session, view), _query(view)
    pages = max(1, -(-len(found.rows) // PAGE))
    page = min(max(page, 1), pages)
    response = visit.page(
        "queue.html",
        view=view,
        query=query,
        count=len(found.rows),
        lines=found.lines(visit.session, page - 1),
        page=page,
        pages=pages,
        progress=visit.session.progress(),
        options={"order": ORDERS[:-1], "state": STATES, "kind": KINDS, "status": STATUSES},
    )
    return visit.remember(response, "view", query)


@router.get("/next")
def next_home(visit: Visiting, leaving: int | None = None) -> Response:
    """Of the queue as the visitor last saw it."""
    visit.session.catch_up()
    view = _view(dict(parse_qsl(visit.recall("view"))))
    row = visit.state.turns.next(visit.who, Queue.of(visit.session, view).rows, leaving)
    return visit.go(f"/?{_query(view)}" if row is None else f"/home/{row}")


@router.get("/queue")
def last_queue(visit: Visiting) -> Response:
    return visit.go(f"/?{_query(_view(dict(parse_qsl(visit.recall('view')))))}")


@router.get("/accuracy")
def sample_accuracy(visit: Visiting) -> Response:
    visit.session.catch_up()
    return visit.remember(visit.page("accuracy.html", found=accuracy(visit.session)), "view", "order=sample")


@router.post("/settings")
def settings(visit: Visiting, typed: Typed) -> Response:
    back = typed.get("back", "")
    response = visit.go(back if re.fullmatch(r"/(?![/\\])[!-~]*", back) else "/")
    for name in typed.keys() & {"who", "language"}:
        visit.remember(response, name, typed[name].strip()[:MAX_CELL])
    return response


def _view(given: Mapping[str, str]) -> View:
    chosen = {one.name: given[one.name][:MAX_CELL] for one in fields(View) if given.get(one.name)}
    known = {"order": ORDERS, "state": STATES}
    return View(**{name: cell for name, cell in chosen.items() if cell in known.get(name, [cell])})


def _query(view: View) -> str:
    return urlencode({name: cell for name, cell in asdict(view).items() if cell != getattr(View, name)})
