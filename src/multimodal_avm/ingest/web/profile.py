"""A site's profile: where its ads are, and how to read what its markup leaves out."""

import re
from typing import Annotated

from cssselect import SelectorError
from parsel import css2xpath
from pydantic import AfterValidator, Field

from multimodal_avm import schema
from multimodal_avm.config import Section
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.ingest.headers import unusable
from multimodal_avm.ingest.web.politeness import host_of

# Raise this when a change to `markup` would read a page differently, so that pages are fetched again.
PARSER = 2


def _a_selector(selector: str) -> str:
    try:
        css2xpath(selector)
    except SelectorError as error:
        raise ValueError(f"not a CSS selector: {error}") from error
    return selector


def _a_web_address(url: str) -> str:
    if host_of(url) is None:
        raise ValueError("not an http or https address")
    return url


def _a_host(host: str) -> str:
    if "/" in host or not (name := host_of(f"https://{host}")):
        raise ValueError("not a host's name, such as www.example.com")
    return name


def _a_field(name: str) -> str:
    if name not in schema.COLUMNS and unusable(name) == "a contact":
        raise ValueError("contacts are never collected")
    return name


Selector = Annotated[str, AfterValidator(_a_selector)]
Address = Annotated[str, AfterValidator(_a_web_address)]


class Profile(Section):
    name: str | None = None
    """The `source` of its ads."""
    sitemaps: tuple[Address, ...] = ()
    start: tuple[Address, ...] = ()
    """First pages of results."""
    hosts: tuple[Annotated[str, AfterValidator(_a_host)], ...] = ()
    """Hosts that may be asked, besides those of `sitemaps` and `start`."""
    ad_pattern: re.Pattern[str] | None = None
    """A regular expression found in the address of every ad."""
    ad_links: Selector = "a"
    next_page: Selector = "a[rel~=next], link[rel~=next]"
    fields: dict[Annotated[str, AfterValidator(_a_field)], Selector] = Field(default_factory=dict)
    """Column -> where it is on an ad's page. These win over the markup."""
    contact: str = Field("", pattern=r"^[ -~]*$")
    """How the site's owner can reach you; it is sent in the User-Agent."""
    delay: float = Field(1.0, ge=0, le=600)
    timeout: float = Field(30.0, gt=0, le=600)
    max_pages: int = Field(100_000, ge=1)
    max_megabytes: float = Field(10.0, ge=0.01, le=100)

    @property
    def allowed_hosts(self) -> list[str]:
        return sorted({*self.hosts, *filter(None, map(host_of, self.sitemaps + self.start))})

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 2**20)

    @property
    def parser_version(self) -> str:
        return f"{PARSER}-{digest_of(repr(sorted(self.fields.items())).encode())[:8]}"
