"""`mavm finetune text`."""

from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, Preset, Threads, ads_file
from multimodal_avm.errors import InputError


def finetune_text(
    out: Annotated[Path, typer.Option(help="The folder to write the encoder to.", show_default=False)],
    ads: Annotated[
        Path | None, typer.Argument(metavar="ADS", help="A file of ads, to label weakly.", callback=ads_file)
    ] = None,
    labels: Annotated[Path | None, typer.Option(help="Labelled spans, as JSON Lines or a .spacy file.")] = None,
    epochs: Annotated[int, typer.Option(min=1, max=1000)] = 3,
    batch_size: Annotated[int, typer.Option(min=1, max=1024, help="Windows of text a step, on each device.")] = 8,
    learning_rate: Annotated[float, typer.Option(min=1e-8, max=0.1)] = 1e-4,
    most_ads: Annotated[int, typer.Option(min=10, help="Use a sample of this many, if ADS has more.")] = 20_000,
    checkpoint_steps: Annotated[int, typer.Option(min=1, help="Steps between checkpoints.")] = 50,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Train the text encoder to find facts. Run it again after an interruption, and it resumes."""
    if ads and ads.suffix.lower() == ".spacy" and not labels:
        ads, labels = None, ads
    if not ads and not labels:
        raise InputError("give a file of ads, or --labels, or both")

    from multimodal_avm.config import load_config
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.encoders.finetuning import Schedule
    from multimodal_avm.facts import field_evidence, resolve
    from multimodal_avm.ingest import read_listings
    from multimodal_avm.text.ner import finetune
    from multimodal_avm.text.ner.annotations import read_annotations

    settings = load_config(config, preset=preset, threads=threads)
    encoders = Encoders(settings)
    finetune.check_target(out, encoders)
    annotated, weak = read_annotations(labels) if labels else [], []
    if ads:
        listings = read_listings(ads, settings)
        fields = resolve(field_evidence(listings), len(listings)).table
        weak = finetune.weakly_labelled(listings, fields, encoders, most_ads)
    schedule = Schedule(epochs, batch_size, learning_rate, 20 * learning_rate, settings.seed, checkpoint_steps)
    scores = finetune.finetune_text(weak, annotated, encoders, schedule, out)
    if scores is not None:
        typer.echo(f"On held-out ads, against {'your' if labels else 'weak'} labels:")
        typer.echo(scores.to_string(float_format="{:.3f}".format, na_rep="-"))
        typer.echo(f'To use it, set encoder = "{out}" under [text] in the config.')
