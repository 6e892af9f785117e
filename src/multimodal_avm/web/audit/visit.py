"""One request: who is asking, in which language, and how a page is made for them."""

from functools import cache, partial
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from multimodal_avm import languages
from multimodal_avm.errors import MavmError
from multimodal_avm.facts.corrections import wording_of
from multimodal_avm.report.words import Phrasebook, words_in
from multimodal_avm.review.forms import MESSAGES, Refusal
from multimodal_avm.review.session import ReviewSession

# Each language of the app, and what it calls itself.
LANGUAGES = {code: table.get("language", code) for code, table in languages.tables("audit").items()}
COOKIE_SECONDS = 365 * 24 * 3600
# A report is one file, with its style and pictures inside it, and no script.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

_PAGES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_PAGES.filters["wording"] = lambda value: "" if value is None else wording_of(value)
_PAGES.filters["roughly"] = lambda amount: float(f"{amount:.3g}") if abs(amount) >= 100 else round(amount)


class Visit:
    def __init__(self, request: Request) -> None:
        self.request, self.state = request, request.app.state
        self.session: ReviewSession = self.state.session
        self.who: str = self.recall("who") or self.state.who
        self.language: str = self.recall("language") if self.recall("language") in LANGUAGES else self.state.language
        self.say = _phrasebook(self.language)

    def recall(self, name: str) -> str:
        return unquote(self.request.cookies.get(f"mavm_{name}", ""))

    def remember(self, response: Response, name: str, value: str) -> Response:
        response.set_cookie(f"mavm_{name}", quote(value, safe=""), COOKIE_SECONDS, httponly=True, samesite="lax")
        return response

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        words = words_in(self.language)
        shared = {
            "visit": self,
            "session": self.session,
            "t": self.say,
            "w": words,
            "languages": LANGUAGES,
            "form": "",
            "typed": {},
            "errors": {},
        }
        shared["money"] = partial(words.money, currency=self.session.currency)
        page = _PAGES.get_template(template).render(shared | context)
        return HTMLResponse(page.encode(errors="replace"), status)

    def report(self, page: str) -> Response:
        return HTMLResponse(page.encode(errors="replace"), headers={"Content-Security-Policy": REPORT_POLICY})

    def go(self, address: str) -> Response:
        return RedirectResponse(address, 303)

    def explain(self, error: MavmError) -> dict[str, str]:
        """The box at fault, or "", and what to say beside it."""
        if isinstance(error, Refusal):
            return {error.box: self.say(f"refusals.{error.key}", **error.parts)}
        return {"": str(error)}


@cache
def _phrasebook(language: str) -> Phrasebook:
    return Phrasebook("audit", language, {"refusals": MESSAGES})


def phrases(language: str) -> dict[str, dict[str, str]]:
    return {name: section for name, section in _phrasebook(language).table.items() if isinstance(section, dict)}


async def _typed(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as form:
        return {name: cell for name, cell in form.items() if isinstance(cell, str)}


Visiting = Annotated[Visit, Depends(Visit)]
Typed = Annotated[dict[str, str], Depends(_typed)]
