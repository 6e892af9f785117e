"""The `mavm` command: a thin shell over the library. Commands import it only when they run, to keep `--help` quick."""

import atexit
import gc
import logging
import sys

import typer

from multimodal_avm.cli import registry, space
from multimodal_avm.cli.operations import audit, drift, forget, predictions, serve
from multimodal_avm.cli.reading import check, dedup, extract, photos, scrape
from multimodal_avm.cli.research import backtest, download, embed, finetune_photos, finetune_text
from multimodal_avm.cli.valuation import demo, explain, recalibrate, score, train
from multimodal_avm.errors import MavmError

app = typer.Typer(
    help="Value homes from their ads.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(demo, check, train, score, explain, audit),
    *(extract, photos, dedup, backtest, embed),
    *(scrape, serve, drift, predictions, recalibrate, forget, download),
):
    app.command()(command)

finetune = typer.Typer(help="Train a whole encoder on your own ads.", no_args_is_help=True, rich_markup_mode=None)
finetune.command("text")(finetune_text)
finetune.command("photos")(finetune_photos)
app.add_typer(finetune, name="finetune")
app.add_typer(registry.app, name="registry")
app.add_typer(space.app, name="space")


def main() -> None:
    # Imports make many objects that live on, and the collector would walk them again and again, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("multimodal_avm")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="mavm")
    except (MavmError, OSError) as error:
        log.error("error: %s", error)
        sys.exit(getattr(error, "exit_code", MavmError.exit_code))
