"""The data sheet: what a model learned from, what was done to it, and what the folder keeps of it."""

import pandas as pd

from multimodal_avm.model.card import BASES
from multimodal_avm.model.portrait import training_homes
from multimodal_avm.model.trained import Trained
from multimodal_avm.report.cards.markdown import document, facts, figure, table, window

MAX_PERIODS = 24
NAMED_LEVELS, NAMED_FROM = 3, 10  # homes; a rarer label may be one home's address


def data_sheet(trained: Trained) -> str:
    record, homes = trained.record, training_homes(trained)
    changes = record.changes.assign(change=record.changes["change"].mask(record.changes["field"] == "cell", "emptied"))
    headers = {name: header for header, name in trained.conventions.columns.items()}
    columns = [
        (name, headers.get(name, ""), f"{cells.notna().mean():.0%}", _spread(cells))
        for name, cells in homes.items()
        if name != "date" and cells.notna().any()
    ]
    return document(
        "# Data sheet",
        facts(_origin(trained, homes)),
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


def _origin(trained: Trained, homes: pd.DataFrame) -> dict[str, object]:
    record, origin = trained.record, trained.record.provenance
    return {
        "File": origin and origin.sha256 and f"{origin.file}, SHA-256 {origin.sha256}",
        "Snapshot": f"{record.snapshot_id}, a digest of the homes and their prices",
        "Prices": BASES[record.basis] + (f", in {trained.scope.currency}" if trained.scope.currency else ""),
        "Ads": f"{record.ads:,} read, {len(trained.ads):,} kept",
        "Homes": f"{len(homes):,}, once reposts are merged and flagged homes set aside",
        "Dates": window(homes["date"]) + f"; {homes['date'].notna().mean():.0%} of the homes have one",
        **{f"With {name}": f"{sketch.homes:,} homes" for name, sketch in trained.sketches.items()},
    }


def _spread(cells: pd.Series) -> str:
    if cells.dtype == float:
        return ", ".join(f"{n:,.0f}" if abs(n) >= 10_000 else f"{n:.4g}" for n in cells.quantile([0.05, 0.5, 0.95]))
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
