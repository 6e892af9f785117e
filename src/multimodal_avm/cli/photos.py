"""`mavm photos`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, OptionalModel, OutTable, Preset, Threads
from multimodal_avm.errors import InputError

Head = StrEnum("Head", "room renovation window frames glazing lighting damage quality value")

log = logging.getLogger(__name__)


def photos(
    out: OutTable,
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Photos, or folders of them.")] = None,
    ads: Annotated[Path | None, typer.Option(help="Take the photos from this file of ads, in place of PATH.")] = None,
    model: OptionalModel = None,
    cam: Annotated[Path | None, typer.Option(metavar="DIR", help="Write Grad-CAM overlays into this folder.")] = None,
    cam_head: Annotated[
        list[Head] | None, typer.Option(help="Draw only this head; may be repeated. `value` needs --ads and --model.")
    ] = None,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Judge photos: room, renovation, windows, lighting, damage and quality."""
    from multimodal_avm.config import load_config
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.ingest import check_output, read_listings, write_table
    from multimodal_avm.photos.folders import find_photos, judge_photos, untrained_judge

    wanted = cam_head or []
    if bool(paths) == bool(ads):
        raise InputError("give either photos (PATH...) or --ads")
    if wanted and not cam:
        raise InputError("--cam-head needs --cam")
    if "value" in wanted and not (ads and model):
        raise InputError("the photos' effect on the value needs --ads and --model")
    if cam and cam.is_file():
        raise InputError(f"{cam}: --cam needs a folder, and this is a file")
    check_output(out)
    settings = load_config(config, preset=preset, threads=threads)
    encoders, heads, avm = Encoders(settings), None, None
    if model:
        from multimodal_avm.avm import AVM

        avm = AVM.load(model, settings)
        encoders, heads = avm.encoders, avm.trained.reader.photos
        if heads is None:
            log.warning("%s was trained without photos, so it has no heads of its own", model)
    if ads:
        listings = read_listings(ads, settings, avm.trained.conventions if avm else None)
        listed = listings.reindex(columns=["photos"])["photos"].explode().dropna()
        if listed.empty:
            raise InputError(f"{ads}: no ad has a photo")
    files = listed.tolist() if ads else find_photos(paths or [], [out, *filter(None, [cam])])
    values_photos = avm is not None and "photos" in avm.trained.describer.centrings
    directions = None
    if avm and ads and cam and ("value" in wanted or (values_photos and not wanted)):
        directions = avm.photo_direction(listings)[listed.index]
    if heads is None:
        encoders, heads = untrained_judge(encoders)
    table = judge_photos(files, encoders, heads)
    if ads:
        table.insert(0, "listing_id", listings["listing_id"][listed.index].to_numpy())
    write_table(table, out)
    log.info("judged %d photos and skipped %d", table["skipped"].isna().sum(), table["skipped"].count())
    if cam:
        from multimodal_avm.photos.overlays import write_overlays

        write_overlays(table, encoders.photo, heads, cam, wanted, directions, encoders.config.read.detector)
