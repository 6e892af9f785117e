"""`mavm scrape`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, Preset
from multimodal_avm.errors import InputError, MavmError

log = logging.getLogger(__name__)


def scrape(
    out: Annotated[Path, typer.Option(help="The folder to collect into; run again to resume or refresh it.")],
    profile: Annotated[Path | None, typer.Argument(metavar="PROFILE", help="A site's TOML profile.")] = None,
    from_folder: Annotated[Path | None, typer.Option(help="Read saved pages instead, with no network.")] = None,
    config: ConfigFile = None,
    preset: Preset = None,
) -> None:
    """Collect ads from a site or from saved pages, without their contacts."""
    from multimodal_avm.config import load_config, load_settings
    from multimodal_avm.ingest.tables import LISTINGS
    from multimodal_avm.ingest.web.harvest import open_harvest
    from multimodal_avm.ingest.web.profile import Profile
    from multimodal_avm.ingest.web.scrape import check_leads_somewhere, scrape_folder, scrape_site
    from multimodal_avm.ingest.web.spider import Job
    from multimodal_avm.text.privacy import redact

    settings, site = load_config(config, preset=preset), load_settings(Profile, profile)
    if from_folder is None:
        if profile is None:
            raise InputError("give a PROFILE, or --from-folder")
        check_leads_somewhere(site, profile)
    with open_harvest(out) as harvest:
        job = Job(site, harvest, redact)
        if from_folder:
            scrape_folder(job, from_folder)
        else:
            scrape_site(job)
        total = harvest.export(settings)
    for cause, count in job.failures.most_common():
        log.warning("%d pages skipped: %s", count, cause)
    if not job.outcomes:
        raise MavmError("no ad was found" + ("" if job.failures else "; check `ad_pattern`, `ad_links` and `hosts`"))
    log.info(
        "%d ads read, %d unchanged; %s holds %d", job.outcomes["read"], job.outcomes["unchanged"], out / LISTINGS, total
    )
    if not job.is_whole:
        log.warning("the site was not covered; run the same command to resume")
