"""The rules that every request follows: allowed hosts only, robots.txt, one at a time, and waiting when told to."""

import asyncio
import ipaddress
import logging
import socket
import time
from collections import defaultdict
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from protego import Protego
from scrapy import Request, Spider
from scrapy.crawler import Crawler, CrawlerProcess
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.resolver import dnscache
from scrapy.spidermiddlewares.httperror import HttpError

ROBOT = "multimodal-avm"
MAX_WAIT = 600
MAX_REDIRECTS = 5
_DEFAULT_PORTS = {"http": 80, "https": 443}
_ROBOTS_BYTES = 500 * 2**10


class Refused(IgnoreRequest):
    """We chose not to ask."""


class Unavailable(IgnoreRequest):
    """The host can't be asked now; a later run may do better."""


@dataclass
class _Host:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    ready_at: float = 0.0
    crawl_delay: float = 0.0


def host_of(url: str) -> str | None:
    """`name`, or `name:port` if the port is unusual; None unless it is a plain web address."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.username is not None:
            return None
        name = parts.hostname.encode("idna").decode()
        return name if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{name}:{parts.port}"
    except ValueError:
        return None


def is_public(name: str) -> bool:
    """Someone else's data must not steer requests into the user's own network. Raises OSError for no such host."""
    # Scrapy's own cache, so that the request goes to the address that was checked.
    dnscache[name] = dnscache.get(name) or socket.gethostbyname(name)
    return ipaddress.ip_address(dnscache[name]).is_global


class PolitenessMiddleware:
    """A downloader middleware. It sits nearest the network, so redirects and retries pass through it too."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.allowed = set(crawler.settings.getlist("MAVM_HOSTS"))
        self.delay = crawler.settings.getfloat("MAVM_DELAY")
        self.hosts: dict[str | None, _Host] = defaultdict(_Host)
        self.robots: dict[str, asyncio.Future[Protego | str]] = {}
        self.asking: dict[Request, _Host] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "PolitenessMiddleware":
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        name, is_robots = host_of(request.url), request.meta.get("is_robots")
        # RFC 9309 has a robots.txt followed to other hosts.
        if name not in self.allowed and not (
            name and is_robots and await asyncio.to_thread(is_public, urlsplit(request.url).hostname or "")
        ):
            raise Refused("it leads to a host that is not allowed")
        host = self.hosts[name]
        if not is_robots:
            await self._obey_robots(request.url, host)
        await host.turn.acquire()
        wait = host.ready_at + host.crawl_delay - time.monotonic()
        if wait > MAX_WAIT:
            host.turn.release()
            raise Unavailable(f"the host asks for a wait of more than {MAX_WAIT // 60} minutes")
        self.asking[request] = host
        await asyncio.sleep(wait)

    def process_response(self, request: Request, response: Response) -> Response:
        is_busy = response.status == 429 or response.status >= 500
        told = _retry_after(response) if response.status >= 300 else 0
        self._end_turn(request, max(told, self.delay * (4 if is_busy else 1)))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._end_turn(request, 4 * self.delay)

    def _end_turn(self, request: Request, pause: float) -> None:
        if host := self.asking.pop(request, None):
            host.ready_at = time.monotonic() + pause
            host.turn.release()

    async def _obey_robots(self, url: str, host: _Host) -> None:
        parts = urlsplit(url)
        address = f"{parts.scheme}://{parts.netloc}/robots.txt"
        if address not in self.robots:
            self.robots[address] = asyncio.ensure_future(self._read_robots(address))
        rules = await self.robots[address]
        if isinstance(rules, str):
            raise Unavailable(f"robots.txt can't be read ({rules})")
        if not rules.can_fetch(url, ROBOT):
            raise Refused("robots.txt forbids it")
        host.crawl_delay = max(0.0, (rules.crawl_delay(ROBOT) or 0) - self.delay)

    async def _read_robots(self, address: str) -> Protego | str:
        """As RFC 9309 has it: no file allows everything, and a failing server allows nothing."""
        try:
            request = Request(address, meta={"is_robots": True}, dont_filter=True)
            response = await self.crawler.engine.download_async(request)
        except Exception as error:  # Twisted's errors share no base.
            return cause_of(error)
        if response.status == 429 or response.status >= 500:
            return f"HTTP {response.status}"
        text = response.body[:_ROBOTS_BYTES].decode("utf-8-sig", "replace")
        return Protego.parse(text if response.status == 200 else "")


def crawl(
    spider: type[Spider], hosts: list[str], settings: dict[str, Any], contact: str = "", **arguments: Any
) -> None:
    """Run a spider to its end. Scrapy allows this once a process."""
    for library in ("scrapy", "twisted", "protego"):
        # Their messages quote pages; ours name each failure.
        logging.getLogger(library).addHandler(logging.NullHandler())
        logging.getLogger(library).propagate = False
    fixed = {
        "MAVM_HOSTS": hosts,
        "USER_AGENT": f"{ROBOT}/{version(ROBOT)}" + (f" (+{contact})" if contact else ""),
        "DEFAULT_REQUEST_HEADERS": {"Accept": "text/html,*/*;q=0.8"},  # Scrapy's would also ask for English.
        "DOWNLOADER_MIDDLEWARES": {PolitenessMiddleware: 950},
        "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3")),
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "REDIRECT_MAX_TIMES": MAX_REDIRECTS,
        "LOG_INSTALL_ROOT_HANDLER": False,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    process = CrawlerProcess(settings | fixed)
    failures: list[Any] = []
    process.crawl(spider, **arguments).addErrback(failures.append)
    process.start()
    if failures:
        failures[0].raiseException()


def cause_of(error: BaseException) -> str:
    """Why a request failed, in words that hold nothing of the reply."""
    if isinstance(error, HttpError):
        return f"HTTP {error.response.status}"
    if isinstance(error, Refused | Unavailable):
        return str(error)
    name = type(error).__name__
    if "Cancelled" in name or "decompress" in str(error):
        return "the reply is too large"
    if isinstance(error, IgnoreRequest):
        return "too many redirects"
    return "the reply is too slow" if "Timeout" in name else f"no reply ({name})"


def _retry_after(response: Response) -> float:
    told = (response.headers.get("Retry-After") or b"0").decode("latin-1").strip()
    try:
        return float(told) if told.isdigit() else parsedate_to_datetime(told).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
