"""The commands that read ads: `check`, `extract`, `photos`, `dedup` and `scrape`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import Ads, OptionalModel, OutTable, ads_file, configured, print_table, table_file
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.files import atomic, check_distinct

if TYPE_CHECKING:
    from multimodal_avm.ingest.check import FileCheck

EXAMPLE_ROWS = 3
Head = StrEnum("Head", "room renovation window frames glazing lighting damage quality value")

log = logging.getLogger(__name__)


@configured(options.CONFIG, options.PRESET)
def check(
    settings: "mavm.Config",
    ads: Ads,
    out: Annotated[Path | None, typer.Option(help="Write the starter config to this new TOML file.")] = None,
) -> None:
    """Show how each column is read and what is wrong, and give a starter config."""
    from multimodal_avm.ingest.check import check_file

    if out and (out.exists() or out.suffix.lower() != ".toml"):
        raise InputError(f"{out}: name a .toml file that does not exist yet, so that no settings are lost")
    checked = check_file(ads, settings)
    typer.echo(f"{ads}: {len(checked.listings)} ads\n")
    _show(checked)
    if market := checked.market:
        terms = "".join(f" {word} {value}" for word, value in (("for", market.deal), ("in", market.currency)) if value)
        typer.echo(f"\nTraining would learn from {(market.left_out == '').sum()} ads{terms}.")
    else:
        typer.echo(f"\nThe ads can be valued, but training would stop: {checked.obstacle}.")
    if out:
        with atomic(out) as scratch:
            scratch.write_text(checked.starter_config, encoding="utf-8")
        typer.echo(f"Wrote a starter config; use it with --config {out}")
    else:
        typer.echo(f"\nA starter config (--out FILE.toml writes it):\n\n{checked.starter_config}")


def _show(checked: "FileCheck") -> None:
    rows = [
        (_safe(one.header), one.reading, f"{one.filled:.0%}", " -> ".join(dict.fromkeys(map(_safe, one.example or ()))))
        for one in checked.columns
    ]
    print_table(("Column", "Read as", "Filled", "Example"), rows)
    typer.echo()
    for name, loss in checked.absent.items():
        typer.echo(f"No {name}: {loss}.")
    for finding in checked.findings:
        typer.echo(f"{len(finding.rows)} {'ad' if len(finding.rows) == 1 else 'ads'}: {_safe(finding.problem, 200)}")
        for row in finding.rows[:EXAMPLE_ROWS]:
            name = _safe(checked.listings["listing_id"].iloc[row])
            cells = [f"{_safe(header)} = {_safe(checked.table[header].iloc[row])}" for header in finding.headers]
            typer.echo(f"    row {row + 1} ({name})  {', '.join(cells)}".rstrip())


def _safe(cell: object, width: int = 40) -> str:
    """One short line, with no contact and nothing that a terminal would act on."""
    from multimodal_avm.ingest.cells import text_of
    from multimodal_avm.text.masking.contacts import redact

    text = " ".join((text_of(cell) or "").split())[: 5 * width]
    text = "".join(filter(str.isprintable, redact(text)))
    return text if len(text) <= width else text[: width - 1] + "…"


@configured(*options.READING)
def extract(
    settings: "mavm.Config",
    ads: Ads,
    out: Annotated[
        Path | None, typer.Option(help="Where to write the facts; the extension picks the format.", callback=table_file)
    ] = None,
    model: OptionalModel = None,
    evidence: Annotated[
        Path | None, typer.Option(help="Also write every claim, with its words or photo.", callback=table_file)
    ] = None,
    uncertain: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the N ads most worth labelling.")
    ] = None,
    to_label: Annotated[
        Path | None, typer.Option(help="Write those ads as JSON Lines, to correct for `finetune text --labels`.")
    ] = None,
) -> None:
    """Read each ad's facts from its fields, prose and photos."""
    if not (out or evidence or uncertain):
        raise InputError("name the file to write with --out")
    if to_label and not uncertain:
        raise InputError("--to-label writes the ads that --uncertain N picks: add that")
    check_distinct(ADS=ads, out=out, evidence=evidence, to_label=to_label)

    from threadpoolctl import threadpool_limits

    from multimodal_avm.encoders import Encoders
    from multimodal_avm.facts.extractor import read_untrained
    from multimodal_avm.ingest import write_table
    from multimodal_avm.text.ner.uncertain import uncertain_ads, write_for_labelling

    avm = mavm.AVM.load(model, settings) if model else None
    listings = avm.read_ads(ads) if avm else mavm.read_listings(ads, settings)
    with threadpool_limits(settings.threads):
        if out or evidence:
            found = avm.extract(listings) if avm else read_untrained(listings, settings)
            for table, target in ((found.facts, out), (found.evidence, evidence)):
                if target:
                    write_table(table, target)
        if uncertain:
            encoders, reader = (avm.encoders, avm.pipeline.extractor.prose) if avm else (Encoders(settings), None)
            doubtful = uncertain_ads(listings, encoders, reader, uncertain)
            if to_label:
                write_for_labelling(listings, doubtful["row"].tolist(), to_label)
            typer.echo(doubtful.drop(columns="row").to_string(index=False) if len(doubtful) else "No ad has prose.")


