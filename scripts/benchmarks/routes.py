"""Every HTTP route, of a server that has answered it once before."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.kit import Case, Kit
from benchmarks.processes import Cost, cost_within
from benchmarks.servers import Server

QUEUES = 200, 2000
_FORMS = {
    "/home/ROW": {"action": "correct", "field": "area_m2", "value": "77", "why": "measured"},
    "/new": {"fact.area_m2": "77", "fact.floor": "2", "fact.year_built": "1990"},
    "/settings": {"language": "en"},
}


def _service(name: str, kind: str, sizes: tuple[int, ...] = (1,)) -> Case:
    method, path = name.partition(",")[0].split()

    def measure(kit: Kit, sizes: Sequence[int]) -> Iterator[Cost]:
        requests = [_with_ads(kit.ads(kind, size)) if method == "POST" else {} for size in sizes]
        server = kit.server("serve", kit.model(kind))
        server.ask(method, path, **requests[0])
        return (cost_within(server.process.pid, partial(server.ask, method, path, **sent)) for sent in requests)

    return Case(f"http serve {name}", measure, sizes, unit="ads" if method == "POST" else "")


def _with_ads(path: Path) -> dict:
    ads = json.loads(pd.read_csv(path).drop(columns="price").to_json(orient="records"))
    photos = [
        (f"photos.{position}", (Path(photo).name, Path(photo).read_bytes()))
        for position, ad in enumerate(ads)
        for photo in ad.pop("photos", "").split("|")
        if photo
    ]
    return {"data": {"ads": json.dumps(ads)}, "files": photos} if photos else {"json": ads}


def _audit(name: str, kind: str = "plain", sizes: tuple[int, ...] = QUEUES, slow: tuple[int, ...] = ()) -> Case:
    """The app remembers what it has shown, so it is warmed on one home, and timed once on another."""
    method, path = name.partition(",")[0].split()

    def measure(kit: Kit, sizes: Sequence[int]) -> Iterator[Cost]:
        for size in sizes:
            store = kit.stores.setdefault((kind, size), kit.new("audit.sqlite"))
            server = kit.server("audit", kit.model(kind), kit.ads(kind, size), "--store", store, "--who", "appraiser-1")
            _visit(server, method, path, row=0)()
            yield cost_within(server.process.pid, _visit(server, method, path, row=1), enough_seconds=0)

    return Case(f"http audit {name}", measure, sizes, slow, "ads to review")


def _visit(server: Server, method: str, path: str, row: int) -> partial:
    address, form = path.replace("ROW", str(row)), _FORMS[path] if method == "POST" else {}
    if form and "ROW" in path:
        form = form | dict(re.findall(r'name="(key|seen)" value="([^"]*)"', server.ask("GET", address).text))
    return partial(server.ask, method, address, data=form)


CASES = [
    _service("POST /value", "plain", (1, 100, 1000)),
    _service("POST /value, 300 columns", "wide", (1, 10, 100)),
    _service("POST /value, prose", "prose", (1, 10, 100)),
    _service("POST /value, prose and 5 photos", "photos", (1, 10)),
    _service("POST /explain", "plain", (1, 100, 1000)),
    _service("POST /extract", "prose", (1, 10)),
    *(_service(f"GET /{page}", "plain") for page in ("health", "metrics", "openapi.json", "docs")),
    *(_audit(f"GET /{page}") for page in ("", "next", "queue", "accuracy", "new")),
    *(_audit(f"GET /home/ROW{page}") for page in ("", "/what-ifs", "/report")),
    *(_audit(f"POST {path}") for path in _FORMS),
    _audit("GET /home/ROW, prose and 5 photos", "photos", (2,)),
    _audit("GET /home/ROW/photo/0", "photos", (2,)),
    _audit("GET /home/ROW/photo/1?heat=renovation", "photos", (), slow=(2,)),
    _audit("GET /home/ROW/report, prose and 5 photos", "photos", (), slow=(2,)),
]
