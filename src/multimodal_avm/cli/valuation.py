"""The commands that train a model and value homes: `train`, `recalibrate`, `score`, `explain` and `demo`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import ALARM, configured, setting
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct

log = logging.getLogger(__name__)


@configured(
    setting("read.deal", Literal["sale", "rent"], help="Which ads to learn from, if mixed."),
    options.SPACE,
    options.CPI,
    setting("model.tune_seconds", float, "--tune", metavar="SECONDS", min=0, help="Search LightGBM's settings."),
    setting("seed", int, min=0, help="One seed gives one model; the default is 0."),
    *options.READING,
)
def train(
    settings: "mavm.Config",
    ads: options.Ads,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    store: options.StoreFile = None,
    cluster: options.Cluster = None,
) -> None:
    """Train a model on priced ads."""
    from multimodal_avm.model.folder import check_model_target

    check_model_target(out)
    if store and out.resolve() in store.resolve().parents:
        raise InputError(f"{store}: it is inside --out, which is replaced whole")
    listings = mavm.read_listings(ads, settings)
    if store:
        from multimodal_avm.review.corrections import for_training

        listings = for_training(listings, store)
    if cluster:
        from multimodal_avm.batch.cluster import encode_on

        encode_on(cluster, listings, settings)
    model = mavm.AVM(settings).fit(listings)
    model.save(out)
    log.info("wrote %s: %s", out, model.pipeline.record)


@configured(options.FETCH_PHOTOS, options.CONFIG, options.THREADS)
def recalibrate(
    settings: "mavm.Config",
    model: options.Model,
    ads: Annotated[Path, typer.Argument(metavar="NEW_ADS", help="Newer ads, with prices.", callback=options.ads_file)],
    out: Annotated[Path | None, typer.Option(help="Write the new version here, rather than over MODEL.")] = None,
) -> None:
    """Update a model's market index and intervals from newer ads."""
    old = mavm.AVM.load(model, settings)
    new = old.recalibrate(old.read_ads(ads))
    new.save(out or model)
    log.info("wrote %s. %s", out or model, new.pipeline.record.notes[-1])


@configured(
    options.LEVEL,
    setting("score.as_of", str, metavar="YYYY-MM-DD", help="Value every home at this date."),
    options.ASKING_DISCOUNT,
    *options.READING,
)
def score(
    settings: "mavm.Config",
    model: options.ModelReference,
    ads: Annotated[
        list[Path],
        typer.Argument(metavar="ADS...", help="Files, folders or patterns; - for JSON Lines on standard input."),
    ],
    out: options.OutTable,
    explain: Annotated[bool, typer.Option("--explain", help="Add effects, in money, that sum to the value.")] = False,
    comparables: Annotated[Path | None, typer.Option(help="Also write each home's comparables.")] = None,
    max_rejected: Annotated[
        float | None, typer.Option(min=0, help="Exit 3 past this many unreadable rows; below 1, a share of the rows.")
    ] = None,
    allow_missing: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Don't exit 3 when the ads lack this column or modality.")
    ] = None,
    store: options.StoreFile = None,
    cluster: options.Cluster = None,
) -> None:
    """Value every ad, and print a summary as JSON. A killed run goes on from where it was when it is run again."""
    from multimodal_avm.batch.run import Order, score_ads
    from multimodal_avm.batch.summary import Tolerance

    tolerance = Tolerance(max_rejected, tuple(allow_missing or ()))
    summary = score_ads(Order(model, ads, out, explain, comparables, store, cluster, tolerance), settings)
    counts = [f"{count:,} {status}" for status, count in summary.statuses.items() if count]
    log.info("wrote %s: %s", out, ", ".join(counts) or "no ads")
    for alarm in summary.alarms:
        log.error("alarm: %s", alarm)
    typer.echo(json.dumps(asdict(summary)))
    if summary.alarms:
        raise typer.Exit(ALARM)


@configured(options.LEVEL, options.ASKING_DISCOUNT, *options.READING)
def explain(
    settings: "mavm.Config",
    model: options.Model,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    ads: Annotated[
        Path | None, typer.Argument(metavar="[ADS]", help="A file with the home's ad.", callback=options.ads_file)
    ] = None,
    listing_id: Annotated[str | None, typer.Option("--id", help="The ad's listing_id.")] = None,
    row: Annotated[int | None, typer.Option(min=1, help="The ad's place in the file, from 1.")] = None,
    language: options.Language = "en",
    purpose: Annotated[str | None, typer.Option(help="What the valuation is for, in your words.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Value the home at this date.")] = None,
    store: options.StoreFile = None,
) -> None:
    """Write one home's valuation report or, without ADS, a report on the model."""
    from multimodal_avm.config import as_config
    from multimodal_avm.explain.overview import overview
    from multimodal_avm.report.home import home_report
    from multimodal_avm.report.lookup import row_of
    from multimodal_avm.report.model import model_report
    from multimodal_avm.report.page import check_page_target, write_page
    from multimodal_avm.review.corrections import corrected, signed_value

    of_a_home = {"id": listing_id, "row": row, "purpose": purpose, "store": store, "as-of": as_of}
    if not ads and (given := [name for name, option in of_a_home.items() if option is not None]):
        raise InputError(f"--{given[0]} is for one home's report, which needs ADS: the file with its ad")
    check_page_target(out)
    check_distinct(ADS=ads, out=out, store=store)
    options.check_outside(model, out)
    avm = mavm.AVM.load(model, settings, as_of=as_of)
    if not ads:
        write_page(model_report(overview(avm.pipeline, avm.settings), language), out)
    else:
        # No other ad's photos are downloaded.
        unfetched = as_config(avm.settings, read={"fetch_photos": False})
        listings = mavm.read_listings(ads, unfetched, avm.pipeline.conventions)
        ad = (corrected(listings, store) if store else listings).iloc[[row_of(listings, listing_id, row)]]
        if (home := avm.explanation(ad)).value is None:
            log.warning("the ad is %s, so its report gives the reason and no value", home.status)
        write_page(home_report(home, language, signed_value(ad, store) if store else None, purpose), out)
    log.info("wrote %s", out)


@configured(options.CONFIG, options.PRESET, options.THREADS)
def demo(
    settings: "mavm.Config",
    out: Annotated[Path, typer.Option(help="The folder for the town, the model and the report.")] = Path("demo"),
    homes: Annotated[int, typer.Option(min=40, max=100_000, help="How many homes to generate.")] = 300,
) -> None:
    """Run the whole job on a generated town, ending in a report."""
    from multimodal_avm.demo import run_demo

    page = run_demo(out, homes, settings)
    log.info("wrote %s; the town is generated, so its figures say nothing of real accuracy", page)
