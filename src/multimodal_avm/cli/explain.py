"""`mavm explain`"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from multimodal_avm.cli.options import ConfigFile, FetchPhotos, Model, Preset, StoreFile, Threads, ads_file
from multimodal_avm.errors import InputError

log = logging.getLogger(__name__)


def explain(
    model: Model,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    ads: Annotated[
        Path | None, typer.Argument(metavar="[ADS]", help="A file with the home's ad.", callback=ads_file)
    ] = None,
    listing_id: Annotated[str | None, typer.Option("--id", help="The ad's listing_id.")] = None,
    row: Annotated[int | None, typer.Option(min=1, help="The ad's place in the file, from 1.")] = None,
    language: Annotated[Literal["en", "el"], typer.Option(help="English or Greek.")] = "en",
    purpose: Annotated[str | None, typer.Option(help="What the valuation is for, in your words.")] = None,
    level: Annotated[float | None, typer.Option(help="The interval's level, as 0.9 or 90; 95% by default.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Value the home at this date.")] = None,
    asking_discount: Annotated[float | None, typer.Option(help="Take this share off asking prices: 0.05.")] = None,
    store: StoreFile = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Write one home's valuation report or, without ADS, a report on the model."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.files import check_distinct
    from multimodal_avm.ops.reports import find_ad, report_on_home, report_on_model
    from multimodal_avm.report.page import check_page_target, write_page

    of_a_home = {"id": listing_id, "row": row, "purpose": purpose, "store": store, "as-of": as_of}
    if not ads and (given := [name for name, option in of_a_home.items() if option is not None]):
        raise InputError(f"--{given[0]} is for one home's report, which needs ADS: the file with its ad")
    check_page_target(out)
    check_distinct(ADS=ads, out=out, store=store, config=config)
    if model.resolve() in out.resolve().parents:
        raise InputError(f"{out}: it is inside the model's folder, which may hold nothing else")
    score = {"level": level / 100 if level and level > 1 else level, "as_of": as_of, "asking_discount": asking_discount}
    read = {"fetch_photos": fetch_photos or None}
    avm = AVM.load(model, load_config(config, preset=preset, threads=threads, score=score, read=read))
    if ads:
        write_page(report_on_home(avm, find_ad(avm, ads, listing_id, row, store), language, purpose, store), out)
    else:
        write_page(report_on_model(avm, language), out)
    log.info("wrote %s", out)
