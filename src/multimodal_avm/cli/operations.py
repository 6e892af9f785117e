"""The commands for a model in use: `serve`, `audit`, `drift`, `predictions` and `forget`."""

import getpass
import json
import logging
import os
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import ALARM, configured, setting
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct

if TYPE_CHECKING:
    from multimodal_avm.review.session import ReviewSession

NAMED_REFUSALS = 200

log = logging.getLogger(__name__)


@configured(
    setting("service.max_body_mb", float, help="The largest request; 100 by default."),
    setting("service.max_batch", int, help="The most ads in a request; 1,000 by default."),
    setting("service.max_queue", int, help="The most requests at once; 64 by default."),
    options.CONFIG,
    options.THREADS,
)
def serve(
    settings: "mavm.Config",
    model: options.ModelReference,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
    token_file: options.TokenFile = None,
) -> None:
    """Value, explain and extract over HTTP."""
    from multimodal_avm.web.guards import listen, server_of, token_for, url_of

    token = token_for(host, token_file)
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


@configured(options.FETCH_PHOTOS, options.CONFIG, options.THREADS)
def drift(
    settings: "mavm.Config",
    model: options.Model,
    ads: options.Ads,
    out: Annotated[
        list[Path] | None, typer.Option(help="The dashboard (.html) or the findings (.json); or both.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="INPUT", help="An input that is known to move.")] = None,
) -> None:
    """Check new ads against a model, and print JSON. Exits 3 on drift."""
    from multimodal_avm.monitoring.check import ADVICE, check_drift
    from multimodal_avm.monitoring.dashboard import dashboard
    from multimodal_avm.report.page import write_page

    for path in out or ():
        check_distinct(ADS=ads, out=path)
        if path.suffix.lower() not in (".html", ".htm", ".json") or path.is_dir():
            raise InputError(f"{path}: --out is a file whose name ends in .html or .json")
        options.check_outside(model, path)
    avm = mavm.AVM.load(model, settings)
    found = check_drift(avm, avm.read_ads(ads), ignore or ())
    findings = json.dumps(asdict(found), indent=2)
    for path in out or ():
        write_page(findings if path.suffix.lower() == ".json" else dashboard(found, ads.name), path)
    typer.echo(findings)
    log.info("\n- ".join(["%s. %s", *["%s"] * len(found.reasons)]), *ADVICE[found.advice], *found.reasons)
    if found.drifted:
        raise typer.Exit(ALARM)


@configured(options.THREADS)
def predictions(
    settings: "mavm.Config",
    store: Annotated[Path, typer.Argument(metavar="STORE", help="A file from `score --store`.")],
    out: options.OutTable,
    ids: Annotated[list[str] | None, typer.Option("--id", help="Only this listing; may be repeated.")] = None,
    model: options.OptionalModel = None,
) -> None:
    """List the values that a store has logged. With --model, list that model's, and make each again."""
    from multimodal_avm.model.folder import load_model
    from multimodal_avm.store.predictions import export_predictions

    check_distinct(STORE=store, out=out)
    export_predictions(store, out, ids or [], load_model(model) if model else None, settings)


@configured(options.CONFIG, options.PRESET)
def forget(
    settings: "mavm.Config",
    listing_id: Annotated[str, typer.Argument(metavar="ID", help="The listing's id.")],
    store: Annotated[Path | None, typer.Option(help="A store to erase it from.")] = None,
    scraped: Annotated[Path | None, typer.Option(help="A folder written by `mavm scrape` to erase it from.")] = None,
    model: Annotated[Path | None, typer.Option(help="A model to replace with a new version without it.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the new version here instead, and keep the old.")] = None,
    registry: Annotated[Path | None, typer.Option(help="A registry, to erase it from all its models.")] = None,
    ads: Annotated[Path | None, typer.Option(help="A file that has it, to find its cached text and photos.")] = None,
) -> None:
    """Erase a listing from the cache, a store with its reviews and log, a scrape and models' comparables."""
    from multimodal_avm.forget import forget as erase
    from multimodal_avm.registry.ledger import LEDGER, split_reference

    if not (store or scraped or model or registry or ads):
        raise InputError("say where the listing is: --store, --scraped, --model, --registry or --ads")
    if model and (split_reference(model) or (model / LEDGER).is_file()):
        raise InputError(f"{model}: a registry's models are erased from together; give its folder as --registry")
    if out and not model:
        raise InputError("--out needs --model")
    erase(listing_id, settings, store=store, scraped=scraped, ads=ads, model=model, new_model=out, registry=registry)


@configured(*options.READING)
def audit(
    settings: "mavm.Config",
    model: options.Model,
    ads: options.Ads,
    store: Annotated[Path, typer.Option(help="The SQLite file that keeps the corrections.")] = Path("audit.sqlite"),
    export: Annotated[Path | None, typer.Option(metavar="F.xlsx", help="Write the queue as a spreadsheet.")] = None,
    sheet: Annotated[Path | None, typer.Option("--import", metavar="F.xlsx", help="Take back its corrections.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Write labels for `finetune`: .jsonl for text, .csv for photos.")
    ] = None,
    who: Annotated[str | None, typer.Option(help="Your name in the trail; your login by default.")] = None,
    language: options.Language = "en",
    host: options.Host = "127.0.0.1",
    port: options.Port = 8765,
    token_file: options.TokenFile = None,
) -> None:
    """Review and correct what was read of some ads, in a browser or a spreadsheet."""
    from multimodal_avm.model.ensemble import one_blas_thread
    from multimodal_avm.review.session import ReviewSession
    from multimodal_avm.review.sheet import check_sheet_target
    from multimodal_avm.web.audit.app import audit_app
    from multimodal_avm.web.guards import listen, server_of, token_for, url_of

    check_distinct(ADS=ads, store=store, export=export, labels=labels, **{"import": sheet})
    options.check_outside(model, store, export, labels)
    if export:
        check_sheet_target(export)
    options.table_file(labels)
    if labels and not (sheet or store.is_file()):
        raise InputError(f"{store}: no such store")
    with ExitStack() as stack:
        if is_served := not (export or sheet or labels):
            token = token_for(host, token_file)
            listener = stack.enter_context(listen(host, port))
        avm = mavm.AVM.load(model, settings)
        session = ReviewSession(avm, avm.read_ads(ads), store)
        stack.enter_context(one_blas_thread())
        if not is_served:
            _exchange(session, sheet, export, labels, who or _login())
            return
        # Behind a token the users are other people, who must each give a name.
        server = server_of(audit_app(session, who or ("" if token else _login()), language, token))
        session.start_survey()
        stack.callback(session.close)
        log.info("reviewing %s ads at %s; corrections go to %s", f"{len(session.listings):,}", url_of(listener), store)
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _exchange(session: "ReviewSession", sheet: Path | None, export: Path | None, labels: Path | None, who: str) -> None:
    from multimodal_avm.review.labels import export_labels
    from multimodal_avm.review.sheet import export_sheet
    from multimodal_avm.review.sheet_import import import_sheet

    refused: list[str] = []
    if sheet:
        done = import_sheet(session, sheet, who)
        for refusal in (refused := done.refused)[:NAMED_REFUSALS]:
            log.warning("%s", refusal)
        log.info("recorded %d changes in %s", done.recorded, session.store_path)
    if export:
        session.survey_all(has_bar=True)
        log.info("wrote %s: %s homes", export, f"{export_sheet(session, export):,}")
    if labels:
        log.info("wrote %s: labels of %d ads", labels, export_labels(session, labels))
    if refused:
        log.warning("%s: %d changes were refused; all the others are recorded", sheet, len(refused))
        raise typer.Exit(ALARM)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""
