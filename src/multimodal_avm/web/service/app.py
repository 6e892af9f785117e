"""The routes, and the limit on how much waits."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from multimodal_avm.report.page import render
from multimodal_avm.version import __version__
from multimodal_avm.web.guards import NO_TELEMETRY, Guard
from multimodal_avm.web.service import contract
from multimodal_avm.web.service.metrics import Metered
from multimodal_avm.web.service.parsing import MAX_JSON, is_form, read_ads
from multimodal_avm.web.service.reloader import ModelReloader, described

OPERATIONS = {
    "value": ("Value one ad, or a list", contract.ValueOut),
    "explain": ("The same, with effects and comparables", contract.ExplanationOut),
    "extract": ("Facts and their evidence", contract.FactsOut),
}
BODIES_AT_ONCE = 4  # of the largest size, may be in memory
BODY_SECONDS = 120

log = logging.getLogger(__name__)


@dataclass
class RequestQueue:
    max_length: int
    max_body: int
    length: int = 0
    size: int = 0

    @contextmanager
    def place_for(self, request: Request) -> Iterator[int]:
        """Decided before the body is read, so that a refusal costs next to nothing. It gives the body's size."""
        declared = request.headers.get("content-length", "")
        largest = self.max_body if is_form(request) else min(self.max_body, MAX_JSON)
        size = int(declared) if declared.isdecimal() else largest
        if self.length >= self.max_length or self.size + size > BODIES_AT_ONCE * self.max_body:
            raise HTTPException(503, "the queue is full; try again", {"Retry-After": "1"})
        self.length, self.size = self.length + 1, self.size + size
        try:
            yield size
        finally:
            self.length, self.size = self.length - 1, self.size - size


def service_app(reloader: ModelReloader, token: str | None) -> ASGIApp:
    limits = reloader.config.service
    queue = RequestQueue(limits.max_queue, int(limits.max_body_mb * 2**20))
    reloader.metrics.queue.set_function(lambda: queue.length)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(job()) for job in (reloader.watch_model, reloader.watch_trial)]
        yield
        await reloader.feed_trial()
        for task in tasks:
            task.cancel()

    # FastAPI's own pages load their scripts from the internet.
    app = FastAPI(
        telemetry=NO_TELEMETRY,
        title="multimodal-avm",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    secured: dict[str, Any] = {"security": [{"token": []}]} if token else {}
    for operation in OPERATIONS:
        _add_operation(app, operation, reloader, queue, secured)

    @app.get("/health", summary="Whether the service is up, and with which models")
    async def health() -> contract.HealthOut:
        return contract.HealthOut(status="stale" if reloader.failure else "ok", models=reloader.versions)

    @app.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse, openapi_extra=secured)
    async def metrics() -> Response:
        return Response(generate_latest(reloader.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(render("service.html", api=app.openapi()))

    app.add_route("/", RedirectResponse("docs"), include_in_schema=False)  # type: ignore[arg-type]
    app.openapi_schema = document = contract.with_public_names(app.openapi())
    if token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return Metered(Guard(app, queue.max_body, token, open_paths=["/health"]), reloader.metrics, set(document["paths"]))


def _add_operation(
    app: FastAPI, operation: str, reloader: ModelReloader, queue: RequestQueue, secured: dict[str, Any]
) -> None:
    max_batch, (summary, answer) = reloader.config.service.max_batch, OPERATIONS[operation]

    async def endpoint(request: Request) -> Response:
        with queue.place_for(request) as size:
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    ads, is_list = await read_ads(request, max_batch)
            except (TimeoutError, ClientDisconnect) as error:
                raise HTTPException(408, f"the body did not arrive within {BODY_SECONDS} s") from error
            try:
                answers = await reloader.batcher.do(getattr(reloader.predictor, operation), ads)
            except Exception as error:
                log.error("/%s failed: %s", operation, described(error))
                raise HTTPException(500, "the service failed; its log says why") from None
        if operation != "extract":
            reloader.hold(ads, size)
            for labels, count in Counter((one["status"], one["model_version"]) for one in answers).items():
                reloader.metrics.ads.labels(*labels).inc(count)
        # A lone surrogate can come in a key, and has no UTF-8.
        body = json.dumps(answers if is_list else answers[0], ensure_ascii=False).encode(errors="replace")
        return Response(body, media_type="application/json")

    body = contract.request_body(reloader.predictor.models.champion.pipeline.conventions, max_batch)
    app.post(
        f"/{operation}",
        summary=summary,
        name=operation,
        response_model=answer | list[answer],  # type: ignore[valid-type]
        responses={code: {"description": why, "model": contract.RefusalOut} for code, why in contract.REFUSALS.items()},
        openapi_extra={"requestBody": body} | secured,
    )(endpoint)
