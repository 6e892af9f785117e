"""`mavm extract`."""

from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, FetchPhotos, OptionalModel, Preset, Threads
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct


def extract(
    ads: Ads,
    out: Annotated[Path | None, typer.Option(help="Where to write the facts; the extension picks the format.")] = None,
    model: OptionalModel = None,
    evidence: Annotated[Path | None, typer.Option(help="Also write every claim, with its words or photo.")] = None,
    uncertain: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the N ads most worth labelling.")
    ] = None,
    to_label: Annotated[
        Path | None, typer.Option(help="Write those ads as JSON Lines, to correct for `finetune text --labels`.")
    ] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Read each ad's facts from its fields, prose and photos."""
    if not (out or evidence or uncertain):
        raise InputError("name the file to write with --out")
    if to_label and not uncertain:
        raise InputError("--to-label writes the ads that --uncertain N picks: add that")
    check_distinct(ADS=ads, out=out, evidence=evidence, to_label=to_label)

    from threadpoolctl import threadpool_limits

    from multimodal_avm.config import load_config
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.facts.extraction import read_untrained
    from multimodal_avm.ingest import check_output, read_listings, write_table
    from multimodal_avm.text.ner.uncertain import uncertain_ads, write_for_labelling

    for path in filter(None, (out, evidence)):
        check_output(path)
    settings = load_config(config, preset=preset, threads=threads, read={"fetch_photos": fetch_photos or None})
    loaded = None
    if model:
        from multimodal_avm.avm import AVM

        loaded = AVM.load(model, settings)
    listings = read_listings(ads, settings, loaded.trained.conventions if loaded else None)
    with threadpool_limits(settings.threads):
        if out or evidence:
            found = loaded.extract(listings) if loaded else read_untrained(listings, settings)
            for table, target in ((found.facts, out), (found.evidence, evidence)):
                if target:
                    write_table(table, target)
        if uncertain:
            encoders, reader = (loaded.encoders, loaded.trained.reader.prose) if loaded else (Encoders(settings), None)
            doubtful = uncertain_ads(listings, encoders, reader, uncertain)
            if to_label:
                write_for_labelling(listings, doubtful["row"].tolist(), to_label)
            typer.echo(doubtful.drop(columns="row").to_string(index=False) if len(doubtful) else "No ad has prose.")
