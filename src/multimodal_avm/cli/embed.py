"""`mavm embed`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, FetchPhotos, OptionalModel, OutTable, Preset, Threads
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct

log = logging.getLogger(__name__)


def embed(
    ads: Ads,
    out: OutTable,
    model: OptionalModel = None,
    space: Annotated[Path | None, typer.Option(metavar="CITY", help="A city from `mavm space build`.")] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Export each ad's features and its text and photo embeddings."""
    check_distinct(ADS=ads, out=out)
    if model and space:
        raise InputError("a model carries its own city; give --model or --space")

    from multimodal_avm.avm import AVM
    from multimodal_avm.bench import embedding
    from multimodal_avm.config import load_config
    from multimodal_avm.ingest import check_output, read_listings, write_table

    check_output(out)
    sections = {"read": {"fetch_photos": fetch_photos or None}, "model": {"space": space}}
    settings = load_config(config, preset=preset, threads=threads, **sections)
    loaded = AVM.load(model, settings) if model else None
    listings = read_listings(ads, settings, loaded.trained.conventions if loaded else None)
    table = embedding.embed(listings, settings, loaded)
    write_table(table, out)
    log.info("wrote %s: %d ads, %d columns", out, *table.shape)
