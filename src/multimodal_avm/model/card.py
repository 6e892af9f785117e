"""The model card: what a model learned from, how well it did, and where it should not be used."""

import numpy as np
import pandas as pd

from multimodal_avm.model.fit import MEMBERS
from multimodal_avm.model.trained import Trained

BASES = {"asking": "asking prices", "sales": "sale prices", "rents": "rents"}
FIGURES = {
    "error": "Mean absolute log error, times 100",
    "median_error": "Median absolute error, %",
    "within10": "Within 10% of the price, %",
    "bias": "Median of value over price, less one, %",
    "coverage": "Prices inside the interval, %",
    "width": "Mean log of high over low, times 100",
}


def summary(trained: Trained) -> str:
    record = trained.record
    return f"learned {BASES[record.basis]}; validation error {record.figures['error']:.2f} ({record.validation})"


def model_card(trained: Trained) -> str:
    record, scope, describer = trained.record, trained.scope, trained.describer
    dates = pd.to_datetime([scope.first_day, scope.last_day], unit="D").dropna()
    about = {
        "Learned from": BASES[record.basis] + (f", in {scope.currency}" if scope.currency else ""),
        "Ads, homes": f"{record.ads:,}, {trained.homes['price'].count():,}",
        "Dates": " to ".join(f"{date:%Y-%m-%d}" for date in dates) or "none",
        "Areas": f"{scope.areas[1]:.0f} to {scope.areas[2]:.0f} m²" if scope.areas else "none",
        "Columns": ", ".join(describer.numeric + describer.categorical + ["lat", "lon"] * bool(describer.atlas)),
        **{name.capitalize(): str(modality) for name, modality in record.modalities.items()},
        "Discounts": ", ".join(f"{flag} {np.expm1(gaps[-1]):+.0%}" for flag, gaps in trained.discounts.gaps.items()),
        "Encoders": ", ".join(f"{s.name}@{s.revision[:8]}" for s in (trained.text_encoder, trained.photo_encoder) if s),
        "Trained": f"{record.trained_at}, seed {record.seed}, LightGBM on {record.trees_device}",
        "Versions": f"model {trained.version}, features {trained.feature_version}, snapshot {record.snapshot_id}",
    }
    members = zip(MEMBERS, trained.valuer.blend, strict=True)
    energy = dict(trained.reader.energy.report)
    curve = energy.pop("calibration", [])
    changes = record.changes.assign(change=record.changes["change"].mask(record.changes["field"] == "cell", "emptied"))
    sections = [
        "# Model card",
        _table(["", ""], [row for row in about.items() if row[1]]),
        *record.notes,
        "## Validation",
        f"{record.validation.capitalize()}, which also calibrate the {100 * trained.score.level:g}% intervals.",
        _table(["Figure", ""], [(FIGURES[name], f"{value:.2f}") for name, value in record.figures.items()]),
        _table(["Member", "Weight", "Error"], [(m, f"{w:.2f}", f"{record.member_errors[m]:.2f}") for m, w in members]),
        "## Cleaning",
        _table(["Column left out", "Why"], list(record.dropped.items())),
        _table(["Field", "Change", "Ads"], [(*key, n) for key, n in changes.value_counts(["field", "change"]).items()]),
        "`record.changes.parquet` lists every change, ad by ad.",
        "## Energy proxy",
        "An estimate, never a certificate. Its figures are cross-validated.",
        _table(["Figure", ""], list(energy.items())),
        _table(["Estimated chance of C or better", "Observed", "Homes"], [tuple(point.values()) for point in curve]),
        "## Limits",
        "Values are statistical estimates from ads, with no inspection. They hold for homes like those above, "
        "near them and soon after them; other ads come back as `review` or `refused`.",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _table(header: list[str], rows: list) -> str:
    lines = [header, ["---"] * len(header), *([_plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _plain(cell: object) -> str:
    """Column names are users' text, and must not become markup."""
    return "".join(f"\\{char}" if char in "\\|<>[]*&" else char for char in " ".join(str(cell).split()))
