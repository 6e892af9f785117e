import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from multimodal_avm.config import Config
from multimodal_avm.ingest import read_listings


@pytest.fixture
def read(tmp_path):
    """Reads text as a file of ads, with `[read]` settings."""

    def read_text(text, name="ads.csv", known=None, **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_listings(tmp_path / name, Config(read=settings), known)

    return read_text


class Site(ThreadingHTTPServer):
    """A site on this machine. A page is a body, a (status, headers, body), or a function of the request giving one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.visits = {}, []

    def paths(self):
        return [visit.path for visit in self.visits]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(SimpleNamespace(path=self.path, headers=self.headers, time=time.monotonic()))
        page = self.server.pages.get(self.path, (404, {}, ""))
        page = page(self) if callable(page) else page
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        body = body.encode() if isinstance(body, str) else body
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Type": "text/html; charset=utf-8"} | headers).items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def new_site():
    with ExitStack() as stack:

        def start():
            site = stack.enter_context(Site())
            threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(site.shutdown)
            return site

        yield start
