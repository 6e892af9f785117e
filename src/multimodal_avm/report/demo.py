"""The page that `mavm demo` ends in, which leads to its reports."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import EngFormatter

from multimodal_avm.explain.dossier import Dossier
from multimodal_avm.model.trained import Trained
from multimodal_avm.report.page import GREY, INK, PALE, new_axes, render, svg

HOME_PAGES, MODEL_PAGE = {"en": "home.html", "el": "home-el.html"}, "model.html"


def demo_page(ads: pd.DataFrame, home: Dossier, trained: Trained) -> str:
    """`ads` are the new ones, with their prices and values."""
    valued = ads[ads["value"].notna()]
    return render(
        "demo.html",
        trained_ads=trained.record.ads,
        new_ads=len(ads),
        seen=ads["seen_in_training"].sum(),
        error=np.abs(valued["value"] / valued["price"] - 1).median(),
        covered=valued["price"].between(valued["low"], valued["high"]).mean(),
        plot=_values_against_prices(valued),
        home=home,
        home_pages=HOME_PAGES,
        model_page=MODEL_PAGE,
    )


def _values_against_prices(table: pd.DataFrame) -> Markup:
    axes = new_axes("Price", "Value, with its interval", (4.4, 3.8))
    axes.vlines(table["price"], table["low"], table["high"], color=PALE, linewidth=1)
    axes.scatter(table["price"], table["value"], s=14, color=INK, zorder=3)
    axes.axline((table["price"].median(),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle="--")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
    return svg(axes, "Values and their intervals against prices")
