"""Collects the ads that are new or have changed, from a site's sitemaps and result pages or from saved pages."""

import logging
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag

from parsel import Selector
from scrapy import Request, Spider, signals
from scrapy.http import HtmlResponse, Response, TextResponse

from multimodal_avm.errors import InputError
from multimodal_avm.ingest.web.items import joined
from multimodal_avm.ingest.web.markup import read_page
from multimodal_avm.ingest.web.politeness import Unavailable, cause_of, crawl, host_of
from multimodal_avm.ingest.web.profile import Profile
from multimodal_avm.ingest.web.store import PageStore, Validators
from multimodal_avm.progress import track

log = logging.getLogger(__name__)

MAX_SITEMAP_BYTES = 50 * 2**20  # The sitemap protocol's own limit.
_NAMED_FAILURES = 20


@dataclass
class Crawl:
    profile: Profile
    store: PageStore
    redact: Callable[[str], str]
    outcomes: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    is_whole: bool = True
    """Whether nothing was missed that another run could get."""

    def read(self, key: str, page: Response, validators: Validators) -> None:
        cells = read_page(page, self.profile.fields) if isinstance(page, TextResponse) else None
        if cells is None:
            self.fail(key, "no ad was found in it")
            return
        if source := self.profile.name or host_of(cells.get("url", "")):
            cells["source"] = source
        self.store.keep(key, cells, self.profile.parser_version, validators, self.redact)
        self.outcomes["read"] += 1

    def fail(self, page: str, cause: str) -> None:
        self.failures[cause] += 1
        if self.failures.total() <= _NAMED_FAILURES:
            log.warning("skipped %s: %s", page, cause)


class AdSpider(Spider):
    name = "ads"
    job: Crawl

    async def start(self) -> AsyncIterator[Request]:
        self.profile, self.store = self.job.profile, self.job.store
        self.hosts = set(self.profile.allowed_hosts)
        self.seen: set[str] = set()
        self.asked = 0
        self.crawler.signals.connect(self._crashed, signals.spider_error)
        for urls, read in ((self.profile.sitemaps, self._sitemap), (self.profile.start, self._results)):
            for url in filter(self._is_new, urls):
                for request in self._ask(url, read):
                    yield request

    def closed(self, reason: str) -> None:
        self.job.is_whole &= reason == "finished"

    def _sitemap(self, response: Response) -> Iterator[Request]:
        sitemap = Selector(body=_unpacked(response.body), type="xml")
        sitemap.remove_namespaces()
        kind = sitemap.xpath("name(/*)").get()
        if kind not in ("sitemapindex", "urlset"):
            self.job.fail(response.url, "not a sitemap")
            return
        for entry in sitemap.root.iterfind("*[loc]"):
            url = _address(response, entry.findtext("loc").strip())
            if kind == "sitemapindex" and self._is_new(url):
                yield from self._ask(url, self._sitemap)
            elif self._is_an_ad(url) and self._is_new(url):
                yield from self._ask_if_changed(url, entry.findtext("lastmod", "").strip() or None)

    def _results(self, response: Response) -> Iterator[Request]:
        next_pages = _links(response, self.profile.next_page)
        links = [url for url in _links(response, self.profile.ad_links) if url not in next_pages]
        ads = [url for url in links if self._is_an_ad(url) and self._is_new(url)]
        for url in ads:
            yield from self._ask_if_changed(url, None)
        # Paging that has run out of new ads may never end, so it gets a few pages' grace.
        idle = 0 if ads else response.meta.get("idle", 0) + 1
        for url in filter(self._is_new, next_pages if idle < 3 else ()):
            yield from self._ask(url, self._results, meta={"idle": idle})

    def _ad(self, response: Response) -> None:
        url, lastmod = response.meta["ad"]
        if response.status == 304:
            self.store.confirm(url, lastmod)
            self.job.outcomes["unchanged"] += 1
        elif not self._is_an_ad(response.url):
            self.job.fail(url, "it redirects to a page that is not an ad")
        else:
            etag, modified = ((response.headers.get(h) or b"").decode("latin-1") for h in ("ETag", "Last-Modified"))
            self.job.read(url, response, Validators(etag, modified, lastmod))

    def _ask_if_changed(self, url: str, lastmod: str | None) -> Iterator[Request]:
        validators = self.store.validators(url, self.profile.parser_version)
        if self.store.is_settled(url, self.profile.parser_version) or (lastmod and lastmod == validators.lastmod):
            self.job.outcomes["unchanged"] += 1
            return
        given = {"If-None-Match": validators.etag, "If-Modified-Since": validators.modified}
        headers = {name: validator.encode("latin-1") for name, validator in given.items() if validator}
        meta = {"ad": (url, lastmod), "handle_httpstatus_list": [304]}
        yield from self._ask(url, self._ad, headers=headers, meta=meta, priority=1)

    def _ask(self, url: str, read: Callable[..., Any], **options: Any) -> Iterator[Request]:
        self.asked += 1
        if self.asked > self.profile.max_pages:
            self.job.failures["past `max_pages`"] += 1
            self.job.is_whole = False
            return
        request = Request(url, read, errback=self._failed, dont_filter=True, **options)
        if read == self._sitemap:
            request.meta["download_maxsize"] = MAX_SITEMAP_BYTES
        yield request

    def _is_an_ad(self, url: str) -> bool:
        return self.profile.ad_pattern is None or any(map(self.profile.ad_pattern.search, (url, unquote(url))))

    def _is_new(self, url: str) -> bool:
        is_new = url not in self.seen and host_of(url) in self.hosts
        self.seen.add(url)
        return is_new

    def _failed(self, failure: Any) -> None:
        self.job.fail(failure.request.meta.get("redirect_urls", [failure.request.url])[0], cause_of(failure.value))
        # One page that keeps failing must not keep the others from being refreshed, so only a whole host counts.
        self.job.is_whole &= not isinstance(failure.value, Unavailable)

    def _crashed(self, failure: Any, response: Response) -> None:
        self.job.fail(response.url, f"it can't be parsed ({failure.type.__name__})")


