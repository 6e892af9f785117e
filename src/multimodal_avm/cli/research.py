"""The commands for studies and encoders: `backtest`, `embed`, `finetune` and `download`."""

import logging
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Literal

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import Ads, OptionalModel, OutTable, ads_file, configured, setting
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct

log = logging.getLogger(__name__)


def _names(key: str, meaning: str) -> Parameter:
    def between_commas(given: list[str] | None) -> list[str] | None:
        return given and [name.strip() for names in given for name in names.split(",") if name.strip()]

    return setting(f"backtest.{key}", list[str], metavar="NAMES", help=meaning, callback=between_commas)


@configured(
    _names("splits", "Any of time,area,grouped; all that the ads support by default."),
    setting("backtest.folds", int, help="Folds of each split: 5, or 3 past 5,000 homes."),
    _names("studies", "Any of comparison,ablation,importance,learning,robustness; all by default."),
    _names("rivals", "More rivals, between commas: by name, or your own regressor as file.py:Name or module:Name."),
    setting("backtest.trials", int, help="Settings for each model to try, inside each fold."),
    setting("backtest.by", list[str], metavar="COLUMN", help="Test for bias by it too. Repeatable."),
    setting("read.deal", Literal["sale", "rent"], help="Which ads to study, if mixed."),
    options.SPACE,
    options.CPI,
    setting("seed", int, min=0, help="One seed gives one study; the default is 0."),
    *options.READING,
)
def backtest(
    settings: "mavm.Config",
    ads: Ads,
    out: Annotated[Path, typer.Option(help="The folder to write; a stopped study resumes in it.")],
    folds_file: Annotated[Path | None, typer.Option(help="Your own folds: a table of listing_id and fold.")] = None,
    track: Annotated[bool, typer.Option("--track", help="Log to MLflow: mlflow.db, or MLFLOW_TRACKING_URI.")] = False,
) -> None:
    """Study a market out of time and out of area, with rivals and ablations."""
    from multimodal_avm.bench.output.folder import REPORT
    from multimodal_avm.bench.output.tracking import Tracker

    listings, tracker = mavm.read_listings(ads, settings), Tracker() if track else None
    found = mavm.backtest(listings, settings, folds=folds_file, out=out)
    for split, models in found.accuracy.groupby("split", sort=False) if len(found.accuracy) else ():
        errors = ", ".join(f"{row.model} {row.error:.2f}" for row in models.itertuples())
        log.info("errors on the %s split: %s", split, errors)
    log.info("wrote %s", out / REPORT)
    if tracker:
        log.info("logged to MLflow as run %s", tracker.log(found, out))


@configured(*options.READING)
def embed(
    settings: "mavm.Config",
    ads: Ads,
    out: OutTable,
    model: OptionalModel = None,
    space: Annotated[Path | None, typer.Option(metavar="CITY", help="A city from `mavm space build`.")] = None,
) -> None:
    """Export each ad's features and its text and photo embeddings."""
    check_distinct(ADS=ads, out=out)
    if model and space:
        raise InputError("a model carries its own city; give --model or --space")

    from multimodal_avm.bench import embedding
    from multimodal_avm.config import as_config
    from multimodal_avm.ingest import write_table

    settings = as_config(settings, model={"space": space})
    avm = mavm.AVM.load(model, settings) if model else None
    table = embedding.embed(avm.read_ads(ads) if avm else mavm.read_listings(ads, settings), settings, avm)
    write_table(table, out)
    log.info("wrote %s: %d ads, %d columns", out, *table.shape)


@configured(options.CONFIG, options.PRESET, options.THREADS)
def finetune_text(
    settings: "mavm.Config",
    out: Annotated[Path, typer.Option(help="The folder to write the encoder to.")],
    ads: Annotated[
        Path | None, typer.Argument(metavar="ADS", help="A file of ads, to label weakly.", callback=ads_file)
    ] = None,
    labels: Annotated[Path | None, typer.Option(help="Labelled spans, as JSON Lines or a .spacy file.")] = None,
    epochs: Annotated[int, typer.Option(min=1, max=1000)] = 3,
    batch_size: Annotated[int, typer.Option(min=1, max=1024, help="Windows of text a step, on each device.")] = 8,
    learning_rate: Annotated[float, typer.Option(min=1e-8, max=0.1)] = 1e-4,
    most_ads: Annotated[int, typer.Option(min=10, help="Use a sample of this many, if ADS has more.")] = 20_000,
    checkpoint_steps: Annotated[int, typer.Option(min=1, help="Steps between checkpoints.")] = 50,
) -> None:
    """Train the text encoder to find facts. Run it again after an interruption, and it resumes."""
    if ads and ads.suffix.lower() == ".spacy" and not labels:
        ads, labels = None, ads
    if not ads and not labels:
        raise InputError("give a file of ads, or --labels, or both")

    from multimodal_avm.encoders import Encoders
    from multimodal_avm.encoders.finetuning import Schedule
    from multimodal_avm.facts import field_evidence, resolve
    from multimodal_avm.text.ner import finetune
    from multimodal_avm.text.ner.examples import read_annotations

    encoders = Encoders(settings)
    finetune.check_target(out, encoders)
    annotated, weak = read_annotations(labels) if labels else [], []
    if ads:
        listings = mavm.read_listings(ads, settings)
        fields = resolve(field_evidence(listings), len(listings)).table
        weak = finetune.weakly_labelled(listings, fields, encoders, most_ads)
    schedule = Schedule(epochs, batch_size, learning_rate, 20 * learning_rate, settings.seed, checkpoint_steps)
    scores = finetune.finetune_text(weak, annotated, encoders, schedule, out)
    if scores is not None:
        typer.echo(f"On held-out ads, against {'your' if labels else 'weak'} labels:")
        typer.echo(scores.to_string(float_format="{:.3f}".format, na_rep="-"))
        typer.echo(f'To use it, set encoder = "{out}" under [text] in the config.')


