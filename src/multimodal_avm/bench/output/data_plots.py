"""The report's plots of the data, and its maps."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import EngFormatter

from multimodal_avm.report.page import DOWN, INK, new_axes, svg

MOST_ROWS, BARS = 24, 30
_DIVERGING = LinearSegmentedColormap.from_list("diverging", [DOWN, "#f2f2f2", INK])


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


def hexagons(points: np.ndarray, numbers: np.ndarray, label: str, reach: float | None = None) -> Markup:
    """The median in each hexagon, over the central 99% of places. With a `reach`, the colours part at zero."""
    known = np.isfinite(points.sum(axis=1) + numbers)
    points, numbers = points[known], numbers[known]
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    middle, half = (low + high) / 2, 0.52 * max((high - low).max(), 0.1)
    axes, extent = new_axes("km east", "km north", size=(4.6, 3.8)), (middle[:, None] + [-half, half]).ravel()
    least, most = np.quantile(numbers, [0.02, 0.98]) if reach is None else (-reach, reach)
    look: dict[str, Any] = {
        "cmap": "viridis" if reach is None else _DIVERGING,
        "vmin": least,
        "vmax": most,
        "linewidths": 0.1,
    }
    across = int(np.clip(np.sqrt(len(points)) / 2, 10, 36))
    look["mincnt"] = 3 if len(points) > 3000 else 1  # lone homes at the edge would catch the eye
    cells = axes.hexbin(
        points[:, 0], points[:, 1], numbers, gridsize=across, extent=tuple(extent), reduce_C_function=np.median, **look
    )
    return _map(axes, cells, 1, label)


def point_map(table: pd.DataFrame, caption: str) -> Markup:
    axes, table = new_axes("Longitude", "Latitude", size=(4.6, 3.8)), table.dropna()
    least, most = table["value"].quantile([0.02, 0.98])
    dots = axes.scatter(table["lon"], table["lat"], 8, table["value"], vmin=least, vmax=most, rasterized=True)
    axes.locator_params(nbins=4)
    return _map(axes, dots, 1 / np.cos(np.radians(table["lat"].median())), "", caption)


def _map(axes: Axes, coloured: Any, aspect: float, label: str, description: str = "") -> Markup:
    axes.set_aspect(aspect)
    axes.figure.colorbar(coloured, label=label, shrink=0.8).outline.set_visible(False)
    return svg(axes, description or f"Map: {label}")