def _unpacked(body: bytes) -> bytes:
    if body.startswith(b"\x1f\x8b"):
        body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_BYTES + 1)
    if len(body) > MAX_SITEMAP_BYTES:
        raise OverflowError("the sitemap is too large")
    return body


def _links(response: Response, selector: str) -> list[str]:
    found = response.css(selector) if isinstance(response, TextResponse) else []
    links = [link.root if isinstance(link.root, str) else link.attrib.get("href") for link in found]
    return [_address(response, link) for link in links if link]


def _address(response: Response, link: str) -> str:
    return urldefrag(joined(response.url, link)).url


def check_leads_somewhere(profile: Profile, path: Path) -> None:
    if not profile.sitemaps and not profile.start:
        raise InputError(f"{path}: give `sitemaps` or `start`, or use --from-folder")
    if profile.start and profile.ad_pattern is None and "ad_links" not in profile.model_fields_set:
        raise InputError(f"{path}: with `start`, give `ad_links` or `ad_pattern` to tell ads from other links")


def scrape_site(job: Crawl) -> None:
    profile = job.profile
    limits = {"MAVM_DELAY": profile.delay, "DOWNLOAD_TIMEOUT": profile.timeout, "DOWNLOAD_MAXSIZE": profile.max_bytes}
    crawl(AdSpider, profile.allowed_hosts, limits, profile.contact, job=job)
    if job.is_whole:
        job.store.finish_run()


def scrape_folder(job: Crawl, folder: Path) -> None:
    pages = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".html", ".htm") and path.is_file())
    if not pages:
        raise InputError(f"{folder}: no .html files there")
    for path in track(pages, "Reading pages", len(pages)):
        name = path.relative_to(folder).as_posix()
        try:
            if path.stat().st_size > job.profile.max_bytes:
                job.fail(name, "it is too large")
            else:
                page = HtmlResponse("about:blank", body=path.read_bytes())
                job.read(f"{folder.resolve().name}/{name}", page, Validators())
        except (OSError, ValueError, OverflowError, RecursionError) as error:
            job.fail(name, f"it can't be read ({type(error).__name__})")
