"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Ads = Annotated[Path, typer.Argument(metavar="ADS", help="A file of ads.", show_default=False)]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder written by `mavm train`.", show_default=False)]
OptionalModel = Annotated[Path | None, typer.Option("--model", help="Use what this trained model has learned.")]
OutTable = Annotated[Path, typer.Option("--out", help="Where to write; the extension picks the format.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A TOML file of settings.")]
Preset = Annotated[
    Literal["fast", "best"] | None, typer.Option(help="Which encoders: fast on a CPU and best on a GPU by default.")
]
FetchPhotos = Annotated[bool, typer.Option("--fetch-photos", help="Download photos given as URLs.")]
OutModel = Annotated[Path, typer.Option("--out", help="The model folder to write.")]
Threads = Annotated[int | None, typer.Option(min=1, help="How many cores to use; all by default.")]
