"""Downloads photos. It is a program of its own, as Scrapy runs once a process and a library may be called often.

It reads its order as JSON on standard input, and answers with the cause of each failure by URL.
"""

import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import Response

from multimodal_avm.ingest.web.politeness import cause_of, crawl, host_of, is_public

LIMITS = {"MAVM_DELAY": 0.25, "DOWNLOAD_TIMEOUT": 30, "DOWNLOAD_MAXSIZE": 25 * 2**20, "DNSCACHE_SIZE": 10**6}


class PhotoSpider(Spider):
    name = "photos"
    targets: dict[str, str]
    failures: dict[str, str]

    async def start(self) -> AsyncIterator[Request]:
        for url in self.targets.keys() - self.failures.keys():
            yield Request(url, self._save, errback=self._failed, dont_filter=True, meta={"photo": url})

    def _save(self, response: Response) -> None:
        Path(self.targets[response.meta["photo"]]).write_bytes(response.body)

    def _failed(self, failure: Any) -> None:
        self.failures[failure.request.meta["photo"]] = cause_of(failure.value)


def why_not(host: str | None, named: list[str]) -> str | None:
    if host is None:
        return "not a plain web address"
    name = urlsplit(f"//{host}").hostname or "" if host.count(":") < 2 else host
    if named:
        return None if host in named or name in named else "its host is not in `read.photo_hosts`"
    advice = f'its host is on a private network; to allow it, set `read.photo_hosts` to ["{name}"]'
    try:
        return None if is_public(name) else advice
    except OSError:
        return "no such host"


def main() -> None:
    order = json.load(sys.stdin)
    hosts = {url: host_of(url) for url in order["targets"]}
    named = [host.lower() for host in order["hosts"]]
    refusals = {host: why_not(host, named) for host in set(hosts.values())}
    failures = {url: why for url, host in hosts.items() if (why := refusals[host])}
    allowed = [host for host, why in refusals.items() if host and not why]
    if allowed:
        crawl(PhotoSpider, allowed + named, LIMITS, targets=order["targets"], failures=failures)
    json.dump(failures, sys.stdout)


if __name__ == "__main__":
    main()
