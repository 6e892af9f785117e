"""`mavm drift`"""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import ALARM, Ads, ConfigFile, FetchPhotos, Model, Threads
from multimodal_avm.errors import InputError

log = logging.getLogger(__name__)


def drift(
    model: Model,
    ads: Ads,
    out: Annotated[
        list[Path] | None, typer.Option(help="The dashboard (.html) or the findings (.json); or both.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="INPUT", help="An input that is known to move.")] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    threads: Threads = None,
) -> None:
    """Check new ads against a model, and print JSON. Exits 3 on drift."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.files import check_distinct
    from multimodal_avm.ingest import read_listings
    from multimodal_avm.ops.drift.advice import ADVICE
    from multimodal_avm.ops.drift.check import check_drift
    from multimodal_avm.ops.drift.dashboard import dashboard
    from multimodal_avm.report.page import write_page

    for path in out or ():
        check_distinct(ADS=ads, out=path)
        if path.suffix.lower() not in (".html", ".htm", ".json") or path.is_dir():
            raise InputError(f"{path}: --out is a file whose name ends in .html or .json")
        if path.resolve().parent == model.resolve():
            raise InputError(f"{path}: --out must lie outside the model's folder")
    avm = AVM.load(model, load_config(config, threads=threads, read={"fetch_photos": fetch_photos or None}))
    found = check_drift(avm, read_listings(ads, avm.config, avm.trained.conventions), ignore or ())
    findings = json.dumps(asdict(found), indent=2)
    for path in out or ():
        write_page(findings if path.suffix.lower() == ".json" else dashboard(found, ads.name), path)
    typer.echo(findings)
    log.info("\n- ".join(["%s. %s", *["%s"] * len(found.reasons)]), *ADVICE[found.advice], *found.reasons)
    if found.drifted:
        raise typer.Exit(ALARM)
