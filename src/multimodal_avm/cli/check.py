"""`mavm check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multimodal_avm.cli.options import Ads, ConfigFile, Preset
from multimodal_avm.errors import InputError

if TYPE_CHECKING:
    from multimodal_avm.ingest.checkup import Checkup, Finding

EXAMPLE_ROWS = 3


def check(
    ads: Ads,
    out: Annotated[Path | None, typer.Option(help="Write the starter config to this new TOML file.")] = None,
    config: ConfigFile = None,
    preset: Preset = None,
) -> None:
    """Show how each column is read and what is wrong, and give a starter config."""
    from multimodal_avm.config import load_config
    from multimodal_avm.files import atomic
    from multimodal_avm.ingest.checkup import check_file

    if out and (out.exists() or out.suffix.lower() != ".toml"):
        raise InputError(f"{out}: name a .toml file that does not exist yet, so that no settings are lost")
    checkup = check_file(ads, load_config(config, preset=preset))
    typer.echo(f"{ads}: {len(checkup.listings)} ads\n")
    _show_columns(checkup)
    for name, loss in checkup.absent.items():
        typer.echo(f"No {name}: {loss}.")
    for finding in checkup.findings:
        _show_finding(checkup, finding)
    if market := checkup.market:
        terms = "".join(f" {word} {value}" for word, value in (("for", market.deal), ("in", market.currency)) if value)
        typer.echo(f"\nTraining would learn from {(market.left_out == '').sum()} ads{terms}.")
    else:
        typer.echo(f"\nThe ads can be valued, but training would stop: {checkup.obstacle}.")
    if out:
        with atomic(out) as scratch:
            scratch.write_text(checkup.starter_config, encoding="utf-8")
        typer.echo(f"Wrote a starter config; use it with --config {out}")
    else:
        typer.echo(f"\nA starter config (--out FILE.toml writes it):\n\n{checkup.starter_config}")


def _show_columns(checkup: "Checkup") -> None:
    rows = [("Column", "Read as", "Filled", "Example")]
    for column in checkup.columns:
        example = " -> ".join(dict.fromkeys(map(_safe, column.example or ())))
        rows.append((_safe(column.header), column.reading, f"{column.filled:.0%}", example))
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    typer.echo()


def _show_finding(checkup: "Checkup", finding: "Finding") -> None:
    typer.echo(f"{len(finding.rows)} {'ad' if len(finding.rows) == 1 else 'ads'}: {_safe(finding.problem, 200)}")
    for row in finding.rows[:EXAMPLE_ROWS]:
        cells = [f"{_safe(header)} = {_safe(checkup.table[header].iloc[row])}" for header in finding.headers]
        typer.echo(
            f"    row {row + 1} ({_safe(checkup.listings['listing_id'].iloc[row])})  {', '.join(cells)}".rstrip()
        )


def _safe(cell: object, width: int = 40) -> str:
    """One short line, with no contact and nothing that a terminal would act on."""
    from multimodal_avm.ingest.cells import text_of
    from multimodal_avm.text.privacy import redact

    text = " ".join((text_of(cell) or "").split())[: 5 * width]
    text = "".join(filter(str.isprintable, redact(text)))
    return text if len(text) <= width else text[: width - 1] + "…"
