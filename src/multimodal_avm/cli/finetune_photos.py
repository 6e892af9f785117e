"""`mavm finetune photos`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, Preset, Threads
from multimodal_avm.errors import InputError

log = logging.getLogger(__name__)


def finetune_photos(
    ads: Ads,
    out: Annotated[Path, typer.Option(metavar="ENCODER", help="The folder to write. A killed run resumes.")],
    encoder: Annotated[
        str | None, typer.Option(help="The timm or transformers model, or folder, to start from.")
    ] = None,
    size: Annotated[int | None, typer.Option(help="The side, in pixels, that photos are resized to.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Labels of photos or ads, in place of the ads' own facts.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = 5,
    batch_size: Annotated[int, typer.Option(min=1, help="Ads in a batch, on each device.")] = 4,
    learning_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="By default 3e-4 for a ResNet, and 2e-5 for others.")
    ] = None,
    checkpoint_steps: Annotated[int, typer.Option(min=1, help="Steps between checkpoints.")] = 100,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Train a photo encoder and its heads end to end. For several GPUs, start it with torchrun or accelerate."""
    from multimodal_avm.config import load_config
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.encoders.finetuning import Schedule
    from multimodal_avm.facts import field_evidence, resolve
    from multimodal_avm.ingest import read_listings
    from multimodal_avm.link import link_listings
    from multimodal_avm.photos import finetuning, read_photos
    from multimodal_avm.photos.labels import Labels, match_labels, read_label_file
    from multimodal_avm.photos.weak_labels import weak_labels
    from multimodal_avm.text import read_prose

    if out.exists() and not (out / finetuning.REPORT).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: it exists and is no fine-tuned encoder, so it won't be replaced")
    settings = load_config(config, preset=preset, threads=threads, photos={"encoder": encoder, "size": size})
    given = read_label_file(labels, settings) if labels else None
    listings, encoders = read_listings(ads, settings), Encoders(settings)
    album = read_photos(listings, encoders)
    if album.photos.empty:
        raise InputError(f"{ads}: no ad has a photo that can be read")
    if given is None:
        import pandas as pd

        prose = read_prose(listings, encoders)
        facts = resolve(pd.concat([field_evidence(listings), prose.evidence]), len(listings))
        taught, texts = Labels(weak_labels(facts.table), album.photos[[]]), prose.texts
    else:
        taught, texts = match_labels(given, listings, album), None
    homes = link_listings(listings, texts, album, settings).homes
    rate = finetuning.usual_rate(encoders.photo.spec) if learning_rate is None else learning_rate
    schedule = Schedule(epochs, batch_size, rate, finetuning.HEAD_RATE, settings.seed, checkpoint_steps)
    if report := finetuning.finetune_encoder(album, taught, homes, encoders, schedule, out):
        log.info("rank correlation on held-out homes, before and after:")
        for name, after in report["tuned"].items():
            log.info("  %s: %.3f, %.3f", name, report["frozen"].get(name, float("nan")), after)
        log.info('to use it, set encoder = "%s" under [photos] in the config', out)
