"""The `mavm` command: a thin shell over the library. Commands import it only when they run, to keep `--help` quick."""

import logging
import sys

import typer

from multimodal_avm.cli import (
    check,
    dedup,
    download,
    extract,
    finetune_photos,
    finetune_text,
    forget,
    photos,
    score,
    scrape,
    train,
)
from multimodal_avm.errors import MavmError

app = typer.Typer(
    help="Value homes from their ads.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    check.check,
    train.train,
    score.score,
    train.recalibrate,
    extract.extract,
    photos.photos,
    dedup.dedup,
    download.download,
    scrape.scrape,
    forget.forget,
):
    app.command()(command)

finetune = typer.Typer(help="Train a whole encoder on your own ads.", no_args_is_help=True, rich_markup_mode=None)
finetune.command("text")(finetune_text.finetune_text)
finetune.command("photos")(finetune_photos.finetune_photos)
app.add_typer(finetune, name="finetune")


def main() -> None:
    log = logging.getLogger("multimodal_avm")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="mavm")
    except MavmError as error:
        log.error("error: %s", error)
        sys.exit(error.exit_code)
    except OSError as error:
        log.error("error: %s", error)
        sys.exit(MavmError.exit_code)
