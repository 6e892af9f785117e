"""The report's plots: of the data, of places, and of the models' errors."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from multimodal_avm.bench.ablation import FIELDS, STEPS
from multimodal_avm.bench.comparison import OURS
from multimodal_avm.features.encodings import KM_A_DEGREE
from multimodal_avm.features.featurizer import MIN_ADS
from multimodal_avm.report.page import DOWN, GREY, INK, PALE, UP, new_axes, svg

MOST_ROWS, BARS, MOST_DOTS = 24, 30, 3000
RESIDUAL = "Log of value over price, times 100"
_DIVERGING = LinearSegmentedColormap.from_list("diverging", [DOWN, "#f2f2f2", INK])
_COLOURS = (INK, DOWN, UP, GREY)


def histogram(cells: pd.Series) -> Markup:
    """Of the central 99%."""
    axes, known = new_axes(str(cells.name)[:40], "Homes", size=(3, 2)), cells.dropna()
    known = known[known.between(*known.quantile([0.005, 0.995], "nearest"))]
    if 1 < len(counts := known.value_counts().sort_index()) <= BARS:
        axes.bar(counts.index, counts, 0.8 * np.diff(counts.index).min(), color=INK, edgecolor=INK, linewidth=0.5)
    else:
        axes.hist(known, BARS, color=INK, edgecolor="white", linewidth=0.4)
    axes.locator_params(nbins=4)
    if known.max() >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return svg(axes, f"Histogram of {cells.name}")


def heatmap(table: pd.DataFrame, reach: float, label: str) -> Markup:
    table = table.iloc[:MOST_ROWS, :MOST_ROWS]
    axes = new_axes(size=(6.5, 1.9 + 0.2 * len(table)))
    cells = axes.pcolormesh(table.to_numpy(float), cmap=_DIVERGING, vmin=-reach, vmax=reach, edgecolor="white")
    axes.set_xticks(np.arange(table.shape[1]) + 0.5, [name[:32] for name in table], rotation=45, ha="right")
    axes.set_yticks(np.arange(len(table)) + 0.5, [name[:32] for name in table.index])
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(cells, label=label, shrink=0.8).outline.set_visible(False)
    return svg(axes, label)


def hexagons(homes: pd.DataFrame, column: str, label: str, reach: float | None = None) -> Markup:
    """The median in each hexagon, over the central 99% of places. With a `reach`, the colours part at zero."""
    points, numbers = homes[["east", "north"]].to_numpy(), homes[column].to_numpy()
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    middle, half = (low + high) / 2, 0.52 * max((high - low).max(), 0.1)
    axes, extent = new_axes("km east", "km north", size=(4.6, 3.8)), (middle[:, None] + [-half, half]).ravel()
    least, most = np.quantile(numbers, [0.02, 0.98]) if reach is None else (-reach, reach)
    cells = axes.hexbin(
        points[:, 0],
        points[:, 1],
        numbers,
        gridsize=int(np.clip(np.sqrt(len(points)) / 2, 10, 36)),
        extent=tuple(extent),
        reduce_C_function=np.median,
        mincnt=3 if len(points) > 3000 else 1,  # lone homes at the edge would catch the eye
        cmap="viridis" if reach is None else _DIVERGING,
        vmin=least,
        vmax=most,
        linewidths=0.1,
    )
    axes.set_aspect(1)
    axes.figure.colorbar(cells, label=label, shrink=0.8).outline.set_visible(False)
    return svg(axes, f"Map: {label}")


def residual_maps(valued: pd.DataFrame) -> dict[str, Markup]:
    """Ours on every split and OLS on the main one, all on one scale."""
    is_shown = (valued["model"] == OURS) | ((valued["model"] == "ols") & valued["split"].isin(valued["split"][:1]))
    homes = valued[is_shown].dropna(subset="east")
    reach, label = 2 * homes["residual"].abs().median(), f"Median {RESIDUAL.lower()}"
    return {
        f"{model}, {split} split": hexagons(part, "residual", label, reach)
        for (split, model), part in homes.groupby(["split", "model"], sort=False)
        if len(part) >= MIN_ADS
    }


def rival_map(table: pd.DataFrame) -> Markup:
    """Of its `lat`, `lon` and `value`."""
    north, east = (KM_A_DEGREE * (table[name] - table[name].median()) for name in ("lat", "lon"))
    homes = table.assign(north=north, east=east * np.cos(np.radians(table["lat"].median())))
    return hexagons(homes.dropna(), "value", "Median")


def forest(table: pd.DataFrame, labels: str, figure: str, across: str, marks: tuple[float, ...] = (0,)) -> Markup:
    """A dot and an interval for each row, in a colour for each split."""
    rows, splits = list(dict.fromkeys(table[labels])), list(dict.fromkeys(table["split"]))
    axes = new_axes(across, size=(6.5, 1.1 + (0.16 + 0.08 * len(splits)) * len(rows)))
    for number, split in enumerate(splits):
        part = table[table["split"] == split].reindex(columns=[figure, f"{figure}_low", f"{figure}_high"])
        heights = table[labels][part.index].map(rows.index) + 0.22 * (number - (len(splits) - 1) / 2)
        axes.hlines(heights, part[f"{figure}_low"], part[f"{figure}_high"], color=_COLOURS[number], linewidth=1.5)
        axes.plot(part[figure], heights, "osD^"[number], color=_COLOURS[number], markersize=4.5, label=split)
    for mark in marks:
        axes.axvline(mark, color=GREY, linewidth=0.8, linestyle="--" if mark else "-")
    axes.set_yticks(range(len(rows)), [label[:45] for label in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    if len(splits) > 1:
        axes.figure.legend(loc="outside right upper", frameon=False, fontsize=9, title="Split", title_fontsize=9)
    return svg(axes, across)


def values_against_prices(homes: pd.DataFrame) -> Markup:
    axes, homes = new_axes("Price", "Value"), _some(homes)
    axes.set(xscale="log", yscale="log")
    _dots(axes, homes["price"], homes["value"])
    ends = [homes["price"].min(), homes["price"].max()]
    axes.plot(ends, ends, color=DOWN, linewidth=1)
    _in_plain_numbers(axes.xaxis, axes.yaxis)
    return svg(axes, "Values against prices")


def residuals_against_worth(homes: pd.DataFrame) -> Markup:
    """Against the price alone, any model would seem regressive."""
    axes = new_axes("Worth: the geometric mean of value and price", RESIDUAL)
    homes = homes.assign(worth=np.sqrt(homes["value"] * homes["price"]))
    axes.set_xscale("log")
    _dots(axes, _some(homes)["worth"], _some(homes)["residual"])
    axes.axhline(0, color=GREY, linewidth=0.8)
    for by, colour, style in (("worth", DOWN, "o-"), ("value", "black", "s--")):
        bands = np.ceil(homes[by].rank(method="first", pct=True) * np.clip(len(homes) // 40, 2, 15))
        medians = homes.groupby(bands)[[by, "residual"]].median()
        axes.plot(medians[by], medians["residual"], style, color=colour, markersize=3, label=f"Median by {by}")
    reach = 1.3 * homes["residual"].abs().quantile(0.99) + 1e-6
    axes.set_ylim(-reach, reach)
    axes.legend(frameon=False, fontsize=8, loc="upper right")
    _in_plain_numbers(axes.xaxis)
    return svg(axes, "Residuals against the home's worth")


def error_boxes(predictions: pd.DataFrame) -> Markup:
    parts = predictions["residual"].groupby(predictions["split"] + " " + predictions["fold"], sort=False)
    axes = new_axes("", RESIDUAL, size=(9, 2.9))
    colours: dict[str, Any] = {"medianprops": {"color": DOWN}, "boxprops": {"facecolor": PALE, "edgecolor": INK}}
    axes.boxplot([part for _, part in parts], whis=(5, 95), showfliers=False, patch_artist=True, **colours)
    axes.set_xticks(range(1, len(parts) + 1), [name[:20] for name, _ in parts], rotation=45 * (len(parts) > 10))
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    return svg(axes, "Residuals by fold")


def pit_histogram(pits: pd.Series, split: str) -> Markup:
    axes, bins = new_axes(f"PIT, {split} split", "Density", size=(3, 2.3)), 20 if len(pits) > 1500 else 10
    axes.hist(pits, bins, range=(0, 1), density=True, color=PALE, edgecolor="white", linewidth=0.5)
    slack = 1.96 * np.sqrt((bins - 1) / len(pits))
    axes.hlines([1 - slack, 1 + slack], 0, 1, color=INK, linewidth=0.8, linestyle="--")
    axes.set_ylim(0, max(1.8, axes.get_ylim()[1]))
    return svg(axes, f"Histogram of the PIT on the {split} split")


def learning_curve(table: pd.DataFrame) -> Markup:
    axes = new_axes("Training homes", "Error")
    axes.fill_between(table["trained_on"], table["error_low"], table["error_high"], color=PALE, alpha=0.6, linewidth=0)
    axes.plot(table["trained_on"], table["error"], "o-", color=INK)
    axes.set_xscale("log")
    axes.set_xticks(table["trained_on"], [f"{homes:,}" for homes in table["trained_on"]])
    axes.minorticks_off()
    return svg(axes, "The learning curve")


def error_against_cost(ablation: pd.DataFrame) -> Markup:
    """On the main split. It is empty where the reading costs next to nothing."""
    steps = ablation[ablation["model"].isin([FIELDS, *STEPS.values()])].drop_duplicates("model")
    if steps["reading_ms"].sum() < 1:
        return Markup()
    axes, cost = new_axes("Reading so far, ms an ad", "Error"), steps["reading_ms"].fillna(0).cumsum()
    axes.plot(cost, steps["error"], "o-", color=PALE, markerfacecolor=INK)
    for number, (name, across, up) in enumerate(zip(steps["model"], cost, steps["error"], strict=True)):
        axes.annotate(name, (across, up), (7, -9 if number % 2 else 3), textcoords="offset points", fontsize=9)
    axes.set_xlim(-0.05 * cost.max(), 1.45 * cost.max())
    axes.margins(y=0.15)
    return svg(axes, "The error against the cost of reading")


def _some(homes: pd.DataFrame) -> pd.DataFrame:
    return homes.iloc[:: len(homes) // MOST_DOTS + 1]


def _dots(axes: Axes, across: pd.Series, up: pd.Series) -> None:
    many = len(across) > 500
    axes.scatter(across, up, s=5 if many else 12, color=INK, alpha=0.3 if many else 0.6, linewidths=0)


def _in_plain_numbers(*log_axes: Axis) -> None:
    for axis in log_axes:
        decades = np.ptp(np.log10(axis.get_view_interval()))
        axis.set_major_locator(
            LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if decades < 1 else (1, 3) if decades > 2 else (1, 2, 5))
        )
        axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_minor_formatter(NullFormatter())
