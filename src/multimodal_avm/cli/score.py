"""`mavm score`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, FetchPhotos, Model, OutTable, Preset, Threads
from multimodal_avm.errors import InputError, TooManyRejectedError

log = logging.getLogger(__name__)


def score(
    model: Model,
    ads: Ads,
    out: OutTable,
    explain: Annotated[bool, typer.Option("--explain", help="Add effects, in money, that sum to the value.")] = False,
    comparables: Annotated[Path | None, typer.Option(help="Also write each home's comparables.")] = None,
    level: Annotated[float | None, typer.Option(help="The interval's level, as 0.9 or 90; 95% by default.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Value every home at this date.")] = None,
    asking_discount: Annotated[float | None, typer.Option(help="Take this share off asking prices: 0.05.")] = None,
    max_rejected: Annotated[
        float | None, typer.Option(min=0, help="Exit 3 past this many unreadable rows; below 1, a share of the rows.")
    ] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Value every ad of a file."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.ingest import check_output, read_listings, write_table

    paths = [path.resolve() for path in (ads, out, comparables) if path]
    if len(set(paths)) < len(paths):
        raise InputError("ADS, --out and --comparables must be different files")
    for path in paths[1:]:
        check_output(path)
    given = {"level": level / 100 if level and level > 1 else level, "as_of": as_of, "asking_discount": asking_discount}
    settings = load_config(
        config, preset=preset, threads=threads, score=given, read={"fetch_photos": fetch_photos or None}
    )
    avm = AVM.load(model, settings)
    listings = read_listings(ads, settings, avm.trained.conventions)
    values = avm.explain(listings) if explain else avm.value(listings)
    write_table(values, out)
    if comparables:
        write_table(avm.comparables(listings), comparables)

    counts = values["status"].value_counts()
    log.info("wrote %s: %s", out, ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no ads")
    rejected = counts.get("rejected", 0)
    if max_rejected is not None and rejected > (max_rejected * len(values) if max_rejected < 1 else max_rejected):
        raise TooManyRejectedError(
            f"{ads}: {rejected:,} of {len(values):,} rows were rejected; {out} gives the reasons"
        )
