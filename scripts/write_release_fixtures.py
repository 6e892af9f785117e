"""Write what this release stores, from generated ads, for every later release to open (tests/released/).

python scripts/write_release_fixtures.py tests/released/format-N
"""

import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import mavm
from multimodal_avm import AVM, read_listings
from multimodal_avm.datasets import generate_homes, generate_town
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.review.steps import take_step

HOMES, NEW = 36, 6
TINY_MAP = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "space" / "conftest.py"))


def main(folder: Path) -> None:
    """Folders and the store are made in a scratch folder, and kept as one archive."""
    with tempfile.TemporaryDirectory() as scratch:
        write_model(folder, Path(scratch, "model"))
        write_store(folder, Path(scratch, "model"), Path(scratch, "store.sqlite"))
        write_registry(folder, Path(scratch))
        shutil.make_archive(str(folder / "stored"), "xztar", scratch)


def write_model(folder: Path, model: Path) -> None:
    ads = generate_town(HOMES, seed=7, photo_folder=folder / "photos")
    ads["photos"] = ads["photos"].str.replace(f"{folder}/", "")
    is_new = ads["listing_id"].str.split("-").str[2].astype(int) >= HOMES - NEW
    ads[~is_new].to_csv(folder / "ads.csv", index=False)
    ads[is_new | (ads.index < 3)].to_csv(folder / "new_ads.csv", index=False)
    (folder / "mavm.toml").write_text('preset = "fast"\ndevice = "cpu"\n[model]\ntext = "on"\nphotos = "on"\n')
    config = "--config", folder / "mavm.toml"
    mavm("train", folder / "ads.csv", "--out", model, *config)
    mavm("score", model, folder / "new_ads.csv", "--out", folder / "values.csv", "--explain", *config)


def write_store(folder: Path, model: Path, store: Path) -> None:
    """With linked ads, a decision, an erasure, each kind of review step, and logged predictions."""
    options = "--store", store, "--config", folder / "mavm.toml"
    linking = "dedup", folder / "ads.csv", "--out", folder / "linked.csv", *options
    mavm(*linking, "--same", "home-7-1", "home-7-2")
    mavm("forget", "home-7-3", "--store", store)
    mavm(*linking)

    avm, ads = AVM.load(model, {"device": "cpu"}), read_listings(folder / "new_ads.csv")
    session = ReviewSession(avm, ads, store)
    session.survey_all()
    steps = [
        (3, "correct", {"field": "area_m2", "value": "140"}),
        (3, "correct", {"field": "lift", "value": "true"}),
        (3, "sign", {"value": "250000"}),
        (4, "reject", {"field": "floor"}),
        (4, "finish", {}),
        (5, "strike", {"property_id": avm.comparables(ads[5:6])["property_id"].iloc[0]}),
        (5, "add", {"listing_id": "a sale", "price": "300000"}),
        (6, "join", {"listing_id": ads["listing_id"][7]}),
        (8, "correct", {"field": "year_built", "value": "1900"}),
        (8, "undo", {}),
    ]
    for row, action, typed in steps:
        undone = {"step": str(session.journal.live(row)[-1].step)} if action == "undo" else {}
        typed = typed | undone | {"why": "inspected"}
        take_step(session, row, action, typed, "appraiser-1", session.journal.version(row))
    mavm("score", model, folder / "new_ads.csv", "--out", folder / "corrected.csv", *options)


def write_registry(folder: Path, scratch: Path) -> None:
    """In production, a recalibrated model with a city. As a canary with evidence, one with eliminated features."""
    homes, points = generate_homes(260, seed=8), np.random.default_rng(8).uniform(0, 2000, (260, 2))
    homes[["lon", "lat"]] = [TINY_MAP["degrees"](*point) for point in points]
    homes[:60].to_csv(folder / "homes.csv", index=False)
    homes[100:].to_csv(folder / "new_homes.csv", index=False)
    registry, city, who = scratch / "models.reg", scratch / "city", ("--who", "operator-1")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        homes[60:100].to_csv(work / "later.csv", index=False)
        (work / "town.osm").write_text(TINY_MAP["town_xml"](), encoding="utf-8")
        (work / "second.toml").write_text("[model]\neliminate_features = true\n")
        (work / "gates.toml").write_text("[gates]\nerror = 9\ncod = 9\nprb = 9\ncoverage = 9\nsubgroup = 9\n")
        gates = "--config", work / "gates.toml"
        mavm("space", "build", "--osm", work / "town.osm", "--out", city)
        mavm("train", folder / "homes.csv", "--space", city, "--out", work / "first")
        mavm("recalibrate", work / "first", work / "later.csv")
        mavm("train", folder / "homes.csv", "--out", work / "second", "--config", work / "second.toml")
        for model in ("first", "second"):
            mavm("registry", "add", registry, work / model, *who)
        mavm("registry", "promote", registry, "1", "--why", "the first model", *who)
        trial = folder / "new_homes.csv", "--canary", "0.5", "--why", "a trial"
        mavm("registry", "promote", registry, "2", *trial, *who, *gates)
        routed = "--out", folder / "routed.csv", "--explain"
        mavm("score", f"{registry}@production", folder / "new_homes.csv", *routed, *gates)
    pd.read_csv(folder / "routed.csv").filter(regex="^(?!percent_)").to_csv(folder / "routed.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
