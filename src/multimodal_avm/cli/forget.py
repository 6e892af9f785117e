"""`mavm forget`."""

from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, Preset
from multimodal_avm.errors import InputError


def forget(
    listing_id: Annotated[str, typer.Argument(metavar="ID", help="The listing's id.", show_default=False)],
    store: Annotated[Path | None, typer.Option(help="A store to erase it from.")] = None,
    scraped: Annotated[Path | None, typer.Option(help="A folder written by `mavm scrape` to erase it from.")] = None,
    model: Annotated[Path | None, typer.Option(help="A model to replace with a new version without it.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the new version here instead, and keep the old.")] = None,
    ads: Annotated[Path | None, typer.Option(help="A file that has it, to find its cached text and photos.")] = None,
    config: ConfigFile = None,
    preset: Preset = None,
) -> None:
    """Erase a listing from the cache, a store, a scrape and a model's comparables."""
    from multimodal_avm.config import load_config
    from multimodal_avm.ops import forget as erasure

    if not (store or scraped or model or ads):
        raise InputError("say where the listing is: --store, --scraped, --model or --ads")
    if out and not model:
        raise InputError("--out needs --model")
    settings = load_config(config, preset=preset)
    erasure.forget(listing_id, settings, store=store, scraped=scraped, ads=ads, model=model, new_model=out)
