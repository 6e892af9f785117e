"""The form for a home that has no ad. Nothing of it is stored."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from multimodal_avm.report.home import comparables_map, home_report
from multimodal_avm.review.forms import Refusals
from multimodal_avm.review.walk_in import signature, typed_home
from multimodal_avm.web.audit.visit import Visiting

Posted = tuple[dict[str, str], list[tuple[str, bytes]]]

router = APIRouter(prefix="/new")


async def _posted(request: Request) -> Posted:
    async with request.form(max_fields=2000) as form:
        files = [file for file in form.getlist("photos") if not isinstance(file, str)]
        photos = [(file.filename, await file.read()) for file in files if file.filename]
        return {name: cell for name, cell in form.items() if isinstance(cell, str)}, photos


@router.get("")
def blank(visit: Visiting) -> Response:
    return visit.page("new.html", d=None, form="new")


@router.post("")
def valued(visit: Visiting, posted: Annotated[Posted, Depends(_posted)]) -> Response:
    typed, photos = posted
    try:
        with typed_home(visit.session, typed, photos) as subject:
            found = subject.explanation(experiments=False)
            signed = signature(typed, visit.who, found.value or visit.session.usual_price)
            if typed.get("action") == "report":
                return visit.report(home_report(subject.explanation(), visit.language, signed))
    except Refusals as refused:
        errors = {box: said for refusal in refused.found for box, said in visit.explain(refusal).items()}
        return visit.page("new.html", 422, d=None, form="new", typed=typed, errors=errors)
    return visit.page("new.html", d=found, form="new", typed=typed, map=comparables_map(found, visit.language))
