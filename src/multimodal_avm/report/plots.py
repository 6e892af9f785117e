"""Plots, as images to put inside a page."""

import base64
import io

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

INK, UP, DOWN, PALE = "#1f4e79", "#2a7f62", "#b5482f", "#a9bfd4"
_MONEY = EngFormatter(sep="")


def values_against_prices(table: pd.DataFrame) -> str:
    axes = _axes("Price", "Value, with its interval")
    axes.vlines(table["price"], table["low"], table["high"], color=PALE, linewidth=1)
    axes.scatter(table["price"], table["value"], s=14, color=INK, zorder=3)
    axes.axline((table["price"].median(),) * 2, slope=1, color="#666", linewidth=0.8, linestyle="--")
    axes.xaxis.set_major_formatter(_MONEY)
    axes.yaxis.set_major_formatter(_MONEY)
    return _image(axes)


def price_map(homes: pd.DataFrame) -> str:
    axes = _axes("Longitude", "Latitude")
    dots = axes.scatter(homes["lon"], homes["lat"], c=homes["price"] / homes["area_m2"], s=16, cmap="viridis")
    axes.figure.colorbar(dots, label="Price per m²").outline.set_visible(False)
    axes.set_aspect(1 / np.cos(np.radians(homes["lat"].median())), adjustable="datalim")
    axes.locator_params(nbins=5)
    return _image(axes)


def effect_bars(effects: pd.Series, label: str) -> str:
    effects = effects.iloc[np.argsort(effects.abs().to_numpy())]
    axes = _axes(label, "")
    axes.barh([name.replace("_", " ") for name in effects.index], effects, color=np.where(effects < 0, DOWN, UP))
    axes.axvline(0, color="#666", linewidth=0.8)
    axes.xaxis.set_major_formatter(_MONEY)
    return _image(axes)


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4.8, 3.7), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Axes) -> str:
    drawn = io.BytesIO()
    axes.figure.savefig(drawn, format="svg")  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
