"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def _model_folder(reference: Path | None) -> Path | None:
    from multimodal_avm.registry.ledger import resolve

    return reference and resolve(reference)


def ads_file(given: Path | None) -> Path | None:
    """A scrape's folder stands for its table of ads."""
    if given is None or not given.is_dir():
        return given
    from multimodal_avm.ingest.tables import scraped_ads

    return scraped_ads(given) or given


ALARM = 3  # the exit code of a job that is done, and found something that needs a person
_MODEL = "A folder written by `mavm train`, or REGISTRY@production."

Ads = Annotated[
    Path,
    typer.Argument(metavar="ADS", help="A file of ads, or a scrape's folder.", show_default=False, callback=ads_file),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help=_MODEL, show_default=False, callback=_model_folder)]
# As it was typed, for the commands that also score a registry's shadow or canary.
ModelReference = Annotated[Path, typer.Argument(metavar="MODEL", help=_MODEL, show_default=False)]
OptionalModel = Annotated[
    Path | None, typer.Option("--model", help=f"Use what this model has learned. {_MODEL}", callback=_model_folder)
]
OutTable = Annotated[Path, typer.Option("--out", help="Where to write; the extension picks the format.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A TOML file of settings.")]
Preset = Annotated[
    Literal["fast", "best"] | None, typer.Option(help="Which encoders: fast on a CPU and best on a GPU by default.")
]
FetchPhotos = Annotated[bool, typer.Option("--fetch-photos", help="Download photos given as URLs.")]
OutModel = Annotated[Path, typer.Option("--out", help="The model folder to write.")]
Threads = Annotated[int | None, typer.Option(min=1, help="How many cores to use; all by default.")]
StoreFile = Annotated[
    Path | None, typer.Option("--store", help="The SQLite file of property ids, corrections and past values.")
]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler, or on `local`.")
]
Host = Annotated[str, typer.Option("--host", help="The address to listen on; any but loopback needs a token.")]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes any free port.")]
TokenFile = Annotated[
    Path | None, typer.Option("--token-file", help="A file with the token that callers must show; or set MAVM_TOKEN.")
]
