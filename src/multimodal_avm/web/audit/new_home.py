"""The form for a home that has no ad. Nothing of it is stored."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from multimodal_avm.report.home import comparables_map
from multimodal_avm.review.forms import Refusal
from multimodal_avm.review.walk_in import signature, typed_home
from multimodal_avm.web.audit.visit import Context

Posted = tuple[dict[str, str], list[tuple[str, bytes]]]

router = APIRouter()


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
