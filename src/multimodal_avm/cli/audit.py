"""`mavm audit`"""

import getpass
import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import ALARM, configured
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct

if TYPE_CHECKING:
    from multimodal_avm.review.session import ReviewSession

NAMED_REFUSALS = 200

log = logging.getLogger(__name__)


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
