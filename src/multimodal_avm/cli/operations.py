"""The commands for a model in use: `serve`, `drift`, `predictions` and `forget`."""

import json
import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import (
    ALARM,
    Ads,
    ConfigFile,
    FetchPhotos,
    Host,
    Model,
    ModelReference,
    OptionalModel,
    OutTable,
    Port,
    Preset,
    Threads,
    TokenFile,
)
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.files import check_distinct

log = logging.getLogger(__name__)


# Another processor or BLAS may round a sum differently.
TOLERANCE = 1e-6


def serve(
    model: ModelReference,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token_file: TokenFile = None,
    max_body_mb: Annotated[float | None, typer.Option(help="The largest request; 100 by default.")] = None,
    max_batch: Annotated[int | None, typer.Option(help="The most ads in a request; 1,000 by default.")] = None,
    max_queue: Annotated[int | None, typer.Option(help="The most requests at once; 64 by default.")] = None,
    config: ConfigFile = None,
    threads: Threads = None,
) -> None:
    """Value, explain and extract over HTTP."""
    from multimodal_avm.config import load_config
    from multimodal_avm.web.guards import listen, server_of, token_for, url_of

    limits = {"max_body_mb": max_body_mb, "max_batch": max_batch, "max_queue": max_queue}
    settings, token = load_config(config, threads=threads, service=limits), token_for(host, token_file)
    os.environ["MAVM_CACHE_GB"] = "0"  # the cache would keep a thumbnail of every upload
    with listen(host, port) as listener:
        from multimodal_avm.model.ensemble import one_blas_thread
        from multimodal_avm.web.service.app import service_app
        from multimodal_avm.web.service.reloader import ModelReloader

        app = service_app(ModelReloader.of(model, settings), token)
        log.info("listening on %s", url_of(listener))
        # The limit is the process's, and a model that loads in another thread would else lift it when done.
        with one_blas_thread():
            server_of(app).run([listener])


def drift(
    model: Model,
    ads: Ads,
    out: Annotated[
        list[Path] | None, typer.Option(help="The dashboard (.html) or the findings (.json); or both.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="INPUT", help="An input that is known to move.")] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    threads: Threads = None,
) -> None:
    """Check new ads against a model, and print JSON. Exits 3 on drift."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.files import check_distinct
    from multimodal_avm.monitoring.check import ADVICE, check_drift
    from multimodal_avm.monitoring.dashboard import dashboard
    from multimodal_avm.report.page import write_page

    for path in out or ():
        check_distinct(ADS=ads, out=path)
        if path.suffix.lower() not in (".html", ".htm", ".json") or path.is_dir():
            raise InputError(f"{path}: --out is a file whose name ends in .html or .json")
        if path.resolve().parent == model.resolve():
            raise InputError(f"{path}: --out must lie outside the model's folder")
    avm = AVM.load(model, load_config(config, threads=threads, read={"fetch_photos": fetch_photos or None}))
    found = check_drift(avm, avm.read_ads(ads), ignore or ())
    findings = json.dumps(asdict(found), indent=2)
    for path in out or ():
        write_page(findings if path.suffix.lower() == ".json" else dashboard(found, ads.name), path)
    typer.echo(findings)
    log.info("\n- ".join(["%s. %s", *["%s"] * len(found.reasons)]), *ADVICE[found.advice], *found.reasons)
    if found.drifted:
        raise typer.Exit(ALARM)


def predictions(
    store: Annotated[Path, typer.Argument(metavar="STORE", help="A file from `score --store`.", show_default=False)],
    out: OutTable,
    ids: Annotated[list[str] | None, typer.Option("--id", help="Only this listing; may be repeated.")] = None,
    model: OptionalModel = None,
    threads: Threads = None,
) -> None:
    """List the values that a store has logged. With --model, list that model's, and make each again."""
    import numpy as np

    from multimodal_avm.config import load_config
    from multimodal_avm.ingest.write import table_writer
    from multimodal_avm.model.folder import load_model
    from multimodal_avm.store.predictions import read_predictions, reproduce

    check_distinct(STORE=store, out=out)
    pipeline, config = load_model(model) if model else None, load_config(threads=threads)
    count = made = differing = 0
    with table_writer(out) as write:
        for table in read_predictions(store, ids or [], pipeline.version if pipeline else None):
            if pipeline:
                again = reproduce(table, pipeline, config)
                tried = (table["value"].notna() & table["inputs"].notna()).to_numpy()
                same = np.isclose(again, table[again.columns], rtol=TOLERANCE, atol=0).all(axis=1)
                made, differing = made + tried.sum(), differing + (tried & ~same).sum()
                table = table.join(again.add_prefix("reproduced_"))
            write(table.drop(columns="embeddings"))
            count += len(table)
        if not count and (ids or pipeline):
            whose = f" of {', '.join(map(repr, ids))}" if ids else ""
            raise InputError(
                f"{store}: no prediction{whose}" + (f" by the model {pipeline.version}" if pipeline else "")
            )
    log.info("wrote %s: %s predictions%s", out, f"{count:,}", f", {made - differing:,} reproduced" * bool(pipeline))
    if differing:
        raise MavmError(f"{differing:,} values came out otherwise; `code_version` names the code that gave them")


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
    from multimodal_avm import forget as erasure
    from multimodal_avm.config import load_config
    from multimodal_avm.registry.ledger import LEDGER, split_reference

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
