"""One request: who is asking, in which language, and how a page is made for them."""

from functools import partial
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from multimodal_avm import languages
from multimodal_avm.explain.explanation import Explanation, Signed
from multimodal_avm.facts.corrections import wording_of
from multimodal_avm.report.home import home_report
from multimodal_avm.report.page import templates_of
from multimodal_avm.report.words import audit_phrases, words_in
from multimodal_avm.review.forms import Refusal
from multimodal_avm.review.session import ReviewSession

# Each language of the app, and what it calls itself.
LANGUAGES = {code: table.get("language", code) for code, table in languages.tables("audit").items()}
COOKIE_SECONDS = 365 * 24 * 3600
# A report is one file, with its style and pictures inside it, and no script.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

_PAGES = templates_of(__package__)
_PAGES.filters["wording"] = lambda value: "" if value is None else wording_of(value)
_PAGES.filters["roughly"] = lambda amount: float(f"{amount:.3g}") if abs(amount) >= 100 else round(amount)


class RequestContext:
    def __init__(self, request: Request) -> None:
        self.request, self.state = request, request.app.state
        self.session: ReviewSession = self.state.session
        self.who: str = self.cookie("who") or self.state.who
        self.language: str = self.cookie("language") if self.cookie("language") in LANGUAGES else self.state.language

    def cookie(self, name: str) -> str:
        return unquote(self.request.cookies.get(f"mavm_{name}", ""))

    def page(self, template: str, status: int = 200, **parts: Any) -> Response:
        words = words_in(self.language)
        shared = {"context": self, "session": self.session, "t": audit_phrases(self.language), "w": words}
        shared |= {"languages": LANGUAGES, "money": partial(words.money, currency=self.session.currency)}
        page = _PAGES.get_template(template).render(shared | {"form": "", "typed": {}, "errors": {}} | parts)
        return HTMLResponse(page.encode(errors="replace"), status)

    def report(self, home: Explanation, signed: Signed | None) -> Response:
        page = home_report(home, self.language, signed)
        return HTMLResponse(page.encode(errors="replace"), headers={"Content-Security-Policy": REPORT_POLICY})

    def errors(self, *errors: Exception) -> dict[str, str]:
        """Each box at fault, or "", and what to say beside it."""
        return dict((e.box, e.worded(self.language)) if isinstance(e, Refusal) else ("", str(e)) for e in errors)


def with_cookie(response: Response, name: str, value: str) -> Response:
    response.set_cookie(f"mavm_{name}", quote(value, safe=""), COOKIE_SECONDS, httponly=True, samesite="lax")
    return response


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)


async def _typed(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as form:
        return {name: cell for name, cell in form.items() if isinstance(cell, str)}


Context = Annotated[RequestContext, Depends(RequestContext)]
Typed = Annotated[dict[str, str], Depends(_typed)]
