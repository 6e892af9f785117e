"""`mavm backtest`"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, FetchPhotos, Preset, Threads

log = logging.getLogger(__name__)

_SPLITS = "Any of time,area,grouped; all that the ads support by default."
_STUDIES = "Any of comparison,ablation,importance,learning,robustness; all by default."
_RIVALS = "More rivals, between commas: by name, or your own regressor as file.py:Name or module:Name."


def backtest(
    ads: Ads,
    out: Annotated[Path, typer.Option(help="The folder to write; a stopped study resumes in it.")],
    splits: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_SPLITS)] = None,
    folds: Annotated[int | None, typer.Option(help="Folds of each split: 5, or 3 past 5,000 homes.")] = None,
    folds_file: Annotated[Path | None, typer.Option(help="Your own folds: a table of listing_id and fold.")] = None,
    studies: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_STUDIES)] = None,
    rivals: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_RIVALS)] = None,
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

    lists = {"splits": _between_commas(splits), "studies": _between_commas(studies), "rivals": _between_commas(rivals)}
    sections = {
        "read": {"deal": deal, "fetch_photos": fetch_photos or None},
        "model": {"space": space, "cpi": cpi},
        "backtest": {"folds": folds, "trials": trials, "by": by, **lists},
    }
    settings = load_config(config, preset=preset, threads=threads, seed=seed, **sections)
    listings, tracker = read_listings(ads, settings), Tracker() if track else None
    found = bench.backtest(listings, settings, folds=folds_file, out=out)
    for split, models in found.accuracy.groupby("split", sort=False) if len(found.accuracy) else ():
        errors = ", ".join(f"{row.model} {row.error:.2f}" for row in models.itertuples())
        log.info("errors on the %s split: %s", split, errors)
    log.info("wrote %s", out / REPORT)
    if tracker:
        log.info("logged to MLflow as run %s", tracker.log(found, out))


def _between_commas(given: list[str] | None) -> list[str] | None:
    return given and [name.strip() for names in given for name in names.split(",") if name.strip()]
