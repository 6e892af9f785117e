"""`mavm registry`"""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multimodal_avm as mavm
from multimodal_avm.cli import options
from multimodal_avm.cli.options import ALARM, Model, ads_file, configured, print_table
from multimodal_avm.errors import InputError, MavmError

if TYPE_CHECKING:
    from multimodal_avm.registry.gates import Verdict

app = typer.Typer(help="Keep models, and choose the one in production.", no_args_is_help=True, rich_markup_mode=None)

Registry = Annotated[Path, typer.Argument(metavar="REGISTRY", help="The registry's folder.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A model's number or version, or latest, shadow or canary.")]
PricedAds = Annotated[
    Path | None,
    typer.Argument(metavar="[ADS]", help="Priced ads to judge on; without them, the model's trial.", callback=ads_file),
]
Who = Annotated[str | None, typer.Option(help="Who decided; the user who is logged in by default.")]
Why = Annotated[str, typer.Option(help="The reason, for the record.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

log = logging.getLogger(__name__)


@app.command()
def add(registry: Registry, model: Model, why: Why = "", who: Who = None) -> None:
    """Copy a model in, and print its number."""
    from multimodal_avm.registry import changes
    from multimodal_avm.registry.ledger import Signature

    entry = changes.add(registry, model, Signature.of(who, why))
    log.info("%s@%d is %s: %s", registry, entry.number, entry.version, entry.summary)
    typer.echo(entry.number)


@app.command("list")
def list_models(registry: Registry, as_json: Json = False) -> None:
    """Show the models, and who did what and why."""
    from multimodal_avm.registry.ledger import Ledger

    ledger = Ledger.read(registry)
    if as_json:
        typer.echo(json.dumps({"stages": ledger.stages} | ledger.model_dump(), indent=2))
        return
    stages = {number: stage for stage, number in ledger.stages.items()}
    stages |= {ledger.trial.number: str(ledger.trial)} if ledger.trial else {}
    models = [(entry.number, stages.get(entry.number, ""), entry.version, entry.summary) for entry in ledger.models]
    events = [(e.at, e.number, e.action, e.who, "; gates ".join(filter(None, (e.why, e.gates)))) for e in ledger.events]
    print_table(("model", "stage", "version", ""), models)
    typer.echo()
    print_table(("when", "model", "what", "who", "why"), events)


@app.command()
@configured(options.FETCH_PHOTOS, options.CONFIG, options.THREADS)
def compare(
    settings: "mavm.Config",
    registry: Registry,
    name: Name,
    ads: PricedAds = None,
    against: Annotated[str, typer.Option(metavar="NAME", help="The model to beat.")] = "production",
    as_json: Json = False,
) -> None:
    """Try the gates, and change nothing. Exits 3 if one is broken."""
    from multimodal_avm.registry import promotion

    verdict = promotion.compare(registry, name, against, ads, settings)
    if as_json:
        typer.echo(json.dumps(asdict(verdict), indent=2))
    else:
        _print_verdict(verdict, against, name)
    promotion.check_enough(verdict, ads, settings)
    if verdict.broken:
        log.warning("a gate is %s", verdict)
        raise typer.Exit(ALARM)


@app.command()
@configured(options.FETCH_PHOTOS, options.CONFIG, options.THREADS)
def promote(
    settings: "mavm.Config",
    registry: Registry,
    name: Name,
    why: Why,
    ads: PricedAds = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Only score it beside production, unseen.")] = False,
    canary: Annotated[float | None, typer.Option(metavar="SHARE", help="Give it only this share of ads: 0.1.")] = None,
    who: Who = None,
) -> None:
    """Put a model into production, or on trial, if it passes the gates."""
    from multimodal_avm.registry import promotion
    from multimodal_avm.registry.ledger import Ledger, Signature

    if canary is not None and (shadow or not 0 < canary <= 1):
        raise InputError("--canary takes a share above 0 and up to 1, such as 0.1, and does not go with --shadow")
    signature = Signature.of(who, _reason(why))
    if verdict := promotion.promote(registry, name, ads, 0 if shadow else canary, signature, settings):
        _print_verdict(verdict, "production", name)
        if verdict.broken:
            raise MavmError(f"not promoted: a gate is {verdict}")
    log.info("%s: %s", registry, Ledger.read(registry))


@app.command()
def rollback(registry: Registry, why: Why, who: Who = None) -> None:
    """End the trial, or else return production to the model before."""
    from multimodal_avm.registry import changes
    from multimodal_avm.registry.ledger import Signature

    log.info("%s: %s", registry, changes.roll_back(registry, Signature.of(who, _reason(why))))


def _reason(why: str) -> str:
    if not why.strip():
        raise InputError("--why needs a reason")
    return why


def _print_verdict(verdict: "Verdict", champion: str, challenger: str) -> None:
    gap = "" if verdict.gap is None else f" The two values of an ad differ by {verdict.gap:.1f}% at the median."
    typer.echo(f"Of {verdict.ads:,} ads, {verdict.homes:,} are priced homes that neither model learned from.{gap}")
    rows = [
        (gate.name, *(f"{n:.4g}" for n in (gate.champion, gate.challenger, gate.limit)), gate.outcome)
        for gate in verdict.gates
    ]
    if rows:
        print_table(("gate", champion, challenger, "limit", ""), rows)
