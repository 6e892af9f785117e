"""`mavm train` and `mavm recalibrate`"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from multimodal_avm.cli.options import (
    Ads,
    Cluster,
    ConfigFile,
    FetchPhotos,
    Model,
    OutModel,
    Preset,
    StoreFile,
    Threads,
    ads_file,
)
from multimodal_avm.errors import InputError

log = logging.getLogger(__name__)


def train(
    ads: Ads,
    out: OutModel,
    deal: Annotated[Literal["sale", "rent"] | None, typer.Option(help="Which ads to learn from, if mixed.")] = None,
    space: Annotated[Path | None, typer.Option(metavar="CITY", help="A city from `mavm space build`.")] = None,
    cpi: Annotated[Path | None, typer.Option(help="A table of dates and a price index, to deflate by.")] = None,
    tune: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="Search LightGBM's settings.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="One seed gives one model; the default is 0.")] = None,
    store: StoreFile = None,
    cluster: Cluster = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Train a model on priced ads."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.ingest import read_listings
    from multimodal_avm.model.card import summary
    from multimodal_avm.model.trained import check_model_target

    sections = {
        "read": {"deal": deal, "fetch_photos": fetch_photos or None},
        "model": {"space": space, "cpi": cpi, "tune_seconds": tune},
    }
    settings = load_config(config, preset=preset, threads=threads, seed=seed, **sections)
    check_model_target(out)
    if store and out.resolve() in store.resolve().parents:
        raise InputError(f"{store}: it is inside --out, which is replaced whole")
    listings = read_listings(ads, settings)
    if store:
        from multimodal_avm.ops.corrections import for_training

        listings = for_training(listings, store)
    if cluster:
        from multimodal_avm.ops.batch.cluster import encode_on

        encode_on(cluster, listings, settings)
    model = AVM(settings).fit(listings)
    model.save(out)
    log.info("wrote %s: %s", out, summary(model.trained))


def recalibrate(
    model: Model,
    ads: Annotated[
        Path, typer.Argument(metavar="NEW_ADS", help="Newer ads, with prices.", show_default=False, callback=ads_file)
    ],
    out: Annotated[Path | None, typer.Option(help="Write the new version here, rather than over MODEL.")] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    threads: Threads = None,
) -> None:
    """Update a model's market index and intervals from newer ads."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.ingest import read_listings

    old = AVM.load(model, load_config(config, threads=threads, read={"fetch_photos": fetch_photos or None}))
    new = old.recalibrate(read_listings(ads, old.config, old.trained.conventions))
    new.save(out or model)
    log.info("wrote %s. %s", out or model, new.trained.record.notes[-1])
