"""`mavm backtest`"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, FetchPhotos, Preset, Threads

log = logging.getLogger(__name__)

_SPLITS = "time, area or grouped; all that the ads support by default. Repeatable."
_STUDIES = "comparison, ablation, importance, learning or robustness; all by default. Repeatable."
_RIVALS = "A rival's name, or your own regressor as file.py:Name or module:Name. Repeatable."


def backtest(
    ads: Ads,
    out: Annotated[Path, typer.Option(help="The folder to write; a stopped study resumes in it.")],
    split: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_SPLITS)] = None,
    folds: Annotated[int | None, typer.Option(help="Folds of each split: 5, or 3 past 5,000 homes.")] = None,
    folds_file: Annotated[Path | None, typer.Option(help="Your own folds: a table of listing_id and fold.")] = None,
    study: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_STUDIES)] = None,
    rival: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_RIVALS)] = None,
    trials: Annotated[int | None, typer.Option(help="Settings for each model to try, inside each fold.")] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Test for bias by it too. Repeatable.")] = None,
    deal: Annotated[Literal["sale", "rent"] | None, typer.Option(help="Which ads to study, if mixed.")] = None,
    space: Annotated[Path | None, typer.Option(metavar="CITY", help="A city from `mavm space build`.")] = None,
    cpi: Annotated[Path | None, typer.Option(help="A table of dates and a price index, to deflate by.")] = None,
    track: Annotated[bool, typer.Option("--track", help="Log to MLflow: mlflow.db, or MLFLOW_TRACKING_URI.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="One seed gives one study; the default is 0.")] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Study a market out of time and out of area, with rivals and ablations."""
    from multimodal_avm.bench import study as bench
    from multimodal_avm.bench.output.folder import REPORT
    from multimodal_avm.bench.output.tracking import Tracker
    from multimodal_avm.config import load_config
    from multimodal_avm.ingest import read_listings

    sections = {
        "read": {"deal": deal, "fetch_photos": fetch_photos or None},
        "model": {"space": space, "cpi": cpi},
        "backtest": {"splits": split, "folds": folds, "studies": study, "rivals": rival, "trials": trials, "by": by},
    }
    settings = load_config(config, preset=preset, threads=threads, seed=seed, **sections)
    listings, tracker = read_listings(ads, settings), Tracker() if track else None
    found = bench.backtest(listings, settings, folds=folds_file, out=out)
    for split_name, models in found.accuracy.groupby("split", sort=False) if len(found.accuracy) else ():
        errors = ", ".join(f"{row.model} {row.error:.2f}" for row in models.itertuples())
        log.info("errors on the %s split: %s", split_name, errors)
    log.info("wrote %s", out / REPORT)
    if tracker:
        log.info("logged to MLflow as run %s", tracker.log(found, out))
