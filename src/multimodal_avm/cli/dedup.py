"""`mavm dedup`"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, FetchPhotos, Preset, Threads, ads_file
from multimodal_avm.errors import InputError
from multimodal_avm.files import check_distinct

if TYPE_CHECKING:
    from multimodal_avm.ops.dedup import Tables

log = logging.getLogger(__name__)


def dedup(
    ads: Annotated[
        Path | None,
        typer.Argument(metavar="ADS", help="A file of ads; none to record decisions only.", callback=ads_file),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Where to write each ad's property id.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="Also write each likely pair's weight, field by field.")] = None,
    homes: Annotated[Path | None, typer.Option(help="Also write one merged record a home.")] = None,
    store: Annotated[Path | None, typer.Option(help="Match against this store's earlier ads, and add these.")] = None,
    same: Annotated[
        tuple[str, str] | None, typer.Option(metavar="ID ID", help="Record in the store that these are one home.")
    ] = None,
    different: Annotated[
        tuple[str, str] | None, typer.Option(metavar="ID ID", help="Record in the store that these are two homes.")
    ] = None,
    decisions: Annotated[
        Path | None, typer.Option(help="A file from --pairs, with `same` or `different` in its column `decision`.")
    ] = None,
    fetch_photos: FetchPhotos = False,
    config: ConfigFile = None,
    preset: Preset = None,
    threads: Threads = None,
) -> None:
    """Find the ads that are one home."""
    from threadpoolctl import threadpool_limits

    from multimodal_avm.config import load_config
    from multimodal_avm.ingest import check_output, read_listings
    from multimodal_avm.ops.decisions import Decision, decide, read_decisions
    from multimodal_avm.ops.dedup import dedup_file, dedup_into
    from multimodal_avm.ops.store import Store

    outputs = (out, pairs, homes)
    _check_usage(ads, outputs, store, bool(same or different or decisions))
    check_distinct(ADS=ads, out=out, pairs=pairs, homes=homes, store=store)
    check_distinct(decisions=decisions, out=out, homes=homes)
    for path in filter(None, outputs):
        check_output(path)
    settings = load_config(config, preset=preset, threads=threads, read={"fetch_photos": fetch_photos or None})
    said = read_decisions(decisions, settings) if decisions else []
    said += [Decision(*ids, same=verdict) for ids, verdict in ((same, True), (different, False)) if ids]
    listings = read_listings(ads, settings) if ads else None
    with threadpool_limits(settings.threads):
        if store is None:
            _write(dedup_file(listings, settings), outputs)
            return
        with Store(store, create=ads is not None) as opened:
            if listings is None:
                decide(opened, said)
            else:
                _write(dedup_into(opened, listings, said, settings), outputs)
    if said:
        log.info("recorded %d decisions in %s", len(said), store)


def _check_usage(ads: Path | None, outputs: tuple[Path | None, ...], store: Path | None, deciding: bool) -> None:
    if deciding and store is None:
        raise InputError("decisions are kept in a store: add --store FILE")
    if ads is None and (any(outputs) or not deciding):
        raise InputError("name a file of ads")
    if ads is not None and outputs[0] is None:
        raise InputError("name the file to write with --out")


def _write(tables: "Tables", outputs: tuple[Path | None, ...]) -> None:
    from multimodal_avm.ingest import write_table

    made = [(table(), path) for table, path in zip(tables, outputs, strict=True) if path]
    for table, path in made:
        write_table(table, path)
    log.info("%d ads are %d homes", len(made[0][0]), made[0][0]["property_id"].nunique())
