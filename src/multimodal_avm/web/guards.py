"""What stands between the network and our web apps: who may ask, from where and how much; and the server itself."""

import base64
import binascii
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from multimodal_avm.errors import InputError

TOKEN_VARIABLE = "MAVM_TOKEN"
MIN_TOKEN = 16
SHUTDOWN_SECONDS = 60
# For FastAPI, which would hand paths and errors to any OpenTelemetry exporter in the environment.
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)


@dataclass
class Guard:
    """Wraps an ASGI app. Without a token it serves this machine's programs, and its browser's own pages only."""

    app: ASGIApp
    max_body: int  # bytes
    token: str | None = None
    open_paths: Collection[str] = ()  # need no token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.max_body:  # a chunked body declares no length
                raise self._too_large()
            return message

        return await self.app(scope, counted, send)

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        host, origin, length = headers.get("host", ""), headers.get("origin"), headers.get("content-length", "")
        # A web page can point its own name at 127.0.0.1, but can't change the name that it sends.
        if self.token is None and not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
            return HTTPException(403, "without a token this server answers only to localhost and 127.0.0.1")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return HTTPException(403, "pages of another site may not call this server")
        if self.token is not None and path not in self.open_paths and not _shows(headers, self.token):
            challenge = {"WWW-Authenticate": 'Basic realm="mavm"'}
            return HTTPException(401, "send the token as `Authorization: Bearer TOKEN`", challenge)
        return self._too_large() if length.isdecimal() and int(length) > self.max_body else None

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"the body is larger than {self.max_body:,} bytes")


def _shows(headers: Headers, token: str) -> bool:
    """As a bearer token, or from a browser as the password of any user."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    given = credentials.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except binascii.Error:
            return False
    return scheme.lower() in ("basic", "bearer") and hmac.compare_digest(given, token.encode())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_for(host: str, token_file: Path | None = None) -> str | None:
    """From a file or the environment: a command line is there for every user of the machine to read."""
    try:
        token = token_file.read_text("utf-8-sig", "replace") if token_file else os.environ.get(TOKEN_VARIABLE) or None
    except OSError as error:
        raise InputError(f"{token_file}: {error.strerror}") from error
    if token is None:
        if not is_loopback(host):
            raise InputError(f"serving on {host!r} needs a token: set {TOKEN_VARIABLE}, or give --token-file")
        return None
    if not re.fullmatch(rf"[!-~]{{{MIN_TOKEN},1000}}", token.strip()):
        raise InputError(
            f"{token_file or TOKEN_VARIABLE}: a token is {MIN_TOKEN} to 1,000 ASCII characters without spaces"
        )
    return token.strip()


def listen(host: str, port: int) -> socket.socket:
    """Takes the port at once, so that a taken one is refused before a model is loaded. Port 0 is any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"can't listen on {host}, port {port}: {error.strerror}") from error
    # Connections inherit it. Without it an answer's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_of(app: ASGIApp) -> uvicorn.Server:
    """`server_of(app).run([listener])` serves until a signal or `should_exit`, and finishes what it has begun."""
    # Paths hold listings' ids, so there is no access log.
    quiet = {"log_level": "warning", "access_log": False, "server_header": False}
    return uvicorn.Server(uvicorn.Config(app, ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS, **quiet))  # type: ignore[arg-type]
