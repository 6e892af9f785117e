"""The arguments and options that several commands share, and how options become a command's `Config`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from multimodal_avm.errors import InputError

Command = Callable[..., None]

ALARM = 3  # the exit code of a job that is done, and found something that needs a person


def setting(key: str, kind: Any, flag: str = "", **option: Any) -> Parameter:
    """An option that overrides this key of the config, such as `score.level`. It is named after the key by default."""
    flag = flag or "--" + key.rpartition(".")[2].replace("_", "-")
    annotation = Annotated[kind | None, typer.Option(flag, **option)]
    return Parameter(key.replace(".", "__"), Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def configured(*settings: Parameter) -> Callable[[Command], Command]:
    """Adds these options to a command, and gives it the `Config` that they make as its first argument."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            from multimodal_avm.config import load_config

            overrides: dict[str, Any] = {}
            for option in settings:
                section, _, key = option.name.rpartition("__")
                (overrides.setdefault(section, {}) if section else overrides)[key] = given.pop(option.name)
            command(load_config(overrides.pop("config", None), **overrides), **given)

        parameters = [*list(signature(command).parameters.values())[1:], *settings]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _as_share(level: float | None) -> float | None:
    return level / 100 if level and level > 1 else level


CONFIG = setting("config", Path, help="A TOML file of settings.")
PRESET = setting("preset", Literal["fast", "best"], help="Which encoders: fast on a CPU and best on a GPU by default.")
THREADS = setting("threads", int, min=1, help="How many cores to use; all by default.")
FETCH_PHOTOS = setting("read.fetch_photos", bool, help="Download photos given as URLs.")
READING = (FETCH_PHOTOS, CONFIG, PRESET, THREADS)

SPACE = setting("model.space", Path, metavar="CITY", help="A city from `mavm space build`.")
CPI = setting("model.cpi", Path, help="A table of dates and a price index, to deflate by.")
LEVEL = setting("score.level", float, callback=_as_share, help="The interval's level, as 0.9 or 90; 95% by default.")
ASKING_DISCOUNT = setting("score.asking_discount", float, help="Take this share off asking prices: 0.05.")


def _model_folder(reference: Path | None) -> Path | None:
    from multimodal_avm.registry.ledger import resolve

    return reference and resolve(reference)


def ads_file(given: Path | None) -> Path | None:
    """A scrape's folder stands for its table of ads."""
    if given is None or not given.is_dir():
        return given
    from multimodal_avm.ingest.tables import scraped_ads

    return scraped_ads(given) or given


def table_file(given: Path | None) -> Path | None:
    """A table that can't be written is refused before any work."""
    from multimodal_avm.ingest import check_output

    if given:
        check_output(given)
    return given


def _known_language(code: str) -> str:
    from multimodal_avm.report.words import words_in

    return words_in(code).language


_MODEL = "A folder written by `mavm train`, or REGISTRY@production."

Ads = Annotated[Path, typer.Argument(metavar="ADS", help="A file of ads, or a scrape's folder.", callback=ads_file)]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help=_MODEL, callback=_model_folder)]
# As it was typed, for the commands that also score a registry's shadow or canary.
ModelReference = Annotated[Path, typer.Argument(metavar="MODEL", help=_MODEL)]
OptionalModel = Annotated[
    Path | None, typer.Option("--model", help=f"Use what this model has learned. {_MODEL}", callback=_model_folder)
]
OutTable = Annotated[Path, typer.Option(help="Where to write; the extension picks the format.", callback=table_file)]
Language = Annotated[str, typer.Option(help="en, el, or a language that you have added.", callback=_known_language)]
StoreFile = Annotated[Path | None, typer.Option(help="The SQLite file of property ids, corrections and past values.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, or on `local`.")]
Host = Annotated[str, typer.Option(help="The address to listen on; any but loopback needs a token.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
TokenFile = Annotated[
    Path | None, typer.Option(help="A file with the token that callers must show; or set MAVM_TOKEN.")
]


def check_outside(model: Path, *outputs: Path | None) -> None:
    for path in filter(None, outputs):
        if model.resolve() in path.resolve().parents:
            raise InputError(f"{path}: it is inside the model's folder, which may hold nothing else")


def print_table(header: tuple[str, ...], rows: list) -> None:
    # Labels come from ads, and must not reach the terminal as commands.
    lines = [["".join(c if c.isprintable() else " " for c in str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
