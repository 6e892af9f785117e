"""`mavm score`"""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import (
    ALARM,
    Cluster,
    ConfigFile,
    FetchPhotos,
    ModelReference,
    OutTable,
    Preset,
    StoreFile,
    Threads,
)

log = logging.getLogger(__name__)


def score(
    model: ModelReference,
    ads: Annotated[
        list[Path],
        typer.Argument(
            metavar="ADS...", help="Files, folders or patterns; - for JSON Lines on standard input.", show_default=False
        ),
    ],
    out: OutTable,
    explain: Annotated[bool, typer.Option("--explain", help="Add effects, in money, that sum to the value.")] = False,
    comparables: Annotated[Path | None, typer.Option(help="Also write each home's comparables.")] = None,
    level: Annotated[float | None, typer.Option(help="The interval's level, as 0.9 or 90; 95% by default.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Value every home at this date.")] = None,
    asking_discount: Annotated[float | None, typer.Option(help="Take this share off asking prices: 0.05.")] = None,
    max_rejected: Annotated[
        float | None, typer.Option(min=0, help="Exit 3 past this many unreadable rows; below 1, a share of the rows.")
    ] = None,
    allow_missing: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Don't exit 3 when the ads lack this column or modality.")
    ] = None,
    store: StoreFile = None,
    cluster: Cluster = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Value every ad, and print a summary as JSON. A killed run goes on from where it was when it is run again."""
    from multimodal_avm.config import load_config
    from multimodal_avm.ops.batch.run import Order, score_ads
    from multimodal_avm.ops.batch.summary import Tolerance

    given = {"level": level / 100 if level and level > 1 else level, "as_of": as_of, "asking_discount": asking_discount}
    settings = load_config(
        config, preset=preset, threads=threads, score=given, read={"fetch_photos": fetch_photos or None}
    )
    tolerance = Tolerance(max_rejected, tuple(allow_missing or ()))
    summary = score_ads(Order(model, ads, out, explain, comparables, store, cluster, tolerance), settings)
    counts = [f"{count:,} {status}" for status, count in summary.statuses.items() if count]
    log.info("wrote %s: %s", out, ", ".join(counts) or "no ads")
    for alarm in summary.alarms:
        log.error("alarm: %s", alarm)
    typer.echo(json.dumps(asdict(summary)))
    if summary.alarms:
        raise typer.Exit(ALARM)
