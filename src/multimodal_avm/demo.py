"""The whole job on the generated town."""

import logging
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import EngFormatter

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_town
from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.figures import figures
from multimodal_avm.explain.overview import overview
from multimodal_avm.ingest import read_listings, write_table
from multimodal_avm.report.home import home_report
from multimodal_avm.report.model import model_report
from multimodal_avm.report.page import GREY, INK, PALE, new_axes, render, svg, write_page
from multimodal_avm.report.words import words_in

HOME_PAGES, MODEL_PAGE = {"en": "home.html", "el": "home-el.html"}, "model.html"
MARKER, PAGE = ".mavm-demo", "report.html"
NEW_SHARE = 0.2

log = logging.getLogger(__name__)


def _values_against_prices(table: pd.DataFrame) -> Markup:
    axes = new_axes("Price", "Value, with its interval", (4.4, 3.8))
    axes.vlines(table["price"], table["low"], table["high"], color=PALE, linewidth=1)
    axes.scatter(table["price"], table["value"], s=14, color=INK, zorder=3)
    axes.axline((table["price"].median(),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle="--")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
    return svg(axes, "Values and their intervals against prices")


def run_demo(folder: Path, homes: int, config: Config) -> Path:
    if folder.is_file() or (folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists()):
        raise InputError(f"{folder}: it holds files that the demo did not make; choose another folder with --out")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    log.info("generating a town of %d homes; its ads and prices are made up", homes)
    ads = generate_town(homes, config.seed, folder / "photos").assign(currency="EUR")
    ads["photos"] = ads["photos"].str.replace(f"{folder / 'photos'}", "photos")
    is_new = ads.index >= (1 - NEW_SHARE) * len(ads)
    write_table(ads[~is_new], folder / "ads.csv")
    write_table(ads[is_new], folder / "new_ads.csv")

    model = AVM(config).fit(read_listings(folder / "ads.csv", config))
    model.save(folder / "model")
    new_ads = model.read_ads(folder / "new_ads.csv")
    values = model.explain(new_ads)
    write_table(values, folder / "values.csv")
    shown = pd.concat([new_ads.drop(columns="listing_id"), values], axis=1)
    valued = shown[shown["value"].notna()]

    log.info("writing the reports")
    row = valued.sort_values(["seen_in_training", "fsd"], kind="stable").index[0]
    home = model.explanation(new_ads.loc[[row]])
    for language, name in HOME_PAGES.items():
        write_page(home_report(home, language, purpose=words_in(language)("terms.demo_purpose")), folder / name)
    write_page(model_report(overview(model.pipeline, model.settings)), folder / MODEL_PAGE)
    plot, links = _values_against_prices(valued), {"home_pages": HOME_PAGES, "model_page": MODEL_PAGE}
    counts = {"trained_ads": model.pipeline.record.ads, "new_ads": len(shown), "seen": shown["seen_in_training"].sum()}
    page = render("demo.html", "en", figures=figures(valued), plot=plot, home=home, **counts, **links)
    write_page(page, folder / PAGE)
    return folder / PAGE
