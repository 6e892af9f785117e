"""Puts the app together, behind its guards."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from multimodal_avm.errors import MavmError
from multimodal_avm.review.home import PhotoViewer
from multimodal_avm.review.queue import Turns
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.web.audit import routes
from multimodal_avm.web.audit.context import RequestContext
from multimodal_avm.web.guards import NO_TELEMETRY, Guard

MAX_BODY = 300 * 2**20  # a form's photos, as phones take them
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def audit_app(session: ReviewSession, who: str = "", language: str = "en", token: str | None = None) -> ASGIApp:
    """`who` and `language` serve until a user sets their own."""
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.state.session, app.state.viewer, app.state.turns = session, PhotoViewer(session), Turns()
    app.state.who, app.state.language = who, language
    app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.middleware("http")
    async def with_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await answer(request)
        if request.url.path.startswith("/static/"):
            response.headers["Cache-Control"] = "no-cache"
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    for kind in (HTTPException, RequestValidationError, MavmError):
        app.add_exception_handler(kind, _error_page)
    return Guard(app, max_body=MAX_BODY, token=token)


def _error_page(request: Request, error: Exception) -> Response:
    status = 503 if isinstance(error, MavmError) else getattr(error, "status_code", 404)
    cause = "" if status == 404 else getattr(error, "detail", str(error))
    return RequestContext(request).page("error.html", status, cause=cause)
