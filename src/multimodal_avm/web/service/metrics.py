"""The service's Prometheus metrics."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 15, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = ours = CollectorRegistry()
        ProcessCollector(registry=ours)
        self.requests = Counter("mavm_requests", "Requests answered.", ["path", "code"], registry=ours)
        self.seconds = Histogram(
            "mavm_request_seconds", "Time to answer 200.", ["path"], buckets=_SECONDS, registry=ours
        )
        self.ads = Counter("mavm_ads", "Ads valued or explained.", ["status", "model_version"], registry=ours)
        self.queue = Gauge("mavm_queue_length", "Requests waiting or being answered.", registry=ours)
        self.models = Gauge("mavm_model", "The models that are loaded.", ["stage", "model_version"], registry=ours)
        self.reloads = Counter("mavm_reloads", "Attempts to take up a new model.", ["outcome"], registry=ours)
        self.rollbacks = Counter("mavm_rollbacks", "Trials that this service ended on a broken gate.", registry=ours)


@dataclass
class Metered:
    """Counts and times every request, those that the guards refuse too."""

    app: ASGIApp
    metrics: Metrics
    paths: Collection[str]  # others share one label, or callers could make series without end

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                path = scope["path"] if scope["path"] in self.paths else "other"
                self.metrics.requests.labels(path, message["status"]).inc()
                if message["status"] == 200:
                    self.metrics.seconds.labels(path).observe(time.perf_counter() - start)
            await send(message)

        await self.app(scope, receive, noting)
