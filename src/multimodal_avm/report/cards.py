"""The model card and the data sheet that a model's folder carries, as Markdown in which users' text stays text."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from multimodal_avm.evaluate.figures import MIN_GROUP, by_group, figures, short_number, subgroups
from multimodal_avm.evaluate.ratios import RANGES
from multimodal_avm.model.folder import SHEET
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.record import BASES

MAX_PERIODS = 24
NAMED_LEVELS, NAMED_FROM = 3, 10  # homes; a rarer label may be one home's address
FIGURES = {
    "error": "Mean absolute log error, times 100",
    "median_error": "Median absolute error, %",
    "within10": "Within 10% of the price, %",
    "bias": "Median of value over price, less one, %",
    "coverage": "Prices inside the interval, %",
    "width": "Mean log of high over low, times 100",
}
BY_GROUP = {
    "homes": ("Homes", ",.0f"),
    "error": ("Error", ".1f"),
    "bias": ("Bias, %", "+.1f"),
    "cod": ("COD", ".1f"),
    "prd": ("PRD", ".3f"),
    "coverage": ("Coverage, %", ".1f"),
}
WEAK = 1.5  # times the whole market's error


def document(*sections: str) -> str:
    return "\n\n".join(filter(None, sections)) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Nothing, if there are no rows."""
    body = [[_plain(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body)) if body else ""


def facts(named: dict[str, object]) -> str:
    return table(["", ""], [row for row in named.items() if row[1]])


def figure(number: float, pattern: str) -> str:
    return "" if pd.isna(number) else format(number, pattern)


def window(dates: pd.Series) -> str:
    return f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}" if dates.notna().any() else "none"


def _plain(cell: object) -> str:
    return "".join(f"\\{char}" if char in "\\|<>[]*&`" else char for char in " ".join(str(cell).split()))


def data_sheet(pipeline: ValuationPipeline) -> str:
    record, homes = pipeline.record, pipeline.training_homes()
    changes = record.changes.assign(change=record.changes["change"].mask(record.changes["field"] == "cell", "emptied"))
    headers = {name: header for header, name in pipeline.conventions.columns.items()}
    columns = [
        (name, headers.get(name, ""), f"{cells.notna().mean():.0%}", _spread(cells))
        for name, cells in homes.items()
        if name != "date" and cells.notna().any()
    ]
    return document(
        "# Data sheet",
        facts(_origin(pipeline, homes)),
        "A run can't know who gathered these ads, under what licence or terms, or which homes they miss. "
        "Add that here: this page has no checksum.",
        "## Columns",
        "As the model saw them. One without a header was read from the prose or the photos, or worked out. "
        "Numbers are the 5th, 50th and 95th percentiles.",
        table(["Column", "Header", "Filled", "Values"], columns),
        *["## Dates"] * bool(homes["date"].notna().any()),
        table(["Period", "Homes", "Median price"], _periods(homes)),
        "## Cleaning",
        table(["Column left out", "Why"], record.dropped.items()),
        table(["Field", "Change", "Ads"], [(*key, n) for key, n in changes.value_counts(["field", "change"]).items()]),
        "`record.changes.parquet` lists every change, ad by ad.",
        "## Personal data",
        "The folder holds the homes' ids, places, facts and prices, and words that two or more ads share. "
        "It holds no ad's text and no photo. `mavm forget` erases a home from it.",
    )


def _origin(pipeline: ValuationPipeline, homes: pd.DataFrame) -> dict[str, object]:
    record, origin = pipeline.record, pipeline.record.provenance
    return {
        "File": origin and origin.sha256 and f"{origin.file}, SHA-256 {origin.sha256}",
        "Snapshot": f"{record.snapshot_id}, a digest of the homes and their prices",
        "Prices": BASES[record.basis] + (f", in {pipeline.scope.currency}" if pipeline.scope.currency else ""),
        "Ads": f"{record.ads:,} read, {len(pipeline.ads):,} kept",
        "Homes": f"{len(homes):,}, once reposts are merged and flagged homes set aside",
        "Dates": window(homes["date"]) + f"; {homes['date'].notna().mean():.0%} of the homes have one",
        **{f"With {name}": f"{sketch.homes:,} homes" for name, sketch in pipeline.sketches.items()},
    }


def _spread(cells: pd.Series) -> str:
    if cells.dtype == float:
        return ", ".join(map(short_number, cells.quantile([0.05, 0.5, 0.95])))
    counts = cells.value_counts()
    common = [
        f"{label} {count / len(cells):.0%}" for label, count in counts[counts >= NAMED_FROM][:NAMED_LEVELS].items()
    ]
    return ", ".join([f"{len(counts):,} labels", *common])


def _periods(homes: pd.DataFrame) -> list[tuple[object, ...]]:
    if homes["date"].isna().all():
        return []
    ways = [homes["date"].dt.to_period(length) for length in "MQY"]
    periods = next((way for way in ways if way.nunique() <= MAX_PERIODS), ways[-1])
    prices = homes["price"].groupby(periods).agg(["size", "median"])
    # The median of a few is one home's price.
    shown = prices["median"].where(prices["size"] >= NAMED_FROM)
    return [(period, f"{size:,}", figure(shown[period], ",.0f")) for period, size in prices["size"].items()]


