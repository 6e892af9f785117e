"""Collects ads from a site, or from pages saved earlier, into a folder."""

from pathlib import Path

from scrapy.http import HtmlResponse

from multimodal_avm.errors import InputError
from multimodal_avm.ingest.web.harvest import Validators
from multimodal_avm.ingest.web.politeness import crawl
from multimodal_avm.ingest.web.profile import Profile
from multimodal_avm.ingest.web.spider import AdSpider, Crawl
from multimodal_avm.progress import track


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
        except (OSError, ValueError, RecursionError) as error:
            job.fail(name, f"it can't be read ({type(error).__name__})")
