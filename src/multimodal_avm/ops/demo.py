"""The whole job on the generated town."""

import logging
from pathlib import Path

import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import read_listings, write_table
from multimodal_avm.ops.reports import dossier_of, report_on_model
from multimodal_avm.ops.town import generate_town
from multimodal_avm.report.demo import HOME_PAGES, MODEL_PAGE, demo_page
from multimodal_avm.report.home import home_report
from multimodal_avm.report.page import write_page
from multimodal_avm.report.words import words_in

MARKER, PAGE = ".mavm-demo", "report.html"
NEW_SHARE = 0.2

log = logging.getLogger(__name__)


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
    new_ads = read_listings(folder / "new_ads.csv", config, model.trained.conventions)
    values = model.explain(new_ads)
    write_table(values, folder / "values.csv")
    shown = pd.concat([new_ads.drop(columns="listing_id"), values], axis=1)

    log.info("writing the reports")
    row = shown[shown["value"].notna()].sort_values(["seen_in_training", "fsd"], kind="stable").index[0]
    home = dossier_of(model, new_ads.loc[[row]])
    for language, name in HOME_PAGES.items():
        write_page(home_report(home, language, purpose=words_in(language)("terms.demo_purpose")), folder / name)
    write_page(report_on_model(model), folder / MODEL_PAGE)
    write_page(demo_page(shown, home, model.trained), folder / PAGE)
    return folder / PAGE