@configured(options.CONFIG, options.PRESET, options.THREADS)
def photos(
    settings: "mavm.Config",
    out: OutTable,
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Photos, or folders of them.")] = None,
    ads: Annotated[Path | None, typer.Option(help="Take the photos from this file of ads, in place of PATH.")] = None,
    model: OptionalModel = None,
    cam: Annotated[Path | None, typer.Option(metavar="DIR", help="Write Grad-CAM overlays into this folder.")] = None,
    cam_head: Annotated[
        list[Head] | None, typer.Option(help="Draw only this head; may be repeated. `value` needs --ads and --model.")
    ] = None,
) -> None:
    """Judge photos: room, renovation, windows, lighting, damage and quality."""
    from multimodal_avm.encoders import Encoders
    from multimodal_avm.ingest import write_table
    from multimodal_avm.photos.reading import find_photos, judge_photos, untrained_judge

    wanted = cam_head or []
    if bool(paths) == bool(ads):
        raise InputError("give either photos (PATH...) or --ads")
    if wanted and not cam:
        raise InputError("--cam-head needs --cam")
    if "value" in wanted and not (ads and model):
        raise InputError("the photos' effect on the value needs --ads and --model")
    if cam and cam.is_file():
        raise InputError(f"{cam}: --cam needs a folder, and this is a file")
    encoders, heads, avm = Encoders(settings), None, None
    if model:
        avm = mavm.AVM.load(model, settings)
        encoders, heads = avm.encoders, avm.pipeline.extractor.photos
        if heads is None:
            log.warning("%s was trained without photos, so it has no heads of its own", model)
    if ads:
        listings = avm.read_ads(ads) if avm else mavm.read_listings(ads, settings)
        listed = listings.reindex(columns=["photos"])["photos"].explode().dropna()
        if listed.empty:
            raise InputError(f"{ads}: no ad has a photo")
    files = listed.tolist() if ads else find_photos(paths or [], [out, *filter(None, [cam])])
    values_photos = avm is not None and "photos" in avm.pipeline.featurizer.centrings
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


@configured(*options.READING)
def dedup(
    settings: "mavm.Config",
    ads: Annotated[
        Path | None,
        typer.Argument(metavar="ADS", help="A file of ads; none to record decisions only.", callback=ads_file),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Where to write each ad's property id.", callback=table_file)] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="Also write each likely pair's weight, field by field.", callback=table_file)
    ] = None,
    homes: Annotated[
        Path | None, typer.Option(help="Also write one merged record a home.", callback=table_file)
    ] = None,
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
) -> None:
    """Find the ads that are one home."""
    from multimodal_avm.dedup import write_homes
    from multimodal_avm.store.decisions import Decision, read_decisions

    is_deciding = same or different or decisions
    if is_deciding and store is None:
        raise InputError("decisions are kept in a store: add --store FILE")
    if ads is None and (out or pairs or homes or not is_deciding):
        raise InputError("name a file of ads")
    if ads and not out:
        raise InputError("name the file to write with --out")
    check_distinct(ADS=ads, out=out, pairs=pairs, homes=homes, store=store)
    check_distinct(decisions=decisions, out=out, homes=homes)
    said = read_decisions(decisions, settings) if decisions else []
    said += [Decision(*ids, same=verdict) for ids, verdict in ((same, True), (different, False)) if ids]
    write_homes(mavm.read_listings(ads, settings) if ads else None, (out, pairs, homes), store, said, settings)


@configured(options.CONFIG, options.PRESET)
def scrape(
    settings: "mavm.Config",
    out: Annotated[Path, typer.Option(help="The folder to collect into; run again to resume or refresh it.")],
    profile: Annotated[Path | None, typer.Argument(metavar="PROFILE", help="A site's TOML profile.")] = None,
    from_folder: Annotated[Path | None, typer.Option(help="Read saved pages instead, with no network.")] = None,
) -> None:
    """Collect ads from a site or from saved pages, without their contacts."""
    from multimodal_avm.config import load_settings
    from multimodal_avm.ingest.tables import LISTINGS
    from multimodal_avm.ingest.web.profile import Profile
    from multimodal_avm.ingest.web.spider import Crawl, check_leads_somewhere, scrape_folder, scrape_site
    from multimodal_avm.ingest.web.store import open_page_store
    from multimodal_avm.text.masking.contacts import redact

    site = load_settings(Profile, profile)
    if from_folder is None:
        if profile is None:
            raise InputError("give a PROFILE, or --from-folder")
        check_leads_somewhere(site, profile)
    with open_page_store(out) as pages:
        job = Crawl(site, pages, redact)
        if from_folder:
            scrape_folder(job, from_folder)
        else:
            scrape_site(job)
        total = pages.export(settings)
    for cause, count in job.failures.most_common():
        log.warning("%d pages skipped: %s", count, cause)
    if not job.outcomes:
        raise MavmError("no ad was found" + ("" if job.failures else "; check `ad_pattern`, `ad_links` and `hosts`"))
    log.info(
        "%d ads read, %d unchanged; %s holds %d", job.outcomes["read"], job.outcomes["unchanged"], out / LISTINGS, total
    )
    if not job.is_whole:
        log.warning("the site was not covered; run the same command to resume")