def model_card(pipeline: ValuationPipeline) -> str:
    record, homes = pipeline.record, pipeline.training_homes()
    tested = homes[:0] if record.held_out is None else homes.join(record.held_out.set_index("row"), how="inner")
    groups = {name: by_group(tested, labels) for name, labels in subgroups(tested).items()} if len(tested) else {}
    members = pipeline.ensemble.weights.items()
    energy = dict(pipeline.extractor.energy.report)
    curve = energy.pop("calibration", [])
    return document(
        "# Model card",
        f"It estimates the {BASES[record.basis]} of homes from their ads. `{SHEET}` describes what it learned from.",
        facts(_about(pipeline, homes)),
        *record.notes,
        "## Validation",
        f"{record.validation.capitalize()}, which also calibrate the {100 * pipeline.score.level:g}% intervals.",
        table(["Figure", ""], [*((FIGURES[name], f"{n:.2f}") for name, n in record.figures.items()), *_ratios(tested)]),
        table(["Member", "Weight", "Error"], [(m, f"{w:.2f}", f"{record.member_errors[m]:.2f}") for m, w in members]),
        *["## By subgroup"] * bool(groups),
        *(_group_table(name, found) for name, found in groups.items()),
        "## Energy proxy",
        "An estimate, never a certificate. Its figures are cross-validated.",
        table(["Figure", ""], energy.items()),
        table(["Estimated chance of C or better", "Observed", "Homes"], [tuple(point.values()) for point in curve]),
        "## To train it again",
        facts(_recipe(pipeline)),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(pipeline, homes)),
        table(["Where the error is half as large again, or more", "Error"], _weak_groups(pipeline, groups)),
    )


def _about(pipeline: ValuationPipeline, homes: pd.DataFrame) -> dict[str, object]:
    record, scope, featurizer = pipeline.record, pipeline.scope, pipeline.featurizer
    return {
        "Learned from": BASES[record.basis] + (f", in {scope.currency}" if scope.currency else ""),
        "Ads, homes": f"{record.ads:,}, {len(homes):,}",
        "Dates": window(homes["date"]),
        "Areas": f"{scope.areas[1]:.0f} to {scope.areas[2]:.0f} m²" if scope.areas else "none",
        "Columns": ", ".join(featurizer.numeric + featurizer.categorical + ["lat", "lon"] * bool(featurizer.locator)),
        **{name.capitalize(): str(modality) for name, modality in record.modalities.items()},
        "Discounts": ", ".join(f"{flag} {np.expm1(gaps[-1]):+.0%}" for flag, gaps in pipeline.discounts.gaps.items()),
        "Versions": f"model {pipeline.version}, features {pipeline.feature_version}, snapshot {record.snapshot_id}",
    }


def _ratios(tested: pd.DataFrame) -> list[tuple[str, str]]:
    found = figures(tested).dropna()
    ranges = {name: RANGES[name] for name in ("cod", "prd", "prb") if name in found}
    return [
        (f"{name.upper()} (IAAO: {low:g} to {high:g})", f"{found[name]:.3g}") for name, (low, high) in ranges.items()
    ]


def _group_table(name: str, found: pd.DataFrame) -> str:
    rows = [
        (group["group"], *(figure(group[key], pattern) for key, (_, pattern) in BY_GROUP.items()))
        for group in found.to_dict("records")
    ]
    return table([name, *(title for title, _ in BY_GROUP.values())], rows)


def _weak_groups(pipeline: ValuationPipeline, groups: dict[str, pd.DataFrame]) -> list[tuple[str, str]]:
    return [
        (f"{name}: {group.group}", f"{group.error:.1f}")
        for name, found in groups.items()
        for group in found.itertuples()
        if group.homes >= MIN_GROUP and group.error >= WEAK * pipeline.record.figures["error"]
    ]


def _recipe(pipeline: ValuationPipeline) -> dict[str, object]:
    record, specs = pipeline.record, filter(None, (pipeline.text_encoder, pipeline.photo_encoder))
    recipe: dict[str, object] = {
        "Trained": f"{record.trained_at}, seed {record.seed}, LightGBM on {record.trees_device}",
        "Encoders": ", ".join(f"{spec.name}@{spec.revision[:8]}" for spec in specs),
    }
    if origin := record.provenance:
        recipe["File"] = origin.sha256 and f"{origin.file}, SHA-256 {origin.sha256}"
        recipe["Settings"] = ", ".join(f"{key} = {value}" for key, value in origin.settings.items()) or "the defaults"
        recipe["Software"] = ", ".join(f"{name} {version}" for name, version in origin.versions.items())
    return recipe


def _limits(pipeline: ValuationPipeline, homes: pd.DataFrame) -> list[str]:
    record, is_placed = pipeline.record, bool(pipeline.featurizer.locator)
    limits = {
        "Values are statistical estimates from ads. They replace no inspection, appraisal or certificate.": True,
        "They hold for homes like those above, near them and soon after them. Other ads come back as `review` or "
        "`refused`, and `mavm drift` tells when the market has moved.": True,
        "It learned what sellers ask, and homes often sell for less.": record.basis == "asking",
        "Its file does not say whether the prices were asked or paid.": record.basis == "not stated",
        "Its ads had no dates, so it knows nothing of how the market moves.": homes["date"].isna().all(),
        "Its ads had no coordinates, so it can't tell when a home is far from them all.": not is_placed,
        "It was not tested on later ads, where errors are usually larger.": not record.is_out_of_time,
        "Its intervals hold over the whole market, and may not in each part of it.": True,
        "It repeats any bias that the prices hold, such as between neighbourhoods.": True,
    }
    return [limit for limit, applies in limits.items() if applies]