@configured(
    setting("photos.encoder", str, help="The timm or transformers model, or folder, to start from."),
    setting("photos.size", int, help="The side, in pixels, that photos are resized to."),
    options.CONFIG,
    options.PRESET,
    options.THREADS,
)
def finetune_photos(
    settings: "mavm.Config",
    ads: Ads,
    out: Annotated[Path, typer.Option(metavar="ENCODER", help="The folder to write. A killed run resumes.")],
    labels: Annotated[
        Path | None, typer.Option(help="Labels of photos or ads, in place of the ads' own facts.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = 5,
    batch_size: Annotated[int, typer.Option(min=1, help="Ads in a batch, on each device.")] = 4,
    learning_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="By default 3e-4 for a ResNet, and 2e-5 for others.")
    ] = None,
    checkpoint_steps: Annotated[int, typer.Option(min=1, help="Steps between checkpoints.")] = 100,
) -> None:
    """Train a photo encoder and its heads end to end. For several GPUs, start it with torchrun or accelerate."""
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.encoders.finetuning import Schedule
    from multimodal_avm.facts import field_evidence, resolve
    from multimodal_avm.link import link_listings
    from multimodal_avm.photos import finetuning, read_photos
    from multimodal_avm.photos.labels import Labels, match_labels, read_label_file
    from multimodal_avm.photos.learning import weak_labels
    from multimodal_avm.text import read_prose

    if out.exists() and not (out / finetuning.REPORT).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: it exists and is no fine-tuned encoder, so it won't be replaced")
    given = read_label_file(labels, settings) if labels else None
    listings, encoders = mavm.read_listings(ads, settings), Encoders(settings)
    photo_results = read_photos(listings, encoders)
    if photo_results.photos.empty:
        raise InputError(f"{ads}: no ad has a photo that can be read")
    if given is None:
        import pandas as pd

        prose = read_prose(listings, encoders)
        facts = resolve(pd.concat([field_evidence(listings), prose.evidence]), len(listings))
        taught, texts = Labels(weak_labels(facts.table), photo_results.photos[[]]), prose.texts
    else:
        taught, texts = match_labels(given, listings, photo_results), None
    homes = link_listings(listings, texts, photo_results, settings).homes
    rate = finetuning.usual_rate(encoders.photo.spec) if learning_rate is None else learning_rate
    schedule = Schedule(epochs, batch_size, rate, finetuning.HEAD_RATE, settings.seed, checkpoint_steps)
    if report := finetuning.finetune_encoder(photo_results, taught, homes, encoders, schedule, out):
        log.info("rank correlation on held-out homes, before and after:")
        for name, after in report["tuned"].items():
            log.info("  %s: %.3f, %.3f", name, report["frozen"].get(name, float("nan")), after)
        log.info('to use it, set encoder = "%s" under [photos] in the config', out)


@configured(options.CONFIG, options.PRESET)
def download(settings: "mavm.Config", model: OptionalModel = None) -> None:
    """Fetch and prepare the encoders, for offline use."""
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.encoders.spec import model_folder
    from multimodal_avm.photos.heads import heads_of
    from multimodal_avm.photos.reading import prompted_model

    encoders = mavm.AVM.load(model, settings).encoders if model else Encoders(settings)
    needs_teacher = not model and settings.photos.teacher and not heads_of(encoders.photo.spec)
    teachers = [prompted_model(encoders).photo] if needs_teacher else []
    for encoder in (encoders.text, encoders.photo, *teachers):
        encoder.load()
        log.info("ready: %s, %s on %s", encoder.spec.name, encoder.runtime.precision, encoder.runtime.device)
    model_folder(settings.read.detector)
    log.info("ready: %s, which finds what to blur in photos that are shown", settings.read.detector)
