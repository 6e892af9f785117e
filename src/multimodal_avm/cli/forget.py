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
    registry: Annotated[Path | None, typer.Option(help="A registry, to erase it from all its models.")] = None,
    ads: Annotated[Path | None, typer.Option(help="A file that has it, to find its cached text and photos.")] = None,
    config: ConfigFile = None,
    preset: Preset = None,
) -> None:
    """Erase a listing from the cache, a store with its reviews and log, a scrape and models' comparables."""
    from multimodal_avm.config import load_config
    from multimodal_avm.ops import forget as erasure
    from multimodal_avm.ops.registry.ledger import LEDGER, split_reference

    if not (store or scraped or model or registry or ads):
        raise InputError("say where the listing is: --store, --scraped, --model, --registry or --ads")
    if model and (split_reference(model) or (model / LEDGER).is_file()):
        raise InputError(f"{model}: a registry's models are erased from together; give its folder as --registry")
    if out and not model:
        raise InputError("--out needs --model")
    settings = load_config(config, preset=preset)
    erasure.forget(
        listing_id, settings, store=store, scraped=scraped, ads=ads, model=model, new_model=out, registry=registry
    )
