import gzip
import json
import multiprocessing
import time
from urllib.parse import quote

import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm.cli import app
from multimodal_avm.ingest import read_listings


def ad(number, price=100_000, text="Bright flat."):
    home = {"@type": "Apartment", "sku": f"a{number}", "description": text, "offers": {"price": price}}
    return f'<script type="application/ld+json">{json.dumps(home)}</script><b class="size">8{number} m<sup>2</sup></b>'


def sitemap(site, *paths, kind="url", lastmod=""):
    entries = "".join(f"<{kind}><loc>{site.url}{path}</loc>{lastmod}</{kind}>" for path in paths)
    root = "urlset" if kind == "url" else "sitemapindex"
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def redirect(to):
    return 302, {"Location": to}, ""


COMMAND = """
import sys
from multimodal_avm.cli import main
exec(setup)
sys.argv[1:], sys.stderr = arguments, open(log, "w", encoding="utf-8")
main()
"""


@pytest.fixture
def scrape(tmp_path):
    """Scrapy runs once a process. So each command gets its own, forked from one that has done the slow imports."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        [f"multimodal_avm.{name}" for name in ("cli", "ingest.web.spider", "text.masking.contacts")]
    )

    def run(profile, code=0, setup=""):
        (tmp_path / "site.toml").write_text(f"delay = 0\n{profile}", "utf-8")
        arguments, log = ["scrape", str(tmp_path / "site.toml"), "--out", str(tmp_path / "out")], tmp_path / "log"
        names = {"arguments": arguments, "log": log, "setup": setup}
        command = processes.Process(target=exec, args=(COMMAND, names), daemon=True)
        command.start()
        command.join(120)
        assert command.exitcode == code, log.read_text("utf-8")
        return log.read_text("utf-8")

    return run


def test_a_troublesome_site_gives_its_good_ads_and_names_the_rest(new_site, mavm, tmp_path):
    site, other = new_site(), new_site()
    replies = iter([(429, {"Retry-After": "1"}, ""), ad(2)])
    ads = {
        "/ad/1": ad(1, text="=1+1 Sunny, 81 m2, built 1978. Call +30 694 123 4567 or write to sales@agency.example"),
        "/ad/busy": lambda _: next(replies),
        "/ad/moved": redirect("/ad/3"),
        "/ad/secret": ad(4),
        "/ad/to-secret": redirect("/ad/secret/2"),
        "/ad/away": redirect(f"{other.url}/ad/5"),
        "/ad/loop": redirect("/ad/loop"),
        "/ad/broken": (500, {}, ""),
        "/ad/gone": (404, {}, ""),
        "/ad/huge": "x" * 200_000,
        "/ad/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 5_000_000)),
        "/ad/slow": lambda _: time.sleep(3) or ad(6),
        "/ad/blank": "<p>Nothing here",
    }
    site.pages = ads | {
        "/ad/3": ad(3),
        "/robots.txt": "User-agent: *\nDisallow: /ad/secret",
        "/index.xml": sitemap(site, "/index.xml", "/ads.xml.gz", kind="sitemap"),
        "/ads.xml.gz": (
            200,
            {"Content-Type": "application/gzip"},
            gzip.compress(sitemap(site, *ads, "/about").encode()),
        ),
    }
    (tmp_path / "site.toml").write_text(
        f'sitemaps = ["{site.url}/index.xml"]\ndelay = 0\nad_pattern = "/ad/"\ntimeout = 0.7\nmax_megabytes = 0.1\n'
        'contact = "https://me.example"\n[fields]\narea_m2 = ".size"'
    )
    log = mavm("scrape", tmp_path / "site.toml", "--out", tmp_path / "out", timeout=120).stderr

    assert "Warning" not in log
    listings = read_listings(tmp_path / "out" / "listings.csv")
    assert dict(zip(listings["listing_id"], listings["area_m2"], strict=True)) == {"a1": 81, "a2": 82, "a3": 83}
    assert listings["description"][0].startswith("'=1+1 Sunny, 81 m2, built 1978.")
    for file in (tmp_path / "out").iterdir():
        assert b"694 123" not in file.read_bytes()
        assert b"sales@" not in file.read_bytes()
    assert "Sunny" not in log
    for page, cause in {
        "secret": "robots.txt forbids it",
        "to-secret": "robots.txt forbids it",
        "away": "it leads to a host that is not allowed",
        "loop": "too many redirects",
        "broken": "HTTP 500",
        "gone": "HTTP 404",
        "huge": "the reply is too large",
        "bomb": "the reply is too large",
        "slow": "the reply is too slow",
        "blank": "no ad was found in it",
    }.items():
        assert f"/ad/{page}: {cause}" in log
    assert other.visits == []
    assert not [path for path in site.paths() if "/secret" in path or path == "/about"]
    assert site.paths().count("/index.xml") == 1
    told = site.paths().index("/ad/busy")
    assert site.visits[told + 1].time - site.visits[told].time >= 1
    assert all(v.headers["User-Agent"].startswith("multimodal-avm/") for v in site.visits)
    assert "me.example" in site.visits[0].headers["User-Agent"]
    provenance = pd.read_csv(tmp_path / "out" / "provenance.csv")
    assert provenance[["url_hash", "fetched_at", "parser_version"]].notna().all(axis=None)


def test_paging_is_throttled_and_a_second_run_takes_only_what_changed(new_site, scrape, tmp_path):
    site = new_site()
    prices = {1: 100_000, 2: 200_000}

    def versioned(request):
        number = int(request.path[-1])
        etag = f'"{prices[number]}"'
        return (
            (304, {}, "")
            if request.headers["If-None-Match"] == etag
            else (200, {"ETag": etag}, ad(number, prices[number]))
        )

    site.pages = {"/ad/1": versioned, "/ad/2": versioned, "/robots.txt": "User-agent: *\nCrawl-delay: 0.1"}
    for page in range(1, 50):
        site.pages[f"/?p={page}"] = (
            f'<a class="card" href="/ad/{min(page, 2)}#top"></a><a rel="next" href="?p={page + 1}"></a>'
        )
    profile = f'start = ["{site.url}/?p=1"]\nad_links = "a.card"'
    assert "2 ads read" in scrape(profile)
    assert len(site.visits) < 10
    assert pd.Series([visit.time for visit in site.visits]).diff().min() >= 0.1
    prices[2] = 190_000
    assert "1 ads read, 1 unchanged" in scrape(profile)
    assert read_listings(tmp_path / "out" / "listings.csv")["price"].tolist() == [100_000, 190_000]


def test_a_stopped_run_resumes_and_an_unchanged_lastmod_costs_no_request(new_site, scrape):
    site = new_site()
    site.pages = {f"/ad/{number}": ad(number) for number in range(4)}
    site.pages["/map.xml"] = sitemap(site, *site.pages)
    profile = f'sitemaps = ["{site.url}/map.xml"]'
    assert "resume" in scrape(f"{profile}\nmax_pages = 3")
    assert "holds 4" in scrape(profile)
    assert sorted(path for path in site.paths() if "/ad/" in path) == ["/ad/0", "/ad/1", "/ad/2", "/ad/3"]

    site.pages["/map.xml"] = sitemap(site, "/ad/0", lastmod="<lastmod>2025-01-01</lastmod>")
    scrape(profile)
    scrape(profile)
    assert site.paths().count("/ad/0") == 2


@pytest.mark.parametrize("reply", [(503, {}, ""), (429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, "")])
def test_a_site_whose_robots_file_fails_is_left_alone(new_site, scrape, reply):
    site = new_site()
    site.pages = {"/robots.txt": reply}
    assert "robots.txt can't be read" in scrape(f'sitemaps = ["{site.url}/map.xml"]', code=1)
    assert set(site.paths()) == {"/robots.txt"}


def test_a_robots_file_is_followed_to_another_host_only_if_that_is_public(new_site, scrape):
    site, other = new_site(), new_site()
    site.pages = {"/ad/1": ad(1), "/ad/2": ad(2), "/ad/3": redirect(f"{other.url}/ad/3")}
    site.pages |= {"/map.xml": sitemap(site, *site.pages), "/robots.txt": redirect(f"{other.url}/1")}
    other.pages = {f"/{hop}": redirect(f"/{hop + 1}") for hop in range(1, 5)} | {"/5": "User-agent: *\nDisallow: /ad/2"}
    profile = f'sitemaps = ["{site.url}/map.xml"]'
    assert "robots.txt can't be read (it leads to a host that is not allowed)" in scrape(profile, code=1)
    assert (site.paths(), other.paths()) == (["/robots.txt"], [])

    log = scrape(profile, setup="import ipaddress; ipaddress.IPv4Address.is_global = True")
    assert all(said in log for said in ("1 ads read", "/ad/2: robots.txt forbids it", "/ad/3: it leads to a host"))
    assert other.paths() == ["/1", "/2", "/3", "/4", "/5"]


@pytest.mark.parametrize("pattern", ["/αγγελία/", quote("/αγγελία/")])
def test_a_greek_site_is_read_by_its_own_words_and_in_its_own_language(new_site, scrape, pattern):
    site = new_site()
    site.pages = {quote("/αγγελία/1"): ad(1), quote("/νέα/2"): ad(2)}
    site.pages["/map.xml"] = sitemap(site, *site.pages)
    assert "1 ads read" in scrape(f'sitemaps = ["{site.url}/map.xml"]\nad_pattern = "{pattern}"')
    assert not any("Accept-Language" in visit.headers for visit in site.visits)


def test_every_fault_in_a_profile_is_named(scrape):
    log = scrape('start = ["ads.html"]\nsitemap = []\n[fields]\nprice = "a >"\nphone = ".tel"', code=2)
    assert all(fault in log for fault in ("start.0", "`sitemap`", "not a CSS selector", "contacts are never"))


def test_real_portals_pages(shared_data, tmp_path):
    arguments = ["scrape", "--from-folder", str(shared_data / "as-found" / "pages"), "--out", str(tmp_path)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    listings = read_listings(tmp_path / "listings.csv").set_index("currency")
    assert listings[["price", "area_m2", "bedrooms", "bathrooms", "rooms"]].fillna(0).T.to_dict("list") == {
        "BRL": [437_500, 0, 0, 0, 0],
        "AED": [2_520_000, 205.04, 4, 5, 0],
        "GBP": [550_000, 0, 4, 2, 0],
        "INR": [0, 167.23, 0, 3, 3],
        "EUR": [795_000, 151, 0, 0, 0],
        "USD": [1_495_000, 0, 0, 0, 1],
    }
    assert "Sample Agent" not in (tmp_path / "listings.csv").read_text()
