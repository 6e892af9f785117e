"""`mavm demo`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, Preset, Threads

log = logging.getLogger(__name__)


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the town, the model and the report.")] = Path("demo"),
    homes: Annotated[int, typer.Option(min=40, max=100_000, help="How many homes to generate.")] = 300,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Run the whole job on a generated town, ending in a report."""
    from multimodal_avm.config import load_config
    from multimodal_avm.ops.demo import run_demo

    page = run_demo(out, homes, load_config(config, preset=preset, threads=threads))
    log.info("wrote %s; the town is generated, so its figures say nothing of real accuracy", page)
